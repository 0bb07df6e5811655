"""Tests queries that read the clock, whose rows enter and leave as time passes."""

import json
import random
import re
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from rig.events import EventWriter, Table
from support.cases import definitions_sql
from support.stream import as_values

COLUMNS = {"id": "int", "g": "int", "at": "timestamptz", "local": "timestamp", "day": "date"}
CALLS = Table("calls", COLUMNS, ("id",))
START = datetime(2025, 6, 15, 15, tzinfo=UTC)  # about when EventWriter's first event happens
ZONE = "Asia/Kolkata"

COMPARISONS = ["<", "<=", "=", "<>", ">=", ">"]
QUERIES = [
    *(f"SELECT id, day FROM calls WHERE day {op} current_date" for op in COMPARISONS),
    *(f"SELECT g FROM calls WHERE date_trunc('hour', now()) {op} at" for op in COMPARISONS),
    "SELECT g, count(*) FROM calls WHERE at > now() - interval '1 day' GROUP BY g",
    "SELECT id FROM calls WHERE local BETWEEN now() - interval '30 hours' AND localtimestamp",
    "SELECT id FROM calls WHERE g > 0 AND NOT day + 2 / g < now()",
    "SELECT id FROM calls WHERE g < nullif(extract(dow FROM now()), 2)",
    "SELECT id FROM calls WHERE at > now() OR g = 1",
    "SELECT id FROM calls WHERE extract(hour FROM now()) < 12",
    "SELECT g FROM calls GROUP BY g HAVING max(at) > now() + interval '2 days'",
    "SELECT day, count(*) FROM calls GROUP BY day HAVING day >= current_date",
    "SELECT count(*) FILTER (WHERE at < now()), max(current_date - day) FROM calls",
    "SELECT CASE WHEN day < current_date THEN 'past' END AS tense, count(*) FROM calls GROUP BY 1",
    "SELECT id, age(local), localtime, current_timestamp(0) FROM calls",
    "SELECT current_date, now()",
    "SELECT id, rank() OVER (ORDER BY abs(day - current_date)) FROM calls",
    "SELECT a.id, b.g FROM calls a JOIN calls b ON a.g = b.g AND greatest(a.at, b.at) < now()",
    "SELECT a.id, b.g FROM calls a LEFT JOIN calls b ON a.id = b.g AND a.at < now()",
    "SELECT a.id, b.g FROM calls a FULL JOIN calls b ON a.id = b.g AND b.day > current_date",
    "SELECT id FROM calls a WHERE EXISTS (SELECT FROM calls WHERE day - a.g = current_date)",
    "SELECT d, count(id) FROM generate_series(current_date - 2, current_date, '1 day') d "
    "LEFT JOIN calls ON day = d GROUP BY d",
    "WITH t AS (SELECT g, max(day) AS day FROM calls GROUP BY g) "
    "SELECT g FROM t WHERE day > current_date + 2 UNION ALL SELECT -g FROM t",
]


def at_time(query, moment):
    """Returns the query with each clock function replaced by its value at that moment."""
    now = f"timestamptz '{moment}'"
    for spelling, value in {
        r"age\(": f"age({now}::date::timestamp, ",
        r"now\(\)": now,
        r"current_timestamp\(0\)": f"{now}::timestamptz(0)",
        "current_date": f"{now}::date",
        "localtimestamp": f"{now}::timestamp",
        "localtime": f"{now}::time",
    }.items():
        query = re.sub(rf"\b{spelling}", value, query)
    return query


def random_call(rng, key):
    at = START + timedelta(hours=rng.randrange(0, 144, 3), minutes=30)
    values = (rng.randrange(4), f"{at:%F %T}+00", f"{at:%F %T}", f"{at:%F}")
    return (key, *(None if rng.random() < 0.1 else value for value in values))


@pytest.fixture(scope="module")
def history(postgres):
    """Returns events that are hours apart, their times, and PostgreSQL's answers after each."""
    rng = random.Random(14)
    writer = EventWriter(CALLS)
    rows, records, moments, answers = {}, [], [], []
    oracle = postgres.create_database()
    oracle.execute(f"{CALLS.create_sql} ALTER DATABASE {oracle.name} SET timezone = '{ZONE}'")
    with oracle.connect() as connection:
        for _ in range(49):
            writer.lsn += rng.choice([0, 1, 3, 8]) * 3600 * 10**6 // 7
            key = rng.randrange(20)
            old = rows.pop(key, None)
            connection.execute("DELETE FROM calls WHERE id = %s", [key])
            if old and rng.random() < 0.4:
                event = writer.delete(old)[0]
            else:
                new = rows[key] = random_call(rng, key)
                connection.execute("INSERT INTO calls VALUES (%s, %s, %s, %s, %s)", new)
                (event,) = writer.update(old, new) if old else writer.insert(new)
            connection.commit()
            records.append(event)
            time_ms = json.loads(event.value)["source"]["ts_ms"]
            moments.append(datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=time_ms))
            answers.append([text_rows(connection, at_time(q, moments[-1])) for q in QUERIES])
    postgres.drop_database(oracle)
    return records, moments, answers


def text_rows(connection, query):
    result = connection.pgconn.exec_(f"SET timezone = '{ZONE}'; {query}".encode())
    assert not result.error_message
    cells = (
        [result.get_value(row, column) for column in range(result.nfields)]
        for row in range(result.ntuples)
    )
    return Counter(tuple(cell and cell.decode() for cell in row) for row in cells)


def run_all(replay, records, *arguments):
    definitions = definitions_sql([CALLS], {f"q{i}": query for i, query in enumerate(QUERIES)})
    options = ("--format", "json", "--timezone", ZONE, *arguments)
    return replay.run(definitions, {"calls": as_values(records)}, *options).stdout


@pytest.mark.parametrize("batch", [1, 7, 49])
def test_each_step_equals_postgresql_at_its_newest_event(history, replay, batch):
    records, _, answers = history
    changes = [[] for _ in QUERIES]
    for line in run_all(replay, records, "--changes", "--batch", batch).splitlines():
        for name, table in json.loads(line).items():
            changes[int(name[1:])] += table["rows"]

    for number, query in enumerate(QUERIES):
        rows = Counter()
        for step, answer in enumerate(answers[batch - 1 :: batch], 1):
            for when, weight, *row in changes[number]:
                rows[tuple(row)] += int(weight) if int(when) == step else 0
            assert rows == answer[number], f"step {step} of {query}"
        assert any(answer[number] for answer in answers), query


def test_now_can_be_fixed(history, replay):
    records, moments, answers = history
    early = [
        record._replace(value=record.value.replace(b'ms":17', b'ms":16')) for record in records
    ]
    results = json.loads(run_all(replay, early, "--now", moments[-1], "--batch", 5))
    for number, query in enumerate(QUERIES):
        assert Counter(map(tuple, results[f"q{number}"]["rows"])) == answers[-1][number], query


@pytest.mark.parametrize(
    "rest",
    [
        "WHERE at > now() - interval '1 hour'",
        "WHERE current_date = day",
        "WHERE local BETWEEN now() - interval '1 hour' AND now()",
        "GROUP BY g HAVING max(at) > now()",
        "JOIN (VALUES (1, 2), (2, 3)) AS v (k, days) ON g = k AND day + days > current_date",
    ],
)
def test_a_comparison_is_no_join_with_the_clock(freshet, tmp_path, rest):
    path = tmp_path / "definitions.sql"
    path.write_text(definitions_sql([CALLS], {"t": f"SELECT g FROM calls {rest}"}))
    plan = freshet.run("check", path, "--explain").stdout
    assert plan.count("Threshold") == plan.count("Scan freshet.clock") > 0


def test_rows_leave_with_no_event_and_across_a_kill(site):
    site.worker.configure(state={"checkpoint_interval": "500 ms"})
    stream = site.source(CALLS)
    site.table("coming", "SELECT id FROM calls WHERE at > now()")
    stream.insert((0, 0, "2100-01-01 00:00:00+00", None, None))

    def await_ids(run, *ids):
        expected = [(str(key),) for key in ids]
        run.wait_until(lambda: sorted(site.rows("coming") or []) == expected, f"only {ids}")

    first = site.worker.start()
    site.publish(first, stream, "coming")
    ends = [datetime.now(UTC) + timedelta(seconds=seconds) for seconds in (4, 8)]
    stream.insert(*((i, 0, f"{end:%F %T}+00", None, None) for i, end in enumerate(ends, 1)))
    site.send()
    await_ids(first, 0, 1, 2)
    await_ids(first, 0, 2)
    assert datetime.now(UTC) >= ends[0].replace(microsecond=0)
    first.kill()

    second = site.worker.start()
    await_ids(second, 0)
    second.kill()
    assert "building it again" not in first.stderr + second.stderr
    site.assert_correct()
