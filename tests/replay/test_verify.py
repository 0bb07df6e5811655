"""Tests that `freshet verify` finds the tables that are wrong, and only those."""

import json
import random

import pytest

from rig.kafka import Record
from support.cases import CASE_FILES, read_cases
from support.compare import assert_mentions
from support.load import QUERIES, Load
from support.stream import RandomChanges
from support.tables import ITEMS, SAMPLES, TOTALS

ROWS = [(1, "a", 10), (2, "a", 20), (3, "b", 30), (4, "c", 0)]


@pytest.fixture
def verify(site, freshet):
    """Returns a function that runs the command, and gives each table's and source's outcome."""

    def run(*arguments, status=0):
        done = freshet.run("verify", "-c", site.worker.file, "--json", *arguments, status=status)
        report = json.loads(done.stdout)
        return {outcome["name"]: outcome for outcome in report["tables"] + report["sources"]}

    return run


@pytest.fixture
def items(site):
    stream = site.source(ITEMS)
    stream.insert(*ROWS)
    return stream


def verdicts(outcomes):
    return {name: outcome["verdict"] for name, outcome in outcomes.items()}


def differences(outcome):
    return outcome["missing"]["rows"], outcome["extra"]["rows"]


def test_right_tables_pass_under_load(site, verify):
    site.worker.configure(state={"checkpoint_interval": "1 second"})
    load = Load(site)
    site.table("on_top", "SELECT t.g, t.n, o.n AS everything FROM totals t, overall o")
    site.table("in_full", "SELECT g, n FROM totals", refresh_mode="full")
    site.table("seldom", TOTALS, freshness="1 hour")
    names = [*QUERIES, "on_top", "in_full", "seldom"]
    with load:
        run = site.worker.start()
        for name in names:
            site.await_table(run, name, "running")
        for _ in range(3):
            load.await_progress(run)
            assert verdicts(verify()) == dict.fromkeys(names, "equal")
    run.stop()
    assert "building it again" not in run.stderr
    assert not list(site.worker.state.glob("snapshot-*"))


@pytest.mark.parametrize("mode", ["incremental", "full"])
def test_rows_changed_by_hand_are_caught_and_repaired(site, items, verify, mode):
    changes = {
        "altered": ("UPDATE {} SET total = 31 WHERE g = 'b'", ["(b,1,30,30)"], ["(b,1,31,30)"]),
        "added": ("INSERT INTO {} VALUES ('x', 'a', 2, 30, 10)", [], ["(a,2,30,10)"]),
        "deleted": ("DELETE FROM {} WHERE g = 'c'", ["(c,1,0,0)"], []),
        "untouched": ("SELECT FROM {}", [], []),
    }
    for name in changes:
        site.table(name, TOTALS, refresh_mode=mode)
    run = site.worker.start()
    site.publish(run, items, *changes)
    for name, (statement, *_) in changes.items():
        site.target.execute(statement.format(site.storage(name)))

    found = verify(status=1)
    assert verdicts(found) == dict.fromkeys(changes, "different") | {"untouched": "equal"}
    for name, (_, missing, extra) in changes.items():
        assert differences(found[name]) == (missing, extra)
    assert verdicts(verify("untouched")) == {"untouched": "equal"}

    repairs = {name: outcome["repair"] for name, outcome in verify("--repair").items()}
    assert repairs == dict.fromkeys(changes, "done") | {"untouched": None}
    site.assert_correct()
    run.stop()


def test_a_repair_without_a_worker_happens_at_its_next_start(site, items, freshet):
    items.insert(*((n, "many\x1b", n) for n in range(100, 150)))
    site.table("copied", "SELECT * FROM items")
    site.catch_up()
    site.target.execute(f"UPDATE {site.storage('copied')} SET v = -v WHERE id >= 100")

    report = freshet.run("verify", "-c", site.worker.file, "--repair", status=1).stdout

    assert_mentions(
        report,
        "table copied: different, 54 rows; 50 missing, 50 extra",
        "columns  id, g, v",
        "missing  (100,many\\x1b,100)",
        "extra    (100,many\\x1b,-100)",
        "... and 30 more",
        "no worker is running",
    )
    site.catch_up()
    assert freshet.run("verify", "-c", site.worker.file).stdout == "table copied: equal, 54 rows\n"


def test_a_full_table_over_a_damaged_copy_is_repaired(site, items, verify):
    site.table("totals", TOTALS, refresh_mode="full")
    run = site.worker.start()
    site.publish(run, items, "totals")
    copy = site.target.value(
        "SELECT storage_name FROM freshet.publications WHERE schema_name = 'freshet_data'"
    )
    site.target.execute(f"UPDATE freshet_data.{copy} SET v = 31 WHERE id = 3")
    items.insert((5, "d", 1))
    site.publish(run, items, "totals")

    found = verify("--repair")["totals"]

    assert (differences(found), found["repair"]) == ((["(b,1,30,30)"], ["(b,1,31,31)"]), "done")
    site.assert_correct()
    run.stop()


def test_a_trimmed_topic_needs_the_checkpoint(site, items, verify):
    site.table("totals", TOTALS)
    site.catch_up()
    site.kafka.trim(items.topic)
    items.delete(ROWS[0])
    run = site.worker.start()
    site.publish(run, items, "totals")
    assert verdicts(verify()) == {"totals": "equal"}
    run.stop()

    site.worker.delete_state()
    found = verify(status=1)["totals"]
    assert found["verdict"] == "unverified"
    assert_mentions(found["reason"], items.topic, "incomplete")


def test_a_table_behind_the_checkpoint_of_a_trimmed_topic_is_awaited(site, items, verify, freshet):
    site.worker.configure(state={"checkpoint_interval": "1 second"})
    site.table("totals", TOTALS)
    site.table("held", "SELECT id, 100 / (v + 1) AS share FROM items")
    site.catch_up()
    site.kafka.trim(items.topic)
    items.insert((5, "d", -1))
    site.catch_up(status=1)
    run = site.worker.start()
    site.await_table(run, "held", "failed")

    found = verify("--timeout", "1 second", status=1)
    assert verdicts(found) == {"totals": "equal", "held": "unverified"}
    assert_mentions(found["held"]["reason"], "before the checkpoint", "--timeout")

    waiting = freshet.start("verify", "-c", site.worker.file, "held")
    waiting.wait_until(lambda: "waiting for a refresh" in waiting.stderr, "it waited")
    items.update((5, "d", -1), (5, "d", 1))
    site.send()
    assert waiting.expect_exit(0).stdout == "table held: equal, 5 rows\n"
    run.stop()


def test_what_is_not_published_is_not_verified(site, items, verify, freshet):
    site.table("totals", TOTALS)
    assert_mentions(verify(status=1)["totals"]["reason"], "not been built")
    site.catch_up()
    site.table("totals", TOTALS + " HAVING count(*) > 1")
    assert_mentions(verify(status=1)["totals"]["reason"], "another definition")
    mistyped = freshet.run("verify", "-c", site.worker.file, "total", status=2)
    assert_mentions(mistyped.stderr, '"totals"')


def test_an_answer_that_postgresql_cannot_confirm_is_no_difference(site, items, verify):
    site.target.execute("CREATE TABLE rates AS SELECT 2 AS rate")
    site.table("skipping", "SELECT id, 100 / v AS share FROM items", on_error="skip")
    site.table("volatile", "SELECT id, random() FROM items")
    site.table("outside", "SELECT id, v * rate AS v FROM items, rates", external=["rates"])
    site.catch_up()
    site.target.execute("UPDATE rates SET rate = 3")

    found = verify(status=1)
    assert set(verdicts(found).values()) == {"inconclusive"}
    assert_mentions(found["skipping"]["reason"], "division by zero", 'on_error = "skip"')
    assert_mentions(found["volatile"]["reason"], "volatile")
    assert_mentions(found["outside"]["reason"], "external")

    for name in found:
        site.target.execute(f"UPDATE {site.storage(name)} SET id = 9 WHERE id = 1")
    assert set(verdicts(verify(*found, status=1)).values()) == {"different"}


def test_ties_that_postgresql_cannot_be_told_to_break_are_named(site, items, verify):
    items.insert(*((n, "z", n * 7 % 31) for n in range(10, 60)))
    site.table("peers", "SELECT id, array_agg(id) OVER (ORDER BY g) FROM items")
    site.catch_up()
    found = verify(status=1)["peers"]
    assert found["verdict"] == "inconclusive"
    assert_mentions(found["reason"], "tied rows", "peers")


def test_the_clock_the_time_zone_and_ids_are_the_tables(site, items, verify):
    site.table(
        "timed",
        "SELECT id, now(), current_date, localtimestamp(3), age(date '2020-02-03' + v) FROM items",
        timezone="Pacific/Kiritimati",
    )
    site.table("encoded", "SELECT id, hg_id_encoding_int4(g, 'ids') FROM items")
    site.catch_up()
    assert verdicts(verify()) == {"timed": "equal", "encoded": "equal"}


def test_no_query_raises_a_false_alarm(site, freshet):
    rng = random.Random(1)
    for sample in SAMPLES:
        changes = RandomChanges(site.source(sample.table), sample, rng)
        changes.begin_with_snapshot(15)
        changes.apply(120)
    cases = {case.name: case for case_file in CASE_FILES for case in read_cases(case_file)}
    for name, case in cases.items():
        site.table(name, case.query)
    site.catch_up()

    run = freshet.start("verify", "-c", site.worker.file, "--json")
    run.process.wait(120)  # its status is 1 if PostgreSQL adds some floats in another order
    found = {outcome["name"]: outcome for outcome in json.loads(run.stdout)["tables"]}

    assert "different" not in verdicts(found).values()
    assert len(found) == len(cases)
    exact = {case.query: found[name] for name, case in cases.items() if not case.is_inexact}
    assert not {query: outcome for query, outcome in exact.items() if outcome["verdict"] != "equal"}


def test_against_finds_lasting_differences_only(site, items, verify, freshet):
    site.table("totals", TOTALS)
    site.catch_up()
    items.copy_to(site.oracle)
    against = ["--against", site.oracle.conninfo + " password=hunter2"]
    assert verdicts(verify(*against)) == {"totals": "equal", "items": "equal"}

    site.oracle.execute(
        "INSERT INTO items VALUES (5, 'missed', 5), (6, 'late', 6);"
        "UPDATE items SET v = 11 WHERE id = 1; DELETE FROM items WHERE id = 2"
    )
    run = freshet.start("verify", "-c", site.worker.file, "--json", "--settle", "3 s", *against)
    run.wait_until(lambda: "looking again" in run.stderr, "the first look")
    items.insert((6, "late", 6))
    site.send()

    (found,) = json.loads(run.expect_exit(1).stdout)["sources"]
    assert differences(found) == (["(1,a,11)", "(5,missed,5)"], ["(1,a,10)", "(2,a,20)"])
    malformed = freshet.run("verify", "-c", site.worker.file, "--against", "hunter2'", status=2)
    assert "hunter2" not in run.stdout + run.stderr + malformed.stdout + malformed.stderr


def leave_behind_the_checkpoint(site, run, stream, table):
    """Stops the worker with a checkpoint that has read further than the table has published."""
    site.worker.sql(f"ALTER DYNAMIC TABLE {table} SUSPEND")
    stream.insert((50, "z", 1))
    site.wait("totals")
    run.stop()


def test_a_topic_with_skipped_events_is_read_again(site, verify):
    stream = site.source(ITEMS, errors_tolerance="all")
    site.table("totals", TOTALS)
    site.table("copy", "SELECT * FROM items")
    stream.insert(*ROWS)
    stream.records.append(Record(None, b"{"))
    leave_behind_the_checkpoint(site, site.serve(), stream, "copy")
    assert verdicts(verify()) == {"totals": "equal", "copy": "equal"}


def test_a_bootstrapped_source_is_not_judged_by_its_topic_alone(site, items, verify):
    site.table("totals", TOTALS)
    site.table("copy", "SELECT * FROM items")
    run = site.serve()
    items.copy_to(site.oracle)
    site.oracle.execute("INSERT INTO items VALUES (9, 'only upstream', 1)")
    site.worker.command("source", "bootstrap", "items", "--from", site.oracle.conninfo)
    site.wait()
    leave_behind_the_checkpoint(site, run, items, "copy")

    assert verdicts(verify("totals")) == {"totals": "equal"}
    found = verify("copy", status=1)["copy"]
    assert found["verdict"] == "unverified"
    assert_mentions(found["reason"], "items", "repaired")
