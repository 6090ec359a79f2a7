"""The steps of Client.consume. A batch's commits are pipelined, so they share their syncs."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

from .errors import Error, LeaseLost, OutcomeUnknown, Unavailable
from .pipeline import Pending, Pipeline
from .replies import Delivery
from .transaction import Transaction

Handler: TypeAlias = Callable[[Delivery, Transaction], object]

_LARGEST_BATCH = 1000
# Batches are sized to take about this long, so that a slow handler stays far within its leases.
_BATCH_SECONDS = 0.2
_ERROR_CHARACTERS = 4096

_log = logging.getLogger("reliable_rabbit")


def next_batch_size(asked: int, received: int, seconds: float) -> int:
    if seconds > _BATCH_SECONDS:
        return max(received // 2, 1)
    return min(2 * asked, _LARGEST_BATCH) if received == asked else asked


def handle_batch(pipeline: Pipeline, handler: Handler, batch: list[Delivery]) -> None:
    """Whatever is neither acked nor nacked, as the agent has gone, is delivered again."""
    commits: list[tuple[Delivery, Pending]] = []
    given_back = False
    for delivery in batch:
        if pipeline.lost:
            break
        if given_back and delivery.follows:
            continue
        transaction = Transaction()
        try:
            handler(delivery, transaction)
            commits.append((delivery, pipeline.send("commit", transaction.ack(delivery).request)))
            given_back = False
        except Exception as error:
            given_back = True
            _nack(pipeline, delivery, error)
    _settle(pipeline, commits)


def _settle(pipeline: Pipeline, commits: list[tuple[Delivery, Pending]]) -> None:
    given_back = False
    for delivery, commit in commits:
        if given_back and delivery.follows:
            continue
        try:
            commit.result()
            given_back = False
        except Error as error:
            if pipeline.lost:
                return
            given_back = True
            _nack(pipeline, delivery, error)


def _nack(pipeline: Pipeline, delivery: Delivery, error: Exception) -> None:
    text = f"{type(error).__name__}: {error}"[:_ERROR_CHARACTERS]
    text = text.encode(errors="backslashreplace").decode()
    # Without its lease, the delivery comes again anyway.
    with suppress(LeaseLost, Unavailable, OutcomeUnknown):
        pipeline.send("nack", {"receipt": delivery.receipt, "error": text}).result()
    _log.warning("attempt %d at message %r was given back", delivery.attempt, delivery.message_id,
                 exc_info=error)
