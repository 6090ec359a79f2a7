"""The requests, and reconnection."""

from __future__ import annotations

import inspect
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from . import replies
from .consume import Handler, handle_batch, next_batch_size
from .errors import OutcomeUnknown, Unavailable
from .pipeline import Pending, Pipeline
from .replies import CommitReply, Delivery, Entry, PendingCommit
from .topology import Binding, Exchange, Queue, encode_declarations
from .transaction import Transaction
from .values import Json, encode_duration, without_none

_RECONNECT_SECONDS = 0.05
# How soon a consume loop notices its stop.
_WAIT_SECONDS = 0.5


def _is_repeatable(kind: str, body: Json) -> bool:
    if kind == "commit":
        return bool(body.get("idempotency_key"))
    # An operator's request would answer differently the second time.
    return kind not in ("retry", "skip", "release", "backup")


class Client:
    """For one thread at a time. Durations are in seconds.

    If the agent restarts, a call reconnects, for up to `patience`, and repeats its request if that
    is safe: it had not been sent, repeating it changes nothing, or it is a commit with an
    idempotency key. Otherwise it raises OutcomeUnknown. With no application, only status and the
    operator's requests can be made.
    """

    def __init__(self, socket_path: str | os.PathLike[str], application: str = "", *,
                 patience: float = 30) -> None:
        self._address = (os.fspath(socket_path), application)
        self._patience = patience
        self._closed = False
        self._pipeline = Pipeline(*self._address)

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends this client's leases. It does not wait for submitted commits."""
        self._closed = True
        self._pipeline.close()

    @contextmanager
    def transaction(self, idempotency_key: str | None = None) -> Iterator[Transaction]:
        """Commits at the end of the block, unless the block raises."""
        transaction = Transaction(idempotency_key)
        yield transaction
        self.commit(transaction)

    def commit(self, transaction: Transaction) -> CommitReply:
        """Returns once the transaction is on disk."""
        transaction.reply = replies.decode_commit(self.call("commit", transaction.request))
        return transaction.reply

    def submit(self, transaction: Transaction) -> PendingCommit:
        """Sends a commit without waiting for it. Its result() never repeats it.

        Commits take effect in the order submitted. One that is refused does not stop the next.
        """
        return PendingCommit(self._request("commit", transaction.request, wait=False))

    def get(self, key: str) -> Entry | None:
        reply = self.call("get", {"key": key})
        return replies.decode_entry(key, reply) if reply.get("found") else None

    def get_many(self, *keys: str) -> dict[str, Entry]:
        """Reads the keys at one moment. Absent ones are left out."""
        reply = self.call("scan", {"keys": keys}) if keys else {}
        return {entry.key: entry for entry in replies.decode_entries(reply)}

    def scan(self, prefix: str = "", *, after: str = "", page: int = 1000) -> Iterator[Entry]:
        """Yields the keys in order. Each page is read at its own moment."""
        while True:
            reply = self.call("scan", {"prefix": prefix, "after": after, "limit": page})
            yield from replies.decode_entries(reply)
            if not (after := reply.get("next", "")):
                return

    def declare(self, *items: Exchange | Queue | Binding, forget: bool = False) -> None:
        self.call("declare", encode_declarations(items) | {"forget": forget})

    def status(self) -> Json:
        """A StatusReply as a dictionary, with its counts as numbers."""
        status: Json = replies.decode_status(self.call("status", {}))
        return status

    def subscribe(self, queue: str, *, lease: float | None = None, max_attempts: int | None = None,
                  retry_delay: float | None = None, gap_timeout: float | None = None,
                  on_gap: Literal["CONTINUE", "HOLD"] | None = None, max_bytes: int | None = None,
                  id_property: Literal["message_id", "correlation_id"] | None = None,
                  id_header: str | None = None, id_json_pointer: str | None = None,
                  application_header: str | None = None, type_header: str | None = None,
                  previous_id_header: str | None = None) -> None:
        self.call("subscribe", without_none(
            queue=queue, lease=encode_duration(lease), max_attempts=max_attempts,
            retry_delay=encode_duration(retry_delay), gap_timeout=encode_duration(gap_timeout),
            on_gap=on_gap, max_bytes=max_bytes, id_property=id_property, id_header=id_header,
            id_json_pointer=id_json_pointer, application_header=application_header,
            type_header=type_header, previous_id_header=previous_id_header))

    def unsubscribe(self, queue: str) -> None:
        self.call("unsubscribe", {"queue": queue})

    def receive(self, queue: str, *, max: int = 1, wait: float = 0) -> list[Delivery]:
        reply = self.call("receive", {"queue": queue, "max": max, "wait": encode_duration(wait)})
        return [replies.decode_delivery(delivery) for delivery in reply.get("deliveries", [])]

    def nack(self, delivery: Delivery, error: str = "") -> None:
        self.call("nack", {"receipt": delivery.receipt, "error": error})

    def extend(self, delivery: Delivery, lease: float | None = None) -> None:
        self.call("extend", {"receipt": delivery.receipt, "lease": encode_duration(lease)})

    def consume(self, queue: str, handler: Handler, stop: threading.Event | None = None) -> None:
        """Hands each delivery to `handler`, and commits its transaction with the ack.

        An exception from the handler, or a commit that is refused, is a nack. The handler may call
        this client, and sees the writes of earlier deliveries. Returns after `stop` is set, and
        raises when the agent stays away.
        """
        if inspect.iscoroutinefunction(handler):
            raise TypeError("the handler is async, so messages would be acked before it ran")
        size = 1
        while stop is None or not stop.is_set():
            batch = self.receive(queue, max=size, wait=_WAIT_SECONDS)
            start = time.monotonic()
            handle_batch(self._pipeline, handler, batch)
            size = next_batch_size(size, len(batch), time.monotonic() - start)

    def call(self, kind: str, body: Json) -> Json:
        """Makes any request, such as call("retry", {"box": "OUTBOX", "all": True})."""
        return self._request(kind, body, wait=True).result()

    def _request(self, kind: str, body: Json, wait: bool) -> Pending:
        if self._closed:
            raise ValueError("the client is closed")
        give_up = 0.0
        unknown: OutcomeUnknown | None = None
        while True:
            earlier = self._last_unanswered()
            try:
                if self._pipeline.lost:
                    self._pipeline = Pipeline(*self._address)
                pending = self._pipeline.send(kind, body)
                if wait:
                    pending.result()
                return pending
            except (Unavailable, OutcomeUnknown) as error:
                unknown = error if isinstance(error, OutcomeUnknown) else unknown
                give_up = give_up or time.monotonic() + self._patience
                # The caller must hear that an earlier request was lost before a later one succeeds.
                overtakes = earlier is not None and earlier.response is None
                unsafe = unknown is not None and not _is_repeatable(kind, body)
                if overtakes or unsafe or time.monotonic() >= give_up:
                    raise unknown or error
            time.sleep(_RECONNECT_SECONDS)

    def _last_unanswered(self) -> Pending | None:
        pipeline = self._pipeline
        return None if pipeline.lost else next(reversed(pipeline.unanswered.values()), None)
