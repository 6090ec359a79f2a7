"""Prints the first message of a queue as pika decodes it: read_with_pika.py PORT QUEUE."""
import sys

import pika

parameters = pika.ConnectionParameters("127.0.0.1", int(sys.argv[1]))
with pika.BlockingConnection(parameters) as connection:
    _, properties, body = connection.channel().basic_get(sys.argv[2], auto_ack=True)
headers = properties.headers
properties.headers = None
for name, value in [*vars(properties).items(), *headers.items(), ("body", body)]:
    if value is not None or name in headers:
        print(f"{name}={value!a}")
