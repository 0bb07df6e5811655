"""The benchmark's events: 60% inserts, 30% updates and 10% deletes of orders, seeded."""

import random
from collections.abc import Iterator

from rig.events import EventWriter, Row, Table
from rig.kafka import Record

ORDERS = Table(
    "orders",
    {
        "order_id": "bigint",
        "user_id": "int",
        "price": "numeric(10,2)",
        "quantity": "int",
        "status": "text",
        "created_at": "timestamp",
    },
    ("order_id",),
)
QUERY = "SELECT user_id, count(*) AS orders, sum(price) AS spend FROM orders GROUP BY user_id"
GROUPS = 100_000
PARTITIONS = 3


class Workload:
    def __init__(self, prefix: str) -> None:
        self._writer = EventWriter(ORDERS, prefix)
        self._rng = random.Random(1)
        self.topic = self._writer.topic
        self.rows: list[Row] = []  # the table after the events so far
        self.value_bytes = 0

    def records(self, events: int) -> Iterator[Record]:
        """As from Debezium, a tombstone follows each delete; it does not count as an event."""
        for number in range(events):
            records = self._change(number)
            self.value_bytes += len(records[0].value or b"")
            yield from records

    def _change(self, number: int) -> list[Record]:
        dice = self._rng.random()
        if dice < 0.6 or not self.rows:
            self.rows.append(self._order(number, self._rng.randrange(GROUPS), "placed"))
            return self._writer.insert(self.rows[-1])
        at = self._rng.randrange(len(self.rows))
        old = self.rows[at]
        if dice < 0.9:
            self.rows[at] = self._order(old[0], old[1], "shipped")
            return self._writer.update(old, self.rows[at])
        self.rows[at] = self.rows[-1]
        self.rows.pop()
        return self._writer.delete(old)

    def _order(self, order_id: object, user_id: object, status: str) -> Row:
        cents = self._rng.randrange(100, 100_000)
        price = f"{cents // 100}.{cents % 100:02}"
        created_at = f"2025-06-{1 + cents % 28:02} 12:{cents % 60:02}:00"
        return order_id, user_id, price, 1 + cents % 9, status, created_at
