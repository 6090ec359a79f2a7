"""The agent's replies as objects. agent/protocol/api.proto describes each field."""

from dataclasses import dataclass, field
from typing import Any, Literal

from .pipeline import Pending
from .values import Json, Value, decode_payload, decode_table


@dataclass(frozen=True)
class CommitReply:
    version: int
    message_ids: list[str]
    add_results: list[int]
    replayed: bool


class PendingCommit:
    """A commit that has been sent."""

    def __init__(self, pending: Pending) -> None:
        self._pending = pending

    def result(self) -> CommitReply:
        """Waits until the commit is on disk, or raises its error."""
        return decode_commit(self._pending.result())


@dataclass(frozen=True)
class Entry:
    key: str
    value: bytes
    version: int


@dataclass(frozen=True)
class Event:
    kind: Literal["FAILED", "SKIPPED", "EXPIRED", "DROPPED"]
    reason: str = ""


@dataclass(frozen=True)
class Delivery:
    receipt: str
    body: bytes
    attempt: int
    message_id: str = ""
    producer: str = ""
    group: str = ""
    gap: bool = False
    late: bool = False
    not_deduplicated: bool = False
    follows: bool = False
    event: Event | None = None
    exchange: str = ""
    routing_key: str = ""
    headers: dict[str, Value] = field(default_factory=dict)
    content_type: str = ""
    content_encoding: str = ""
    correlation_id: str = ""
    reply_to: str = ""
    type: str = ""
    app_id: str = ""
    timestamp: int | None = None
    user_id: str = ""
    expiration: str = ""
    priority: int | None = None


def decode_commit(reply: Json) -> CommitReply:
    return CommitReply(int(reply["version"]), reply.get("message_ids", []),
                       [int(result) for result in reply.get("add_results", [])],
                       reply.get("replayed", False))


def decode_entry(key: str, entry: Json) -> Entry:
    return Entry(key, decode_payload(entry["value"]), int(entry["version"]))


def decode_entries(reply: Json) -> list[Entry]:
    return [decode_entry(entry["key"], entry) for entry in reply.get("entries", [])]


def decode_delivery(delivery: Json) -> Delivery:
    # A newer agent may send fields that this module does not know.
    fields = {name: delivery[name] for name in delivery.keys() & Delivery.__annotations__}
    fields["body"] = decode_payload(delivery["body"])
    fields["headers"] = decode_table(delivery.get("headers", {}))
    if "timestamp" in delivery:
        fields["timestamp"] = int(delivery["timestamp"])
    if event := delivery.get("event"):
        fields["event"] = Event(event["kind"], event.get("reason", ""))
    return Delivery(**fields)


# The fields of a status whose text can be all digits.
_NAMES = {"application", "queue", "exchange", "routing_key", "group", "message_id", "waits_for"}


def decode_status(value: Any, name: str = "") -> Any:
    """Turns the 64-bit counts, which JSON carries as strings, into numbers."""
    if isinstance(value, dict):
        return {key: decode_status(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [decode_status(item, name) for item in value]
    is_count = isinstance(value, str) and name not in _NAMES and value.isdecimal()
    return int(value) if is_count else value
