"""Tools by which the model finds tools, asks the person, and composes its answer."""
