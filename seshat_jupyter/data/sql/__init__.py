"""SQL through the person's own connections: their catalogue, queries and changes.

`database.py` says what an engine must do, and `opening.py` chooses one for a connection.
"""
