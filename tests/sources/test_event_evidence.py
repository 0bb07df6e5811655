"""Replays histories of snapshots, repeats and routed tables from each kind of database.

Either the rows must be right, or the replay must stop and name the cause.
"""

import json
import os
import random

import pytest

from support.change_log import (
    DATABASES,
    PLACEHOLDER,
    ChangeLog,
    as_kcat_lines,
    in_any_reading_order,
    spread,
)
from support.compare import assert_mentions, assert_same_rows

every_database = pytest.mark.parametrize("database", DATABASES)
both_kinds = pytest.mark.parametrize("keyed", [True, False], ids=["keyed", "keyless"])


class ReplayChecker:
    def __init__(self, replay):
        self._replay = replay

    def run(self, log, *flags, columns=None, query="SELECT * FROM t", status=0):
        columns = columns or f"id int {'PRIMARY KEY' if log.keyed else ''}, v int"
        definitions = f"CREATE SOURCE t ({columns}); CREATE DYNAMIC TABLE r AS {query}"
        inputs = {"t": as_kcat_lines(log.records)}
        return self._replay.run(definitions, inputs, "--format=json", *flags, status=status)

    def assert_rows(self, log, rows=None, *flags, **how):
        result = json.loads(self.run(log, *flags, **how).stdout)["r"]["rows"]
        assert_same_rows(result, log.all_rows if rows is None else rows)

    def assert_stops(self, log, *words, **how):
        run = self.run(log, status=1, **how)
        assert_mentions(run.stderr, *words, "--accept")
        assert run.stdout == ""


@pytest.fixture
def checker(replay):
    return ReplayChecker(replay)


def three_rows(database="postgresql", keyed=True):
    log = ChangeLog(database, keyed=keyed)
    log.rows["t"] = [(1, 10), (2, 20), (3, 30)]
    return log


@every_database
@both_kinds
def test_a_snapshot_or_truncate_is_of_one_routed_table(checker, database, keyed):
    log = ChangeLog(database, keyed=keyed)
    log.rows.update(jan=[(1, 1), (2, 2)], feb=[(3, 3), (4, 4)], mar=[(5, 5)])
    log.snapshot()
    log.insert((6, 6), "jan")
    log.snapshot({"feb": log.rows["feb"]}, signalled=True)
    log.truncate("jan")
    log.insert((7, 7), "jan")
    log.change("t", None, None, "mar", index=0)
    log.rows["mar"].clear()
    checker.assert_rows(log, [(3, 3), (4, 4), (7, 7)])


def test_equal_rows_of_two_keyless_shards_stay_apart(checker):
    log = ChangeLog("mysql", keyed=False)
    log.rows.update(east=[(1, 1), (1, 1)], west=[(1, 1), (2, 2)])
    log.snapshot()
    log.truncate("west")
    checker.assert_rows(log, [(1, 1), (1, 1)])


def test_shards_with_the_same_key(checker):
    log = ChangeLog("mysql")
    log.insert((1, 10), "east")
    log.insert((1, 20), "west")
    checker.assert_stops(log, "shop.east", "shop.west", "same primary key")
    log.delete((1, 10), "east")
    checker.assert_rows(log, [(1, 20)])


@pytest.mark.parametrize("parent_first", [True, False])
def test_a_partitioned_table_beside_its_partitions(checker, parent_first):
    partitions = {"t_low": [(1, 1), (2, 2)], "t_high": [(11, 1), (12, 2)]}
    parent = {"t": [row for rows in partitions.values() for row in rows]}
    logs = ChangeLog(), ChangeLog(keyed=False)
    for log in logs:
        log.snapshot(parent | partitions if parent_first else partitions | parent)
    logs[0].truncate("t_low")
    checker.assert_rows(logs[0], partitions["t_high"])
    checker.assert_stops(logs[1], "shop.t ", "partitioned table")


@every_database
@both_kinds
@pytest.mark.parametrize("sent", [1, 2])
def test_rows_of_an_abandoned_snapshot_are_gone(checker, database, keyed, sent):
    log = three_rows(database, keyed)
    log.snapshot(stop_after=sent)
    log.rows["t"] = [(2, 21), (3, 30), (4, 40)]
    log.snapshot()
    checker.assert_rows(log)


@every_database
@both_kinds
def test_a_second_snapshot(checker, database, keyed):
    log = three_rows(database, keyed)
    log.snapshot()
    log.update((1, 10), (1, 11))
    log.snapshot(signalled=True)
    log.rows["t"].append((4, 40))
    log.snapshot()
    log.incremental(log.all_rows)
    checker.assert_rows(log)

    log.snapshot({"t": log.all_rows[1:]})
    checker.assert_stops(log, "omits 1 of the rows", "filter")
    checker.assert_rows(log, None, "--accept")
    log.delete((1, 11))
    checker.assert_rows(log)


@both_kinds
def test_a_snapshot_of_one_row_marks_only_one_end(checker, keyed):
    log = ChangeLog(keyed=keyed)
    log.rows["t"] = [(1, 10)]
    log.snapshot()
    log.snapshot({"t": [(1, 10)], "other": [(2, 2)]}, stop_after=1)
    checker.assert_rows(log)


@both_kinds
def test_a_part_of_a_snapshot_is_no_table(checker, keyed):
    log = three_rows(keyed=keyed)
    log.snapshot(stop_after=2)
    checker.assert_stops(log, "snapshot", "last row has not come")
    checker.assert_rows(log, [(1, 10), (2, 20)], "--accept")
    log.insert((4, 40))
    checker.assert_stops(log, "broken off")
    log.snapshot()
    checker.assert_rows(log)


@every_database
@both_kinds
@pytest.mark.parametrize("is_first", [True, False], ids=["first", "second"])
def test_changes_that_a_blocking_snapshot_has_already(checker, database, keyed, is_first):
    log = three_rows(database, keyed)
    if not is_first:
        log.snapshot()
    earlier = log.take()
    log.insert((4, 40))
    log.delete((2, 20))
    log.update((1, 10), (1, 11))
    log.insert((5, 50))
    log.delete((5, 50))
    paused = log.take()
    log.snapshot(signalled=True)
    log.records = earlier + log.records + paused
    log.insert((6, 40) if keyed else (4, 40))
    checker.assert_rows(log)


@every_database
@both_kinds
def test_no_step_of_a_repeat_shows(checker, database, keyed):
    log = ChangeLog(database, keyed=keyed)
    log.insert((1, 1))
    log.insert((2, 1))
    log.update((1, 1), (1, 2))
    log.delete((2, 1))
    log.delete((1, 2))
    log.insert((1, 3))
    log.update((1, 3), (1, 4))
    once = len(log.records)
    log.records *= 2
    changes = checker.run(log, "--changes", "--batch=1", "--format=csv").stdout.splitlines()
    assert int(changes[-1].split(",")[0]) == once
    checker.assert_rows(log)


@pytest.mark.parametrize("database", ["sqlserver", "oracle"])
def test_a_repeat_within_one_transaction(checker, database):
    log = ChangeLog(database)
    log.insert((1, 1))
    log.change("c", None, (2, 1), index=1)
    log.change("u", None, (1, 2), index=2)
    log.change("d", (2, 1), None, index=3)
    log.records += log.records[:2]
    checker.assert_rows(log, [(1, 2)])


@pytest.mark.parametrize("sent", [1, 2], ids=["once", "repeated"])
def test_sql_server_may_send_an_updates_deletes_before_its_inserts(checker, sent):
    log = three_rows("sqlserver")
    log.snapshot()
    log.tick()
    for _ in range(sent):
        for index, row in enumerate(log.all_rows):
            log.change("d", row, None, index=index)
        for index, (key, v) in enumerate(log.all_rows):
            log.change("c", None, (key + 1, v), index=index)
    checker.assert_rows(log, [(2, 10), (3, 20), (4, 30)])


def test_a_repeat_of_a_change_that_mysql_timed_after_the_next(checker):
    log = ChangeLog("mysql")
    log.insert((1, 1))
    log.time_ms += 5000
    log.update((1, 1), (1, 2))
    log.time_ms -= 3000  # it waited for the lock
    log.update((1, 2), (1, 3))
    log.records.append(log.records[1])
    checker.assert_rows(log)


@both_kinds
def test_mysql_spells_a_truncated_table_as_the_statement_did(checker, keyed):
    log = three_rows("mysql", keyed)
    log.snapshot()
    log.change("t", None, None, "T")
    log.insert((4, 40))
    checker.assert_rows(log, [(4, 40)])


@both_kinds
@pytest.mark.parametrize("database", ["postgresql", "oracle"])
@pytest.mark.parametrize("step", ["snapshot", "truncate"])
def test_a_connector_that_goes_on_with_another_database(checker, database, keyed, step):
    log = three_rows(database, keyed)
    log.snapshot()
    before = log.take()
    getattr(log, step)()

    def of(name, record):
        value = json.loads(record.value)
        value["source"] |= {"db": name, "schema": "public"}
        return record._replace(value=json.dumps(value).encode())

    log.records = [of("blue", r) for r in before] + [of("green", r) for r in log.records]
    checker.assert_stops(log, "blue.public.t", "green.public.t", "replaced")


@pytest.mark.parametrize("deleter", "abc")
def test_one_delete_does_not_end_a_clash_of_three_tables(checker, deleter):
    log = ChangeLog("mysql")
    for table in "abc":
        log.insert((1, 1), table)
    log.delete((1, 1), deleter)
    checker.assert_stops(log, "same primary key")


def test_a_repeat_at_one_position_in_a_file_of_values(replay):
    def count(*values):
        definitions = "CREATE SOURCE t (v int); CREATE DYNAMIC TABLE r AS SELECT count(*) FROM t"
        lines = (json.dumps({"op": "c", "after": {"v": 1}, **value}) + "\n" for value in values)
        return replay.run(
            definitions, {"t": "".join(lines).encode()}, "--format=csv"
        ).stdout.split()

    source = {"connector": "postgresql", "ts_ms": 1_900_000_000_000, "txId": 7, "lsn": 1000}
    made = [{"source": source, "ts_ns": 19 * 10**17 + late} for late in (1, 901, 3600 * 10**9)]
    assert count(*made) == ["count", "2"]

    source = {"connector": "oracle", "ts_ms": 1_900_000_000_000, "scn": "5", "commit_scn": "9"}
    redone = [{"source": {**source, "rs_id": address}} for address in ("0x01", "0x02")]
    assert count(*redone, *redone) == ["count", "2"]


@every_database
@both_kinds
def test_lower_positions_after_a_failover_are_no_repeat(checker, database, keyed):
    log = ChangeLog(database, keyed=keyed)
    log.position = 900_000
    log.insert((1, 1))
    log.insert((2, 1))
    log.delete((2, 1))
    log.position = 1000
    log.update((1, 1), (1, 2))
    log.insert((2, 1))
    checker.assert_rows(log)


def test_an_old_repeat_after_its_delete_markers_are_removed(checker):
    log = ChangeLog()
    for i in range(3000):
        log.insert((i, i))
        log.delete((i, i))
    log.records += log.records[:1] + log.records[3:4]
    checker.assert_rows(log, [], "--batch=50")


@pytest.mark.parametrize("evidence", ["header", "none"])
def test_mysql_numbers_each_compressed_statement_from_zero(checker, evidence):
    log = ChangeLog("mysql", keyed=False)
    log.run = 1 if evidence == "header" else None
    rows = [(1, 1), (2, 2), (1, 1), (3, 3)]
    for row, index in zip(rows, [0, 1, 0, 1], strict=True):
        log.change("c", None, row, index=index)
    if evidence == "none":
        checker.assert_stops(log, "compressed binary log", "provide.transaction.metadata")
        return
    log.run = 2
    for row, index in zip(rows, [0, 1, 0, 1], strict=True):
        log.change("c", None, row, index=index)
    checker.assert_rows(log, rows)


def test_equal_rows_on_two_partitions_without_a_header(checker):
    log = ChangeLog(keyed=False)
    log.insert((1, 1))
    single = log.take()
    log.insert((2, 2))
    copied = log.take()
    log.records = [r._replace(partition=p) for p in (0, 1) for r in single] + copied * 2
    checker.assert_rows(log, [(1, 1), (2, 2), (2, 2)])
    log.records += [r._replace(partition=1) for r in copied * 2]
    checker.assert_stops(log, "COPY", "provide.transaction.metadata")


@pytest.mark.parametrize("run", [None, 1])
def test_a_producers_retry_is_no_equal_row(checker, run):
    def made_at(record, nanoseconds):
        value = json.loads(record.value) | {"ts_ns": 1_900_000_000_000_000_000 + nanoseconds}
        return record._replace(value=json.dumps(value).encode())

    log = ChangeLog(keyed=False)
    log.run = run
    log.insert((1, 1))
    log.insert((2, 2))
    one, two = log.take()
    single, copied = made_at(one, 123), [made_at(two, 2345 + 777 * n) for n in range(3)]
    log.records = [single, single, *copied[:2], single, *copied]
    checker.assert_rows(log, [(1, 1), *[(2, 2)] * 3])

    # A coarse clock gives equal rows of one COPY the same time.
    log.records = [made_at(one, 5000)] * 2
    checker.assert_rows(log, [(1, 1)] * 2)


MEMOS = "desk text, state text, body text"


def memos(database, *rows):
    log = ChangeLog(database, ("desk", "state", "body"), keyed=False)
    for row in rows:
        log.insert(row)
    return log


@pytest.mark.parametrize(
    ("database", "before", "after", "body"),
    [
        ("sqlserver", None, "long", "long"),
        ("sqlserver", None, "changed ntext", "changed ntext"),
        ("sqlserver", PLACEHOLDER, "long", "long"),
        ("sqlserver", PLACEHOLDER, PLACEHOLDER, "long"),
        ("oracle", PLACEHOLDER, PLACEHOLDER, "long"),
        ("oracle", PLACEHOLDER, "changed", "changed"),
    ],
)
def test_an_old_row_that_lacks_a_large_value(checker, database, before, after, body):
    log = memos(database, ("a", "open", "long"), ("b", "open", "long"), ("c", "open", "long"))
    log.change("u", ("a", "open", before), ("a", "done", after))
    log.change("d", ("b", "open", before), None)
    log.insert(("d", "open", "late"))
    log.change("d", ("d", "open", before), None)
    checker.assert_rows(log, [("a", "done", body), ("c", "open", "long")], columns=MEMOS)


def test_a_null_that_was_one_and_a_null_that_may_not_be(checker):
    log = memos("sqlserver", ("a", "open", None), ("b", "open", None), ("b", "open", "long"))
    log.update(("a", "open", None), ("a", "done", "long"))
    checker.assert_rows(log, columns=MEMOS)
    log.change("u", ("b", "open", None), ("b", "done", "long"))
    checker.assert_stops(log, "offset 4", "lacks a large value", columns=MEMOS)


@pytest.mark.parametrize("kind", ["json", "jsonb"])
def test_an_old_row_that_is_spelt_in_another_way(checker, kind):
    log = memos("mysql", ("a", "open", '{"k": 1.0, "b": [1, 2]}'), ("a", "open", '{"k": 2}'))
    log.change("u", ("a", "open", '{"b":[1,2],"k":1}'), ("a", "done", "{}"))
    columns, query = f"desk text, state text, body {kind}", "SELECT state, body::jsonb FROM t"
    checker.assert_rows(log, [("done", "{}"), ("open", '{"k": 2}')], columns=columns, query=query)


def test_an_old_row_that_matches_nothing(checker):
    log = memos("postgresql", ("a", "open", "long"))
    log.change("u", ("a", None, None), ("a", "done", "long"))
    checker.assert_stops(log, '"before"', "matches no row", columns=MEMOS)


@both_kinds
@pytest.mark.parametrize(
    ("declared", "sent"),
    [
        ("int DEFAULT 42", 42),
        ("int DEFAULT -1", -1),
        ("varchar(9) DEFAULT 'new'::character varying", "new"),
        ("boolean DEFAULT false", False),
        ("timestamptz DEFAULT now()", "1970-01-01T00:00:00.000000Z"),
    ],
)
def test_a_default_that_may_stand_for_null(checker, keyed, declared, sent):
    key = "PRIMARY KEY" if keyed else ""
    how = {"columns": f"id int {key}, v {declared}", "query": "SELECT count(v) FROM t"}
    log = ChangeLog(keyed=keyed)
    log.insert((1, sent))
    checker.assert_stops(log, 'column "v"', "replace.null.with.default=false", **how)
    checker.assert_rows(log, [(1,)], **how | {"query": "SELECT count(*) FROM t WHERE id > 0"})
    checker.assert_rows(log, [(1,)], **how | {"columns": f"{how['columns']} NOT NULL"})
    log.delete((1, sent))
    checker.assert_rows(log, [(0,)], **how)


@pytest.mark.parametrize(
    ("proof_run", "keeps_nulls", "is_cleared"), [(1, True, 1), (2, True, 0), (1, False, 0)]
)
def test_only_its_own_run_clears_a_snapshots_defaults(checker, proof_run, keeps_nulls, is_cleared):
    how = {"columns": "id int PRIMARY KEY, v int DEFAULT 20"}
    log = three_rows()
    log.run = 1
    log.snapshot()
    checker.assert_stops(log, 'column "v"', "next streamed change", **how)
    log.run, log.keeps_nulls = proof_run, keeps_nulls
    log.insert((4, 40))
    if is_cleared:
        checker.assert_rows(log, **how)
        return
    checker.assert_stops(log, 'column "v"', **how)
    log.run, log.keeps_nulls = 3, True
    log.snapshot()
    log.insert((5, 20))
    checker.assert_rows(log, **how)


def test_a_large_array_that_an_update_sends_as_null(checker):
    how = {"columns": "id int PRIMARY KEY, n int, a float8[]", "query": "SELECT id, a[1] FROM t"}
    log = ChangeLog(columns=("id", "n", "a"))
    log.insert((1, 0, [0.5]))
    log.change("u", None, (1, 1, None))
    log.insert((2, 0, [n / 7 for n in range(400)]))
    checker.assert_rows(log, [(1, None), (2, 0)], **how)
    for n in (1, 2):
        log.change("u", None, (2, n, None))
        checker.assert_stops(log, 'column "a"', "REPLICA IDENTITY FULL", **how)
    log.change("u", None, (2, 3, [1.5]))
    checker.assert_rows(log, [(1, None), (2, 1.5)], **how)


class History:
    """Random changes to routed tables, mixed with a connector's restarts, repeats and snapshots."""

    def __init__(self, rng):
        self.rng = rng
        self.log = ChangeLog(rng.choice(DATABASES), keyed=rng.random() < 0.5)
        self.log.run = rng.choice([1, None])
        self.tables = ["t"] if rng.random() < 0.5 else ["east", "west", "north"]
        self.partitions = rng.choice([1, 3])
        self.sent = []
        self._streamed = []
        self._next_id = 0

    def change(self, count):
        log, rng = self.log, self.rng
        for _ in range(count):
            table = rng.choice(self.tables)
            rows, chance = log.rows[table], rng.random()
            self._next_id += 1
            if chance < 0.5 or not rows:
                log.insert((self._next_id if log.keyed else rng.randrange(4), chance > 0.2), table)
            elif chance < 0.8:
                old = rng.choice(rows)
                log.update(old, (old[0], not old[1]), table)
            # A keyless table on several partitions gets no TRUNCATE, since a file cannot be read
            # again.
            elif chance < 0.97 or not (log.keyed or self.partitions == 1):
                log.delete(rng.choice(rows), table)
            else:
                log.truncate(table)

    def send(self):
        records = spread(self.log.take(), self.partitions, self.rng)
        self.sent += records
        return records

    def stream(self, count):
        self.change(count)
        self._streamed = self.send()

    def repeat(self):
        self.log.restart()
        start = self.rng.randrange(len(self._streamed))
        self.sent += spread(self.log.resent(self._streamed[start:]), self.partitions, self.rng)

    def change_without_events(self, count):
        self.change(count)
        self.log.take()

    def snapshot(self, **how):
        self.log.restart()
        self.log.snapshot(**how)
        self.send()


@pytest.mark.parametrize("seed", range(6))
def test_random_histories_are_right_or_stop(freshet, tmp_path, seed):
    """Only a history in which changes were never sent, or a snapshot was filtered, may stop."""
    rng = random.Random(seed)
    for number in range(int(os.environ.get("FRESHET_HISTORIES", "20"))):
        history = History(rng)
        log, may_stop = history.log, False
        for table in history.tables:
            log.rows[table] += [(-1 - len(log.all_rows) - i, True) for i in range(3)]
        history.change_without_events(rng.randrange(10))
        if rng.random() < 0.4 and len(log.rows[history.tables[0]]) > 2:
            history.snapshot(stop_after=2)
            history.change_without_events(5)
            log.rows[history.tables[0]].append((-100, True))
        history.snapshot()
        for _ in range(rng.randrange(4)):
            history.stream(rng.randint(1, 20))
            kind = rng.choice(["repeat", "repeat", "snapshot", "gap", "filter"])
            may_stop |= kind in ("gap", "filter")
            may_stop |= kind == "snapshot" and not log.keyed and history.partitions > 1
            if kind == "repeat":
                history.repeat()
            elif kind == "filter":
                history.snapshot(tables={t: r[::2] for t, r in log.rows.items()}, signalled=True)
            else:
                history.change_without_events(3 * (kind == "gap"))
                history.snapshot()
            if not all(log.rows[table] for table in history.tables) and kind == "gap":
                break  # a snapshot says nothing of a table that has no rows
        else:
            check_history(freshet, tmp_path / str(number), history, may_stop)


def check_history(freshet, stem, history, may_stop):
    log = history.log
    events, definitions = stem.with_suffix(".jsonl"), stem.with_suffix(".sql")
    events.write_bytes(as_kcat_lines(in_any_reading_order(history.sent, history.rng)))
    definitions.write_text(
        f"CREATE SOURCE t (id int {'PRIMARY KEY' if log.keyed else ''}, v boolean);"
        "CREATE DYNAMIC TABLE r AS SELECT id, v::int FROM t"
    )
    run = freshet.start("replay", definitions, f"--input=t={events}", "--format=json")
    if run.process.wait() == 1 and may_stop:
        assert_mentions(run.stderr, "snapshot")
        return
    rows = json.loads(run.expect_exit(0).stdout)["r"]["rows"]
    assert_same_rows(rows, [(key, int(v)) for key, v in log.all_rows], str(events))
