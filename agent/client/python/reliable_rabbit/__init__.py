"""The Python client of the reliable-rabbit agent. docs/protocol.md says what each request means.

    with Client("/run/reliable-rabbit/agent.sock", "bank-a") as agent:
        with agent.transaction() as tx:
            tx.add("account/alice", -50, min=0)
            tx.send("bank", "transfer", body, group="alice")
"""

from .client import Client
from .consume import Handler
from .errors import (ConditionFailed, Error, InvalidArgument, LeaseLost, NotFound, OutcomeUnknown,
                     PermissionDenied, StoreFull, TooLarge, Unavailable)
from .replies import CommitReply, Delivery, Entry, Event, PendingCommit
from .topology import Binding, Exchange, Queue
from .transaction import Transaction
from .values import Timestamp, Value

__all__ = [
    "Binding", "Client", "CommitReply", "ConditionFailed", "Delivery", "Entry", "Error", "Event",
    "Exchange", "Handler", "InvalidArgument", "LeaseLost", "NotFound", "OutcomeUnknown",
    "PendingCommit", "PermissionDenied", "Queue", "StoreFull", "Timestamp", "TooLarge",
    "Transaction", "Unavailable", "Value",
]
