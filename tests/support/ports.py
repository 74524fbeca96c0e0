"""Ports for servers that must be told theirs before they start."""

import socket


def free_port():
    """The kernel gives it to nobody else for a minute, since a connection that was closed on it is in TIME_WAIT."""
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()
        return server.getsockname()[1]
