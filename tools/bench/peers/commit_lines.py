"""Commits each line of standard input, with 256 in flight: commit_lines.py SOCKET"""

import sys
from collections import deque

from reliable_rabbit import Client, PendingCommit, Transaction

pending: deque[PendingCommit] = deque()
with Client(sys.argv[1], "rr-bench") as client:
    for number, line in enumerate(sys.stdin):
        transaction = Transaction().put(str(number % 1000), str(number))
        pending.append(client.submit(transaction.send("", "rr-bench", line.rstrip())))
        if len(pending) == 256:
            pending.popleft().result()
    for commit in pending:
        commit.result()
