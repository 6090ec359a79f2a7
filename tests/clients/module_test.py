"""The Python module against real agents:  module_test.py RR_AGENT --broker=URL [TEST...]"""

import dataclasses
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from decimal import Decimal
from pathlib import Path

import reliable_rabbit as rr

AGENT, BROKER_FLAG = Path(sys.argv[1]), sys.argv[2]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


class AgentTest(unittest.TestCase):
    flags = []

    def setUp(self):
        self.dir = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.socket = self.dir / "socket"
        self.start()
        self.addCleanup(self.crash)
        self.agent = self.connect()

    def start(self):
        self.process = subprocess.Popen(
            [AGENT, f"--data_dir={self.dir}/data", f"--socket={self.socket}", *self.flags],
            env={"LD_PRELOAD": AGENT.with_name("librr_sync_faults.so"), "RR_SYNC_FAULTS": self.dir},
            stderr=subprocess.DEVNULL)
        wait_until(self.answers)

    def answers(self):
        try:
            rr.Client(self.socket, "probe").close()
            return True
        except rr.Unavailable:
            return False

    def crash(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.crash()
        self.start()

    def connect(self, application="app", **options):
        return self.enterContext(rr.Client(self.socket, application, **options))

    def in_background(self, function):
        thread = threading.Thread(target=function)
        thread.start()
        self.addCleanup(thread.join)

    def value(self, key):
        entry = self.agent.get(key)
        return entry and entry.value


class StateTest(AgentTest):
    def test_a_block_commits_at_its_end(self):
        with self.agent.transaction() as tx:
            tx.put("name", "温度").add("count", -2**63).send("", "queue", "body")
            self.assertIsNone(self.agent.get("name"))
        self.assertEqual(self.agent.get("name"), rr.Entry("name", "温度".encode(), tx.reply.version))
        self.assertEqual(tx.reply.add_results, [-2**63])
        self.assertEqual(len(tx.reply.message_ids), 1)
        self.assertEqual(self.agent.status()["outbox"]["pending"], 1)
        self.assertRaisesRegex(RuntimeError, "has been committed", tx.put, "too", "late")

    def test_a_block_that_raises_commits_nothing(self):
        with self.assertRaises(KeyError), self.agent.transaction() as tx:
            tx.put("key", "value")
            raise KeyError
        self.assertIsNone(self.agent.get("key"))
        self.assertRaisesRegex(RuntimeError, "not been committed", lambda: tx.reply)

    def test_a_refusal_names_its_operation(self):
        with self.assertRaisesRegex(rr.ConditionFailed, "goes below 0") as caught:
            self.agent.commit(rr.Transaction().put("a", "1").add("b", -1, min=0))
        self.assertEqual(caught.exception.operation, "writes[1]")
        self.assertIsNone(self.agent.get("a"))

    def test_conditions_guard_a_commit(self):
        version = self.agent.commit(rr.Transaction().require_absent("k").put("k", "")).version
        self.assertEqual(self.value("k"), b"")
        with self.assertRaises(rr.ConditionFailed):
            self.agent.commit(rr.Transaction().require_absent("k"))
        self.agent.commit(rr.Transaction().require("k", version).delete("k"))
        self.assertIsNone(self.value("k"))

    def test_the_largest_values_come_back_whole(self):
        text, noise = "\0" * (8 << 20), os.urandom(8 << 20)
        for value, stored in ((text, text.encode()), (noise, noise)):
            self.agent.commit(rr.Transaction().put("big", value))
            self.assertTrue(self.value("big") == stored)

    def test_bad_input_leaves_the_connection_usable(self):
        big = bytes(7 << 20)
        for error, text, tx in [
                (rr.TooLarge, "the request has", rr.Transaction().put("a", big).put("b", big)),
                (rr.InvalidArgument, "whole number", rr.Transaction().add("a", 2**63)),
                (rr.InvalidArgument, "duration", rr.Transaction().send("", "q", "", ttl=-1)),
                (UnicodeEncodeError, "surrogates", rr.Transaction().delete("\ud800"))]:
            self.assertRaisesRegex(error, text, self.agent.commit, tx)
        self.assertRaisesRegex(TypeError, "expected an Exchange", self.agent.declare, "queue")
        self.assertRaisesRegex(TypeError, "no header type", rr.Transaction().send, "", "q", "",
                               headers={"set": {1}})
        self.assertRaises(rr.NotFound, self.agent.receive, "not-subscribed")
        self.assertRaises(rr.TooLarge, self.connect, "a" * 51)

    def test_a_scan_crosses_pages(self):
        keys = [f"k/{number:02}" for number in range(25)]
        with self.agent.transaction() as tx:
            for key in ["j", *keys, "l"]:
                tx.put(key, key)
        self.assertEqual([entry.key for entry in self.agent.scan("k/", page=10)], keys)
        self.assertEqual([entry.key for entry in self.agent.scan(after="k/23")], ["k/24", "l"])
        self.assertEqual(list(self.agent.get_many("j", "absent", "l")), ["j", "l"])
        self.assertEqual(self.agent.get_many(), {})

    def test_submitted_commits_keep_their_order_and_their_own_errors(self):
        # Far more replies than the socket and the agent will hold.
        count = 30_000
        first = self.agent.submit(rr.Transaction().add("n", -1, min=0))
        commits = [self.agent.submit(rr.Transaction().add("n", 1)) for _ in range(count)]
        self.assertEqual(self.value("n"), b"%d" % count)
        self.assertEqual([commit.result().add_results[0] - 1 for commit in commits],
                         list(range(count)))
        self.assertRaises(rr.ConditionFailed, first.result)

    def test_status_leaves_a_name_of_digits_as_text(self):
        self.connect("007").subscribe("42", max_bytes=5000)
        subscription, = self.agent.status()["inbox"]["subscriptions"]
        self.assertEqual([subscription[name] for name in ("application", "queue", "max_bytes")],
                         ["007", "42", 5000])

    def test_an_event_tells_of_a_skipped_message(self):
        self.agent.subscribe("rr.events")
        message_id, = self.agent.commit(rr.Transaction().send("", "q", "body")).message_ids
        self.agent.call("skip", {"box": "OUTBOX", "message_id": message_id})
        delivery, = self.agent.receive("rr.events", wait=30)
        self.assertEqual((delivery.event.kind, delivery.message_id, delivery.body),
                         ("SKIPPED", message_id, b"body"))

    def test_the_module_knows_every_field_of_the_api(self):
        proto = (Path(__file__).parents[2] / "agent/protocol/api.proto").read_text()

        def fields(message):
            body = re.search(rf"^message {message} {{(.*?)^}}", proto, re.M | re.S)[1]
            return set(re.findall(r" ([a-z_]+) = \d+;", body))

        self.assertEqual(fields("Message"), set(rr.Transaction.send.__annotations__) - {"return"})
        self.assertEqual(fields("Subscribe"), set(rr.Client.subscribe.__annotations__) - {"return"})
        self.assertEqual(fields("Delivery"), {field.name for kind in (rr.Delivery, rr.Event)
                                              for field in dataclasses.fields(kind)})


class RestartTest(AgentTest):
    def crash_in_the_next_sync(self):
        """The commit is then in the store's log, and its reply is lost."""
        def log_bytes():
            return b"".join(log.read_bytes() for log in self.dir.glob("data/**/*.log"))

        def run():
            wait_until(lambda: b"marker" in log_bytes())
            self.crash()
            (self.dir / "hold").unlink()
            self.start()
        (self.dir / "hold").touch()
        self.in_background(run)

    def test_a_commit_that_was_not_sent_waits_for_the_agent(self):
        self.crash()
        self.in_background(self.start)
        self.assertEqual(self.agent.commit(rr.Transaction().add("n", 1)).add_results, [1])

    def test_a_commit_with_a_key_is_repeated_and_takes_effect_once(self):
        self.crash_in_the_next_sync()
        self.assertTrue(self.agent.commit(rr.Transaction("key").add("marker", 1)).replayed)
        self.assertEqual(self.value("marker"), b"1")

    def test_a_commit_without_a_key_is_not_repeated(self):
        self.crash_in_the_next_sync()
        self.assertRaises(rr.OutcomeUnknown, self.agent.commit, rr.Transaction().add("marker", 1))
        self.assertEqual(self.value("marker"), b"1")

    def test_a_later_commit_does_not_silently_pass_a_lost_one(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        lost = self.agent.submit(rr.Transaction().put("first", ""))
        self.restart()
        self.assertRaises(rr.Unavailable, self.agent.submit, rr.Transaction().put("second", ""))
        self.assertRaises(rr.OutcomeUnknown, lost.result)
        self.assertEqual(self.agent.get_many("first", "second"), {})

    def test_replies_sent_before_a_crash_are_kept(self):
        commit = self.agent.submit(rr.Transaction().add("n", 1))
        other = self.connect()
        wait_until(lambda: other.get("n"))
        other.status()
        self.restart()
        self.assertEqual(self.agent.submit(rr.Transaction().add("n", 1)).result().add_results, [2])
        self.assertEqual(commit.result().add_results, [1])

    def test_patience_runs_out(self):
        hasty = self.connect(patience=0.2)
        self.crash()
        self.assertRaisesRegex(rr.Unavailable, "no agent at .*socket.*refused", hasty.get, "key")

    def test_a_closed_client_stays_closed(self):
        self.agent.close()
        self.assertRaisesRegex(ValueError, "closed", self.agent.status)


class ReceivingTest(AgentTest):
    flags = [BROKER_FLAG]

    def setUp(self):
        super().setUp()
        self.queue = self._testMethodName
        self.agent.declare(rr.Queue(self.queue))
        self.agent.subscribe(self.queue, retry_delay=0.01, max_attempts=3)

    def send(self, bodies, **fields):
        with self.agent.transaction() as tx:
            for body in bodies:
                tx.send("", self.queue, str(body), **fields)
        wait_until(lambda: self.inbox()["ready"] + self.inbox()["held"] == len(bodies))

    def inbox(self):
        return self.agent.status()["inbox"]["subscriptions"][0]

    def consume_until(self, handler, done):
        stop = threading.Event()
        watcher = self.connect()

        def watch():
            try:
                wait_until(lambda: done(watcher.status()["inbox"]["subscriptions"][0]))
            finally:
                stop.set()
        self.in_background(watch)
        self.agent.consume(self.queue, handler, stop)
        self.assertTrue(done(self.inbox()))

    def append(self, delivery, tx):
        tx.put("log", (self.value("log") or b"") + delivery.body)

    def test_headers_and_properties_cross_the_broker(self):
        headers = {"text": "é", "bytes": b"\xff", "int": -2**63, "real": 0.1,
                   "no": False, "void": None, "when": rr.Timestamp(2**62), "zero": Decimal(0),
                   "price": Decimal("12.50"), "list": [1, ["a"], []], "table": {"k": {}}}
        fields = dict(group="g", content_type="a/b", content_encoding="gzip", correlation_id="c",
                      reply_to="r", type="t", app_id="i", timestamp=0)
        self.agent.declare(rr.Exchange("python", "topic"), rr.Binding(self.queue, "python", "a.*"))
        with self.agent.transaction() as tx:
            tx.send("python", "a.b", b"\0\xff", headers=headers, **fields)
        delivery, = self.agent.receive(self.queue, wait=30)
        got = {name: delivery.headers[name] for name in headers}
        self.assertEqual(repr(got), repr(headers))
        self.assertIsInstance(got["when"], rr.Timestamp)
        self.assertEqual(delivery, rr.Delivery(
            delivery.receipt, b"\0\xff", 1, tx.reply.message_ids[0], "app", exchange="python",
            routing_key="a.b", headers=delivery.headers, **fields))

    def test_nack_extend_ack_and_unsubscribe(self):
        self.send(["a"])
        first, = self.agent.receive(self.queue)
        self.agent.nack(first, "not yet")
        self.assertRaises(rr.LeaseLost, self.agent.extend, first)
        second, = self.agent.receive(self.queue, wait=30)
        self.agent.extend(second, 0.01)
        third, = self.agent.receive(self.queue, wait=10)
        self.assertEqual(third.attempt, 3)
        self.agent.commit(rr.Transaction().ack(third))
        self.assertEqual(self.inbox()["consumed"], 1)
        self.agent.unsubscribe(self.queue)
        self.assertRaises(rr.NotFound, self.agent.receive, self.queue)

    def test_a_handler_that_raises_is_tried_again_in_order_without_its_writes(self):
        seen = []

        def handler(delivery, tx):
            seen.append(delivery.body)
            self.append(delivery, tx)
            if delivery.body == b"4" and delivery.attempt == 1:
                raise ValueError("not yet \ud800")
        self.send(range(10), group="g")
        with self.assertLogs("reliable_rabbit") as logs:
            self.consume_until(handler, lambda inbox: inbox["consumed"] == 10)
        self.assertEqual(self.value("log"), b"0123456789")
        self.assertEqual(b"".join(seen), b"01234456789")
        self.assertEqual(len(logs.records), 1)

    def test_a_refused_commit_is_a_nack_that_keeps_the_reason(self):
        self.send([1, 1, 1, -9, 1, 1])
        with self.assertLogs("reliable_rabbit"):
            self.consume_until(lambda delivery, tx: tx.add("n", int(delivery.body), min=0),
                               lambda inbox: (inbox["consumed"], inbox["failed"]) == (5, 1))
        self.assertEqual(self.value("n"), b"5")
        self.assertIn(b"goes below 0", subprocess.check_output(
            [AGENT.with_name("rr-dump"), f"--data_dir={self.dir}/data", "inbox", "--json"]))

    def test_a_refused_commit_costs_the_rest_of_its_group_nothing(self):
        attempts = {}

        def handler(delivery, tx):
            attempts[delivery.body] = delivery.attempt
            tx.add("n", 1, max=0 if (delivery.body, delivery.attempt) == (b"4", 1) else None)
        self.send(range(10), group="g")
        with self.assertLogs("reliable_rabbit") as logs:
            self.consume_until(handler, lambda inbox: inbox["consumed"] == 10)
        self.assertEqual(list(attempts.values()), [1, 1, 1, 1, 2, 1, 1, 1, 1, 1])
        self.assertEqual((self.value("n"), len(logs.records)), (b"10", 1))

    def test_each_message_takes_effect_once_across_a_crash(self):
        crashes = [b"8", b"4"]

        def handler(delivery, tx):
            if crashes and delivery.body == crashes[-1]:
                crashes.pop()
                self.restart()
            self.append(delivery, tx)
        self.send(range(10), group="g")
        self.consume_until(handler, lambda inbox: inbox["consumed"] == 10)
        self.assertEqual((self.value("log"), crashes), (b"0123456789", []))

    def test_an_async_handler_is_refused(self):
        async def handler(delivery, tx):
            pass
        self.assertRaisesRegex(TypeError, "async", self.agent.consume, self.queue, handler)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
