"""Reads a source's topic independently of the worker, to know its rows at any offsets."""

import json
import threading
from bisect import bisect_left
from collections import defaultdict
from operator import itemgetter

from rig.process import wait_until


class TopicHistory:
    """Every version of each row in one topic.

    Use it in a `with`. The table's first column must be its key, and the events must be JSON
    without schemas.
    """

    def __init__(self, kafka, topic):
        self._consumer = kafka.follow(topic)
        self._histories = defaultdict(list)
        self._next = defaultdict(int)
        self._seen = set()
        self._is_repeat = {}  # for each key, whether its last event was a repeat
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
        wait_until(
            lambda: all(self._next[p] >= n for p, n in offsets.items()), "the topic to be read"
        )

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
                    self._record(message)

    def _is_resent(self, key, event):
        """Whether the event repeats an earlier one. A tombstone does if its delete did."""
        if event:
            identity = (key, event["source"]["lsn"], event["op"])
            self._is_repeat[key] = identity in self._seen
            self._seen.add(identity)
        return self._is_repeat.get(key, False)

    def _record(self, message):
        with self._lock:
            key = message.key()  # only the deliberately bad events have no key
            event = key and message.value() and json.loads(message.value())
            if key and not self._is_resent(key, event):
                after = event and event["after"]
                history = self._histories[message.partition(), key]
                history.append((message.offset(), after and tuple(after.values())))
            self._next[message.partition()] = message.offset() + 1
