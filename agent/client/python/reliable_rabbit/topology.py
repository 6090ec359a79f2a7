"""What Client.declare takes."""

from dataclasses import dataclass
from typing import Literal

from .values import Json, Table, encode_table


@dataclass(frozen=True)
class Exchange:
    name: str
    type: Literal["direct", "fanout", "topic", "headers"] = "direct"
    arguments: Table | None = None


@dataclass(frozen=True)
class Queue:
    name: str
    arguments: Table | None = None


@dataclass(frozen=True)
class Binding:
    queue: str
    exchange: str
    routing_key: str = ""
    arguments: Table | None = None


def encode_declarations(items: tuple[Exchange | Queue | Binding, ...]) -> Json:
    fields = {Exchange: "exchanges", Queue: "queues", Binding: "bindings"}
    request: Json = {}
    for item in items:
        if type(item) not in fields:
            raise TypeError(f"expected an Exchange, a Queue or a Binding, not {item!r}")
        request.setdefault(fields[type(item)], []).append(
            vars(item) | {"arguments": encode_table(item.arguments)})
    return request
