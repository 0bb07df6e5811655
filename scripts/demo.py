"""Shows dynamic tables following a small shop's writes, through real Debezium and Kafka."""

import argparse
import random
import signal
import sys
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from rig import catalog
from rig.connect import Connect
from rig.events import Table
from rig.freshet import Freshet, Run, Worker
from rig.kafka import Kafka
from rig.postgres import Connection, Database, Postgres, TextRow
from rig.process import RigError, exit_on_signals, scratch_folder

TOPIC = "shop.public.orders"
ORDERS = Table(
    "orders",
    {
        "order_id": "int",
        "product": "text NOT NULL",
        "amount": "numeric(10,2) NOT NULL",
        "status": "text NOT NULL",
        "changed_at": "timestamptz NOT NULL",
    },
    ("order_id",),
)
QUERIES = {
    "sales_by_product": "SELECT product, count(*) AS orders, sum(amount) AS revenue,\n"
    "       avg(amount)::numeric(10,2) AS average, max(amount) AS largest\n"
    "FROM orders GROUP BY product",
    "orders_by_status": "SELECT status, count(*) AS orders, sum(amount) AS value\n"
    "FROM orders GROUP BY status",
    "overview": "SELECT count(*) AS orders, max(changed_at) AS newest_change FROM orders",
}
PRICES_IN_CENTS = {"canoe": 84900, "dry bag": 2450, "paddle": 6995, "river map": 1200}
WRITE_PAUSE_S = 0.02


class Shop:
    """Places, ships and cancels orders in the source database."""

    def __init__(self, connection: Connection) -> None:
        self.writes = Counter[str]()
        self._connection = connection
        self._unshipped: list[int] = []

    @property
    def kafka_records(self) -> int:
        """The number of Kafka records that the writes make. A tombstone follows each delete."""
        return self.writes.total() + self.writes["deletes"]

    def write(self) -> None:
        if len(self._unshipped) < 10 or random.random() < 0.6:
            self._place()
            return
        order = self._unshipped.pop(random.randrange(len(self._unshipped)))
        if random.random() < 0.75:
            ship = "UPDATE orders SET status = 'shipped', changed_at = now() WHERE order_id = %s"
            self._connection.execute(ship, [order])
            self.writes["updates"] += 1
        else:
            self._connection.execute("DELETE FROM orders WHERE order_id = %s", [order])
            self.writes["deletes"] += 1

    def _place(self) -> None:
        self.writes["inserts"] += 1
        order = self.writes["inserts"]
        product, cents = random.choice(list(PRICES_IN_CENTS.items()))
        self._connection.execute(
            "INSERT INTO orders VALUES (%s, %s, %s / 100.0, 'placed', now())",
            [order, product, cents * random.randint(1, 4)],
        )
        self._unshipped.append(order)


@dataclass(frozen=True)
class Demo:
    source: Database
    target: Database
    kafka: Kafka
    worker: Worker
    run: Run
    shop: Shop


def styled(text: str, code: str) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if sys.stdout.isatty() else text


def say(text: str) -> None:
    print(text, flush=True)


def start(stack: ExitStack, binary: Path) -> Demo:
    folder = stack.enter_context(scratch_folder())
    say("Starting PostgreSQL ...")
    postgres = stack.enter_context(Postgres(folder / "postgres"))
    source, target = postgres.create_database("shop"), postgres.create_database("analytics")
    source.execute(ORDERS.create_sql)
    shop = Shop(stack.enter_context(source.connect()))
    shop.write()

    say("Starting Kafka ...")
    kafka = stack.enter_context(Kafka(folder / "kafka"))
    kafka.create_topic(TOPIC, partitions=3)
    say("Starting Kafka Connect and Debezium ...")
    stack.enter_context(Connect(folder / "connect", kafka)).capture(source, "shop")

    say("Starting Freshet ...")
    freshet = stack.enter_context(Freshet(binary, folder / "logs"))
    worker = Worker(freshet, folder / "worker", "shop", kafka.brokers, target.conninfo)
    worker.define_source(ORDERS)
    for name, query in QUERIES.items():
        worker.define_table(name, query, freshness="200 ms")
    demo = Demo(source, target, kafka, worker, worker.serve(), shop)
    await_every_write(demo)
    return demo


def await_every_write(demo: Demo) -> None:
    def has_arrived() -> bool:
        ends = demo.kafka.end_offsets(TOPIC)
        return sum(ends.values()) >= demo.shop.kafka_records and all(
            catalog.has_published(demo.target, name, ends) for name in QUERIES
        )

    demo.run.wait_until(has_arrived, "every write to be published")


def grid(header: TextRow, rows: list[TextRow]) -> list[str]:
    cells = [[cell or "" for cell in row] for row in (header, *rows)]
    widths = [max(10, *map(len, column)) for column in zip(*cells, strict=True)]
    head, *body = ("  ".join(map(str.rjust, row, widths)) for row in cells)
    return [styled(head, "4"), *body]


def frame(demo: Demo) -> list[str]:
    writes = ", ".join(f"{demo.shop.writes[k]} {k}" for k in ("inserts", "updates", "deletes"))
    lines = ["", f"PostgreSQL -> Debezium -> Kafka -> Freshet -> PostgreSQL: {writes}"]
    with demo.target.connect() as connection:
        for name in QUERIES:
            cursor = connection.execute(f"SELECT * FROM {name} ORDER BY 1".encode())
            header = tuple(column.name for column in cursor.description or [])
            rows: list[TextRow] = [tuple(map(str, row)) for row in cursor]
            lines += ["", styled(name, "1;36"), *grid(header, rows)]
    age_ms = demo.target.value(
        "SELECT (extract(epoch FROM now() - newest_change) * 1000)::int FROM overview"
    )
    return [*lines, "", f"The newest change shown was made {age_ms} ms ago."]


def show_live(demo: Demo, seconds: float) -> None:
    """Redraws in place on a terminal; elsewhere prints a frame now and then."""
    on_terminal = sys.stdout.isatty()
    end = time.monotonic() + seconds
    erase = ""
    while time.monotonic() < end:
        next_frame = min(end, time.monotonic() + (0.25 if on_terminal else 5))
        while time.monotonic() < next_frame:
            demo.shop.write()
            time.sleep(WRITE_PAUSE_S)
        if not demo.run.is_alive:
            raise RigError(f"Freshet ended: {demo.run}")
        lines = frame(demo)
        say(erase + "\n".join(lines))
        erase = f"\x1b[{len(lines)}F\x1b[J" if on_terminal else ""


def verify(demo: Demo) -> bool:
    say("\nThe writes have stopped. PostgreSQL now runs each query on the source table:\n")
    await_every_write(demo)
    all_equal = True
    for name, query in QUERIES.items():
        ours = Counter(demo.target.rows(f"SELECT * FROM {name}"))
        theirs = Counter(demo.source.rows(query))
        say(styled(query, "2"))
        if ours == theirs:
            say(styled(f"=> {name} is equal to PostgreSQL's own answer\n", "32"))
        else:
            say(styled(f"=> {name} has {list(ours - theirs)} for {list(theirs - ours)}\n", "31"))
            all_equal = False
    return all_equal


def stay_up(demo: Demo) -> None:
    say(
        "Everything stays up until Ctrl-C.\n"
        f"  The console:      {demo.worker.api.url}/ui/\n"
        f"  Write to orders:  psql '{demo.source.conninfo}'\n"
        f"  Read the tables:  psql '{demo.target.conninfo}'\n"
        f"  Kafka:            {demo.kafka.brokers}, topic {TOPIC}\n"
        f"  Worker file:      {demo.worker.file}\n"
        f"  Definitions:      {demo.worker.definitions}\n"
        f"  Reload them:      kill -HUP {demo.run.process.pid}"
    )
    signal.pause()


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("binary", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--seconds", type=float, default=20, help="how long to write (20)")
    parser.add_argument("--keep", action="store_true", help="stay up and print how to connect")
    arguments = parser.parse_args()
    exit_on_signals()
    with ExitStack() as stack:
        demo = start(stack, arguments.binary)
        show_live(demo, arguments.seconds)
        all_equal = verify(demo)
        if arguments.keep:
            stay_up(demo)
        demo.run.stop()
    return 0 if all_equal else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RigError as error:
        sys.exit(f"demo: {error}")
