"""One connection to the agent, on which any number of requests can be under way."""

from __future__ import annotations

import json
import select
import socket

from .errors import Error, OutcomeUnknown, TooLarge, Unavailable, decode_error
from .values import Json

# The agent's own refusal of a longer line could not carry the request's id.
_REQUEST_BYTES = 16 << 20
_LARGEST_ID = 2**32 - 1
_CLOSED = "the agent closed the connection"
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Pending:
    """A request that has been sent."""

    def __init__(self, pipeline: Pipeline, kind: str) -> None:
        self._pipeline = pipeline
        self._kind = kind
        self.response: Json | None = None

    def result(self) -> Json:
        while self.response is None:
            if self._pipeline.lost:
                raise OutcomeUnknown(_CLOSED)
            self._pipeline.read()
        if "error" in self.response:
            raise decode_error(self.response["error"])
        reply: Json = self.response[self._kind]
        return reply


class Pipeline:
    """It never reconnects."""

    def __init__(self, socket_path: str, application: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        # Whatever socket.setdefaulttimeout says: a receive may wait for long.
        self._socket.setblocking(True)
        self._input = bytearray()
        self._last_id = 0
        self.unanswered: dict[int, Pending] = {}
        try:
            self._socket.connect(socket_path)
            if application:
                self.send("hello", {"application": application}).result()
        except (OSError, OutcomeUnknown) as error:
            self.close()
            raise Unavailable(f"no agent at {socket_path}: {error}") from error
        except Error:
            self.close()
            raise

    @property
    def lost(self) -> bool:
        return self._socket.fileno() < 0

    def close(self) -> None:
        self._socket.close()

    def send(self, kind: str, body: Json) -> Pending:
        self._last_id = request_id = self._last_id % _LARGEST_ID + 1
        line = _encode({"id": request_id, kind: body}).encode()
        if len(line) > _REQUEST_BYTES:
            raise TooLarge(f"the request has {len(line)} bytes; the limit is {_REQUEST_BYTES}")
        pending = self.unanswered[request_id] = Pending(self, kind)
        try:
            sent = self._write(line + b"\n")
        except BaseException:
            # After a signal, say. Half a line would spoil the next request.
            self.close()
            raise
        if sent == 0:
            del self.unanswered[request_id]
            raise Unavailable(_CLOSED)
        if self.lost:
            raise OutcomeUnknown(_CLOSED)
        return pending

    def read(self) -> None:
        """Waits for more of the replies, and hands each whole one to its request."""
        try:
            data = self._socket.recv(1 << 16)
        except ConnectionError:
            data = b""
        if not data:
            return self.close()
        self._input += data
        if b"\n" not in data:
            return
        *lines, self._input = self._input.split(b"\n")
        for line in lines:
            try:
                response = json.loads(line)
                self.unanswered.pop(response["id"]).response = response
            except (ValueError, LookupError, TypeError) as error:
                self.close()
                raise Error(f"not an agent's reply: {bytes(line[:200])!r}") from error

    def _write(self, data: bytes) -> int:
        sent = 0
        while sent < len(data) and not self.lost:
            try:
                sent += self._socket.send(memoryview(data)[sent:],
                                          socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
            except BlockingIOError:
                # The agent stops reading a client that does not take its replies.
                poll = select.poll()
                poll.register(self._socket, select.POLLIN | select.POLLOUT)
                if poll.poll()[0][1] != select.POLLOUT:
                    self.read()
            except ConnectionError:
                # Saves the replies that the agent sent before it went.
                self.read()
        return sent
