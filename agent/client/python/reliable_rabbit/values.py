"""Payloads, durations and typed AMQP values, to and from their JSON."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeAlias, Union

Json: TypeAlias = dict[str, Any]
Value: TypeAlias = Union[None, bool, int, float, str, bytes, Decimal, Sequence["Value"], "Table"]
Table: TypeAlias = Mapping[str, Value]


class Timestamp(int):
    """An AMQP timestamp, in Unix seconds. Not a datetime, which cannot hold all of them."""


def encode_payload(payload: bytes | str) -> Json:
    # Base64 even for text, whose escapes could make a legal body too long for a request.
    data = payload.encode() if isinstance(payload, str) else payload
    return {"bytes": b64encode(data).decode()}


def decode_payload(payload: Json) -> bytes:
    return str.encode(payload["text"]) if "text" in payload else b64decode(payload.get("bytes", ""))


def encode_duration(seconds: float | None) -> str | None:
    return None if seconds is None else f"{seconds:f}s"


def encode_table(table: Table | None) -> Json | None:
    return None if table is None else {name: _encode(value) for name, value in table.items()}


def decode_table(table: Json) -> dict[str, Value]:
    return {name: _decode(value) for name, value in table.items()}


def without_none(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _encode(value: Value) -> Json:
    if value is None:
        return {}
    if isinstance(value, bool):
        return {"boolean": value}
    if isinstance(value, int):
        return {"timestamp" if isinstance(value, Timestamp) else "integer": value}
    if isinstance(value, float):
        # Quoted, so that NaN is refused by name and not as bad JSON.
        return {"real": json.dumps(value)}
    if isinstance(value, str):
        return {"text": value}
    if isinstance(value, (bytes, bytearray, memoryview)):
        return encode_payload(bytes(value))
    if isinstance(value, Decimal) and value.is_finite():
        scale = max(0, -int(value.as_tuple().exponent))
        return {"decimal": {"scale": scale, "digits": int(value.scaleb(scale))}}
    if isinstance(value, Mapping):
        return {"table": {"fields": encode_table(value)}}
    if isinstance(value, Sequence):
        return {"array": {"items": [_encode(item) for item in value]}}
    raise TypeError(f"AMQP has no header type for {value!r}")


def _decode(value: Json) -> Value:
    match value:
        case {"text": str(text)}:
            return text
        case {"bytes": _}:
            return decode_payload(value)
        case {"integer": number}:
            return int(number)
        case {"real": number}:
            return float(number)
        case {"boolean": truth}:
            return bool(truth)
        case {"timestamp": seconds}:
            return Timestamp(seconds)
        case {"decimal": decimal}:
            return Decimal(f"{decimal.get('digits', 0)}e-{decimal.get('scale', 0)}")
        case {"array": array}:
            return [_decode(item) for item in array.get("items", [])]
        case {"table": table}:
            return decode_table(table.get("fields", {}))
    return None
