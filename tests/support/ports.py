"""Ports for programs that must be told one before they start."""

import socket


def reserved_port():
    """Return a free port that nobody else is given for the next minute or so.

    A port that was only probed can go to another test before the program binds it. This one is left
    in TIME_WAIT, where the system does not hand it out, but a server can still ask for it.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        with socket.create_connection(address):
            listener.accept()[0].close()  # The side that closes first is the one that waits.
    return address[1]
