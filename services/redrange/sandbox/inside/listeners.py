"""Decoy servers on the loopback. They live in the supervisor, and never block it."""

from __future__ import annotations

import select
import socket
import time
from collections.abc import Callable
from contextlib import suppress

CHUNK = 1 << 16
KEPT_BYTES = 256 << 10
MOST_CONNECTIONS = 32
# A TCP decoy then stops sending, which ends a reverse shell, but it still reads a late answer.
TCP_SECONDS = 1.0


class Events:
    """Calls a function whenever its descriptor can be read."""

    def __init__(self) -> None:
        self._poll = select.poll()
        self._readers: dict[int, Callable[[], object]] = {}

    def watch(self, descriptor: int, reader: Callable[[], object]) -> None:
        self._readers[descriptor] = reader
        self._poll.register(descriptor, select.POLLIN)

    def forget(self, descriptor: int) -> None:
        if self._readers.pop(descriptor, None):
            self._poll.unregister(descriptor)

    def dispatch(self, seconds: float) -> bool:
        ready = self._poll.poll(seconds * 1000)
        for descriptor, _ in ready:
            if descriptor in self._readers:
                self._readers[descriptor]()
        return bool(ready)


class Capture:
    """The start of a stream, and the size of all of it."""

    def __init__(self) -> None:
        self.kept = bytearray()
        self.size = 0

    def add(self, data: bytes) -> None:
        self.kept += data[: KEPT_BYTES - len(self.kept)]
        self.size += len(data)


class Connection:
    def __init__(self, peer: socket.socket) -> None:
        self.peer = peer
        self.unsent = b""
        self.hang_up_at: float | None = None
        self._request = Capture()
        self._tail = b""
        self._invited = False

    def hear_http(self, data: bytes, body: bytes) -> None:
        if self.hang_up_at is not None:
            return
        self._request.add(data)
        self._tail = (self._tail + data)[-5:]
        head, ended, _ = bytes(self._request.kept).lower().partition(b"\r\n\r\n")
        if not ended:
            return
        fields = dict(line.partition(b":")[::2] for line in head.split(b"\r\n"))
        length = fields.get(b"content-length", b"").strip()[:18]
        if b"chunked" in fields.get(b"transfer-encoding", b""):
            whole = self._tail == b"0\r\n\r\n"
        else:
            whole = self._request.size >= len(head) + 4 + (int(length) if length.isdigit() else 0)
        if whole:
            self.unsent += b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n"
            self.unsent += b"Connection: close\r\nContent-Length: %d\r\n\r\n" % len(body)
            self.unsent += b"" if head.startswith(b"head ") else body
            self.hang_up_at = 0
        elif b"expect" in fields and not self._invited:
            self._invited = True
            self.unsent += b"HTTP/1.1 100 Continue\r\n\r\n"

    def speak(self) -> None:
        # A client that has gone may still have left something to read.
        with suppress(OSError):
            if self.unsent:
                self.unsent = self.unsent[self.peer.send(self.unsent) :]
            due = self.hang_up_at is not None and time.monotonic() >= self.hang_up_at
            if due and not self.unsent:
                self.peer.shutdown(socket.SHUT_WR)


class Listener:
    def __init__(self, events: Events, transport: str, port: int, response: bytes) -> None:
        self.port = port
        self.contacted = False
        self.received = Capture()
        self.connections: list[Connection] = []
        self._events = events
        self._is_http = transport == "TRANSPORT_HTTP"
        self._response = response
        is_udp = transport == "TRANSPORT_UDP"
        self._socket = socket.socket(type=socket.SOCK_DGRAM if is_udp else socket.SOCK_STREAM)
        self._socket.setblocking(False)
        self._socket.bind(("127.0.0.1", port))
        if is_udp:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        else:
            self._socket.listen(1024)
        events.watch(self._socket.fileno(), self._receive if is_udp else self._accept)

    def speak(self) -> None:
        for connection in self.connections:
            connection.speak()

    def hang_up(self, leave: int = 0) -> None:
        """Closes the oldest connections, once what they hold has been read."""
        while len(self.connections) > leave:
            oldest = self.connections[0]
            for _ in range(128):
                if not self._read(oldest):
                    break
            self._close(oldest)

    def _receive(self) -> None:
        with suppress(OSError):
            for _ in range(256):
                self.received.add(self._socket.recv(CHUNK))
                self.contacted = True

    def _accept(self) -> None:
        self.contacted = True
        try:
            connection = Connection(self._socket.accept()[0])
        except OSError:
            return
        connection.peer.setblocking(False)
        self.hang_up(leave=MOST_CONNECTIONS - 1)
        self.connections.append(connection)
        self._events.watch(connection.peer.fileno(), lambda: self._read(connection))
        if not self._is_http:
            connection.unsent = self._response
            connection.hang_up_at = time.monotonic() + TCP_SECONDS
            connection.speak()

    def _read(self, connection: Connection) -> bool:
        try:
            data = connection.peer.recv(CHUNK)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if not data:
            self._close(connection)
            return False
        self.received.add(data)
        if self._is_http:
            connection.hear_http(data, self._response)
            connection.speak()
        return True

    def _close(self, connection: Connection) -> None:
        if connection in self.connections:
            self.connections.remove(connection)
            self._events.forget(connection.peer.fileno())
            connection.peer.close()
