"""Builds a commit."""

from __future__ import annotations

from .replies import CommitReply, Delivery
from .values import Json, Table, encode_duration, encode_payload, encode_table, without_none


class Transaction:
    """All of it takes effect, or none. Nothing is sent until a Client commits it.

    Text is stored as UTF-8. Durations are in seconds.
    """

    def __init__(self, idempotency_key: str | None = None) -> None:
        self.request: Json = without_none(idempotency_key=idempotency_key)
        self._reply: CommitReply | None = None

    @property
    def reply(self) -> CommitReply:
        """The outcome, after Client.commit or the end of a `with Client.transaction()`."""
        if self._reply is None:
            raise RuntimeError("the transaction has not been committed")
        return self._reply

    @reply.setter
    def reply(self, reply: CommitReply) -> None:
        self._reply = reply

    def require(self, key: str, version: int) -> Transaction:
        return self._append("require", {"key": key, "version": version})

    def require_absent(self, key: str) -> Transaction:
        return self.require(key, 0)

    def put(self, key: str, value: bytes | str) -> Transaction:
        return self._append("writes", {"key": key, "put": encode_payload(value)})

    def delete(self, key: str) -> Transaction:
        return self._append("writes", {"key": key, "delete": {}})

    def add(self, key: str, delta: int, *, min: int | None = None,
            max: int | None = None) -> Transaction:
        add = without_none(delta=delta, min=min, max=max)
        return self._append("writes", {"key": key, "add": add})

    def send(self, exchange: str, routing_key: str, body: bytes | str, *,
             group: str | None = None, headers: Table | None = None,
             content_type: str | None = None, content_encoding: str | None = None,
             correlation_id: str | None = None, reply_to: str | None = None,
             type: str | None = None, app_id: str | None = None, timestamp: int | None = None,
             priority: int | None = None, max_attempts: int | None = None,
             ttl: float | None = None, delay: float | None = None,
             droppable: bool | None = None, replace_key: str | None = None) -> Transaction:
        return self._append("messages", without_none(
            exchange=exchange, routing_key=routing_key, body=encode_payload(body), group=group,
            headers=encode_table(headers), content_type=content_type,
            content_encoding=content_encoding, correlation_id=correlation_id, reply_to=reply_to,
            type=type, app_id=app_id, timestamp=timestamp, priority=priority,
            max_attempts=max_attempts, ttl=encode_duration(ttl), delay=encode_duration(delay),
            droppable=droppable, replace_key=replace_key))

    def ack(self, delivery: Delivery) -> Transaction:
        return self._append("acks", delivery.receipt)

    def _append(self, field: str, item: object) -> Transaction:
        if self._reply is not None:
            raise RuntimeError("the transaction has been committed; start another")
        self.request.setdefault(field, []).append(item)
        return self
