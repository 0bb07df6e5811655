"""Simulates 40 days of partition ageing, and compares each day with a model.

Daylight saving time gives Berlin a day of 23 hours in that period, and Sydney a day of 25.
"""

import json
import random
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from support.partitions import CALLS, cold_tablespace, partitions, set_clock, start_at

START = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
DAY, HOUR = timedelta(days=1), timedelta(hours=1)
BERLIN, SYDNEY = "Europe/Berlin", "Australia/Sydney"
REPEATED_HOUR = datetime(2026, 4, 4, 15, tzinfo=UTC)  # 02:00 in Sydney, and again an hour later
CRASH_DAY = 17
PATTERNS = {DAY: ("YYYY-MM-DD", "%Y-%m-%d"), HOUR: ("YYYY-MM-DD-HH24", "%Y-%m-%d-%H")}


def text(moment):
    return moment.strftime("%Y-%m-%d %H:%M:%S+00")


@dataclass
class Model:
    """What a table should show, by the manual's rules. `active`, `retention` and `hot` are days."""

    zone: str
    unit: timedelta
    active: int
    retention: int
    hot: int
    key: str = "at"
    options: dict = field(default_factory=dict)
    shown: dict = field(default_factory=dict)
    wanted: dict = field(default_factory=dict)
    missed: set = field(default_factory=set)

    def define(self, site, name, tablespace):
        site.table(
            name,
            f"SELECT id, n, {self.key} AS k FROM calls",
            timezone=self.zone,
            partition_by="k",
            partition_format=PATTERNS[self.unit][0],
            partition_active=f"{self.active} days",
            partition_retention=f"{self.retention} days",
            partition_hot=f"{self.hot} days",
            cold_tablespace=tablespace,
            **self.options,
        )

    def value(self, moment):
        return moment.astimezone(ZoneInfo(self.zone)).strftime(PATTERNS[self.unit][1])

    def days_ago(self, now, days):
        """Returns the partition of that earlier moment. Like Freshet, it counts in local time."""
        return self.value(now.astimezone(ZoneInfo(self.zone)) - days * DAY)

    def refresh(self, rows, now, whole):
        before, self.wanted = self.wanted, {}
        for row in rows:
            self.wanted.setdefault(self.value(datetime.fromisoformat(row[1])), set()).add(row)
        for value in {*self.wanted, *before}:
            wanted = self.wanted.get(value, set())
            if not before or value > self.days_ago(now, self.active):
                self.shown[value] = wanted
            elif wanted != before.get(value, set()):
                self.shown.setdefault(value, set())
                self.missed.add(value)
        if whole or "refresh_mode" in self.options:
            # A refresh of the whole result also finds partitions whose missed changes cancel out.
            self.missed = {v for v in self.shown if self.shown[v] != self.wanted.get(v, set())}
        oldest = self.days_ago(now, self.retention)
        self.shown = {value: rows for value, rows in self.shown.items() if value >= oldest}

    def states(self, now):
        return {
            value: "stale"
            if value in self.missed
            else ("active" if value > self.days_ago(now, self.active) else "inactive")
            for value in self.shown
        }

    def tiers(self, now):
        return {v: "cold" if v < self.days_ago(now, self.hot) else "hot" for v in self.shown}


def change_rows(stream, rng, now, numbers):
    """Changes mostly recent rows, but also old ones, and moves rows between partitions."""

    def moment():
        return text(now - timedelta(hours=rng.uniform(0, 24 * rng.choice([1, 1, 3, 16]))))

    old = rng.sample(stream.rows[-25:], 4)
    stream.delete(old[0])
    stream.update(old[1], (old[1][0], old[1][1], next(numbers)))
    for row in old[2:]:
        stream.update(row, (row[0], moment(), next(numbers)))
    stream.insert(*((next(numbers), moment(), 0) for _ in range(5)))


def assert_shows(site, name, model, now):
    states = {v: s for v, s in partitions(site, name).items() if s != "expired"}
    assert states == model.states(now), name
    rows = site.target.rows(
        f"SELECT id, n FROM {name} JOIN freshet.partitions ON table_name = '{name}' "
        + (
            "AND k >= starts_at AND k < ends_at"
            if model.key == "at"
            else "AND to_json(k) #>> '{}' = value"
        )
        + " WHERE state <> 'expired'"
    )
    expected = [(str(row[0]), str(row[2])) for rows in model.shown.values() for row in rows]
    assert sorted(rows) == sorted(expected), name


def test_forty_days(site, freshet):
    rng = random.Random(40)
    numbers = iter(range(1, 10_000))
    stream = site.source(CALLS, partitions=0)
    tablespace = cold_tablespace(site)
    models = {
        "berlin": Model(BERLIN, DAY, 2, 14, 5),
        "sydney": Model(SYDNEY, DAY, 3, 10, 4, options={"distributed_by": "id"}),
        "hourly": Model(SYDNEY, HOUR, 1, 6, 4),
        "texts": Model(BERLIN, DAY, 2, 7, 3, key="to_char(at, 'YYYY-MM-DD')"),
        "in_full": Model(SYDNEY, DAY, 2, 7, 3, key="at::date", options={"refresh_mode": "full"}),
    }
    for name, model in models.items():
        model.define(site, name, tablespace)
    readers = {"on_berlin": "berlin", "on_full": "in_full"}
    for name, read in readers.items():
        site.table(name, f"SELECT id, n FROM {read}")
    stream.insert(*((next(numbers), text(START - i * 11 * HOUR), 0) for i in range(40, 0, -1)))
    run = start_at(site, stream, START)

    for day in range(41):
        now = START + day * DAY
        set_clock(site, now)
        if day:
            change_rows(stream, rng, now, numbers)
        if now < REPEATED_HOUR < now + DAY:
            stream.insert(
                *((next(numbers), text(REPEATED_HOUR + i * HOUR / 2), 0) for i in range(-1, 5))
            )
        if day == CRASH_DAY:
            run.kill()
            site.worker.delete_state()
            run = site.worker.start()
        site.publish(run, stream, *models, *readers)
        for name, model in models.items():
            model.refresh(stream.rows, now, whole=day == CRASH_DAY)
            assert_shows(site, name, model, now)
        for name in readers:
            assert sorted(site.rows(name)) == sorted((str(r[0]), str(r[2])) for r in stream.rows)
        if day % 20 == 0:
            run.wait_until(
                lambda at=now: all(
                    partitions(site, name, "tier") == model.tiers(at)
                    for name, model in models.items()
                ),
                "upkeep",
            )

    hours = "extract(epoch FROM ends_at - starts_at)::int / 3600"
    lengths = {name: partitions(site, name, hours) for name in ("berlin", "sydney", "hourly")}
    odd = {
        name: {v: h for v, h in of.items() if h not in ("1", "24")} for name, of in lengths.items()
    }
    assert odd == {
        "berlin": {"2026-03-29": "23"},
        "sydney": {"2026-04-05": "25"},
        "hourly": {"2026-04-05-02": "2"},
    }

    # Each partition is in the tablespace that the catalog says, and no expired partition is left.
    files = site.target.rows(
        "SELECT DISTINCT tier, spcname FROM freshet.partitions p,"
        "  pg_partition_tree(p.relation::regclass) tree JOIN pg_index ON indrelid = relid"
        "  JOIN pg_class c ON c.oid IN (indrelid, indexrelid)"
        "  LEFT JOIN pg_tablespace t ON t.oid = reltablespace"
    )
    assert set(files) == {("cold", tablespace), ("hot", None)}
    for name, model in models.items():
        attached = (
            f"SELECT count(*) FROM pg_inherits WHERE inhparent = '{site.storage(name)}'::regclass"
        )
        assert int(site.target.value(attached)) == len(model.shown)
        assert len(site.rows(name)) == sum(map(len, model.shown.values()))
    run.stop()
    assert "building it again" not in run.stderr

    report = json.loads(freshet.run("verify", "-c", site.worker.file, "--json").stdout)
    for outcome in report["tables"]:
        assert outcome["verdict"] == "equal"
        if model := models.get(outcome["name"]):
            stale = list(model.states(now).values()).count("stale")
            assert f"left out: {stale} stale and " in outcome["reason"]
