"""Messages from the daemon to its fork server: a length, a descriptor if there is one, and the content."""

from __future__ import annotations

import socket

_LENGTH_BYTES = 4


def send(channel: socket.socket, content: bytes, descriptor: int | None) -> None:
    socket.send_fds(channel, [len(content).to_bytes(_LENGTH_BYTES, "big")], [] if descriptor is None else [descriptor])
    channel.sendall(content)


def receive(channel: socket.socket) -> tuple[bytes, int | None] | None:
    """None once the daemon has gone, even in mid-message."""
    header, descriptors, _, _ = socket.recv_fds(channel, _LENGTH_BYTES, 1)
    if len(header) < _LENGTH_BYTES:
        return None
    size, content = int.from_bytes(header, "big"), bytearray()
    while len(content) < size:
        if not (chunk := channel.recv(size - len(content))):
            return None
        content += chunk
    return bytes(content), next(iter(descriptors), None)
