"""Publishes headers that a library would not write: publish_with_pika.py PORT QUEUE."""
import struct
import sys

import pika


def sized(data):
    return struct.pack(">I", len(data)) + data


class RawHeaders(pika.BasicProperties):
    def __init__(self, message_id, fields):
        super().__init__()
        table = b"".join(bytes([len(name)]) + name.encode() + fields[name] for name in fields)
        flags = self.FLAG_HEADERS | self.FLAG_MESSAGE_ID
        self.raw = struct.pack(">H", flags) + sized(table) + bytes([len(message_id)]) + message_id

    def encode(self):
        return [self.raw]


every_type = {
    kind: kind.encode() + struct.pack(">" + layout, *values)
    for kind, layout, *values in [
        ("t", "B", 1), ("b", "b", -8), ("B", "B", 200), ("s", "h", -16), ("u", "H", 60000),
        ("I", "i", -32), ("i", "I", 4000000000), ("l", "q", -64), ("f", "f", 1.5),
        ("d", "d", 0.1), ("D", "BI", 2, 150), ("T", "Q", 86400), ("V", ""),
    ]
}
every_type["S"] = b"S" + sized("é".encode())
every_type["x"] = b"x" + sized(b"\xff")
every_type["A"] = b"A" + sized(b"t\x00")
every_type["F"] = b"F" + sized(b"\x01kV")

deep = b"V"
for _ in range(25000):
    deep = b"A" + sized(deep)

with pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", int(sys.argv[1]))) as link:
    channel = link.channel()
    channel.confirm_delivery()
    channel.basic_publish("", sys.argv[2], b"kept", RawHeaders(b"deep", {"deep": deep}))
    channel.basic_publish("", sys.argv[2], b"", RawHeaders(b"types", every_type))
