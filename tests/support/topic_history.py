"""Reads a source's topic beside the worker, and so knows its rows at any offsets."""

import json
import threading
from bisect import bisect_left
from collections import defaultdict
from operator import itemgetter

from rig.process import wait_until


class Ledger:
    """For a table whose first column is its key, as JSON without schemas. Use it in a `with`."""

    def __init__(self, kafka, topic):
        self._consumer = kafka.follow(topic)
        self._histories = defaultdict(list)
        self._next = defaultdict(int)
        self._seen = set()
        self._is_repeat = {}  # by key, of its last event
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._read)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_exception):
        self._stopping.set()
        self._thread.join()
        self._consumer.close()

    def await_offsets(self, offsets):
        wait_until(lambda: all(self._next[p] >= n for p, n in offsets.items()), "the ledger")

    def rows_at(self, offsets):
        self.await_offsets(offsets)
        with self._lock:
            newest = (
                history[at - 1][1]
                for (partition, _), history in self._histories.items()
                if (at := bisect_left(history, offsets.get(partition, 0), key=itemgetter(0)))
            )
            return [row for row in newest if row]

    def _read(self):
        while not self._stopping.is_set():
            for message in self._consumer.consume(1000, 0.05):
                if not message.error():
                    self._note(message)

    def _repeats(self, key, event):
        """A change that is sent again is no new change. A tombstone goes with its delete."""
        if event:
            identity = (key, event["source"]["lsn"], event["op"])
            self._is_repeat[key] = identity in self._seen
            self._seen.add(identity)
        return self._is_repeat.get(key, False)

    def _note(self, message):
        with self._lock:
            key = message.key()  # those without one are bad on purpose
            event = key and message.value() and json.loads(message.value())
            if key and not self._repeats(key, event):
                after = event and event["after"]
                history = self._histories[message.partition(), key]
                history.append((message.offset(), after and tuple(after.values())))
            self._next[message.partition()] = message.offset() + 1
