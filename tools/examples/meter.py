#!/usr/bin/env python3
"""Sends readings through the broker, and takes them back:  meter.py SOCKET READING..."""

import sys
import threading

from reliable_rabbit import Client, Delivery, Queue, Transaction

QUEUE = "readings.python"


def main(socket: str, readings: list[str]) -> None:
    done = threading.Event()
    awaited: set[str] = set()

    def record(delivery: Delivery, tx: Transaction) -> None:
        # These writes and the ack are one commit. Raising would nack.
        tx.add("received", 1).put("latest", delivery.body)
        print("received", delivery.body.decode())
        awaited.discard(delivery.message_id)
        if not awaited:
            done.set()

    with Client(socket, "meter-python") as agent:
        agent.declare(Queue(QUEUE))
        agent.subscribe(QUEUE)
        for reading in readings:
            with agent.transaction() as tx:
                tx.add("sent", 1)
                tx.send("", QUEUE, reading, group="sensor-1")
            awaited.update(tx.reply.message_ids)
        agent.consume(QUEUE, record, stop=done)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        print("usage: meter.py SOCKET READING...", file=sys.stderr)
        sys.exit(2)
    main(sys.argv[1], sys.argv[2:])
