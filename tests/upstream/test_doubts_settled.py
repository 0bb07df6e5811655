"""With an upstream database, a worker settles by asking what the events leave in doubt."""

import random

import pytest

from rig.connect import WITHOUT_SCHEMAS
from rig.events import Table
from support.background import repeating
from support.compare import assert_mentions
from support.watched import ORDERS, VISITS, Watched

LARGE = "ARRAY(SELECT random() FROM generate_series(1, 2000))"
LONG_TEXT = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 300))"


@pytest.fixture
def watched(live):
    return Watched(live)


def test_nulls_sent_as_defaults_and_large_values_sent_as_null(watched):
    site, upstream = watched.site, watched.upstream
    tasks = Table("tasks", {"id": "int", "state": "text DEFAULT 'new'", "n": "int"}, ("id",))
    states = "CASE n % 3 WHEN 0 THEN 'new' WHEN 1 THEN 'done' END"
    watched.source(tasks, f"SELECT n, {states}, 0 FROM generate_series(1, 3000) n")
    curves = Table("curves", {"id": "int", "points": "float8[]", "n": "int"}, ("id",))
    watched.source(curves, f"SELECT n, {LARGE}, 0 FROM generate_series(1, 3) n")
    notes = Table("notes", {"n": "int", "state": "text DEFAULT 'new'"})
    watched.source(notes, f"SELECT n % 10, {states} FROM generate_series(1, 30) n")
    odd = Table(
        "odd", {"id": "int", "opens": "timetz", "n": "numeric", "span": "interval"}, ("id",)
    )
    watched.source(odd, "VALUES (1, '23:00+02', 'NaN', '1 mon 2 days')")
    watched.table("odd_copy", "SELECT * FROM odd")
    watched.table("by_state", "SELECT state, count(*), sum(n) FROM tasks GROUP BY state")
    watched.table("task_sum", "SELECT sum(n) FROM tasks")
    watched.table("lengths", "SELECT id, cardinality(points), n FROM curves")
    watched.table("note_states", "SELECT state, count(*) FROM notes GROUP BY state")
    watched.capture()
    run = site.serve()
    watched.await_equal(run)

    # Both deletes are sent as that of a row with the default, and such rows exist too.
    upstream.execute("DELETE FROM notes WHERE state IS NULL AND n < 2")
    watched.await_equal(run)

    rng = random.Random(1)

    def change_tasks(connection):
        state = rng.choice(("'new'", "NULL", "'done'", "state"))
        key = rng.choice((1, rng.randrange(3000)))
        connection.execute(f"UPDATE tasks SET state = {state}, n = n + 1 WHERE id = {key}")

    def change_notes(connection):
        state = rng.choice(("'new'", "NULL", "'done'"))
        some_row = f"ctid = (SELECT min(ctid) FROM notes WHERE n = {rng.randrange(50)})"
        connection.execute(
            f"INSERT INTO notes VALUES ({rng.randrange(50)}, {state});"
            + rng.choice(("DELETE FROM notes", f"UPDATE notes SET state = {state}"))
            + f" WHERE {some_row}; SELECT pg_sleep(0.1)"
        )

    def await_refreshes(table, count):
        def refreshes():
            return watched.worker.api.get(f"tables/{table}")["counters"]["refreshes"]

        goal = refreshes() + count
        run.wait_until(lambda: refreshes() >= goal, f"refreshes of {table} under steady writes")

    upstream.execute(
        "UPDATE curves SET n = 1 WHERE id = 1; UPDATE curves SET points = NULL WHERE id = 2"
    )
    upstream.execute(
        "INSERT INTO odd VALUES (2, '01:00-05', 1, '-3 days'), (3, '01:00Z', 2, '30 h')"
    )
    with repeating(upstream, change_tasks, change_notes, pause_s=0.002):
        await_refreshes("by_state", 8)
        await_refreshes("note_states", 2)
        assert site.select("SELECT count(*) FROM tasks WHERE state IS NULL OR n >= 0") == [
            ("3000",)
        ]
        watched.allow_login(False)
        await_refreshes("task_sum", 3)
        watched.allow_login(True)
    watched.await_equal(run)
    counters = watched.describe("tasks")["counters"]
    assert counters["corrected_rows"] > 1000

    run.kill()
    run = watched.worker.serve()
    watched.await_equal(run)


def test_altered_values_without_a_key_block_the_tables_that_read_them(watched):
    site, upstream = watched.site, watched.upstream
    shifts = Table("shifts", {"n": "int", "opens": "timetz", "span": "interval", "pay": "numeric"})
    watched.source(shifts, "VALUES (1, '08:00Z', '30 hours', 1), (2, '09:00Z', '1 hour', 'NaN')")
    watched.table("openings", "SELECT opens FROM shifts")
    watched.table("spans", "SELECT span FROM shifts")
    watched.table("shift_sum", "SELECT sum(n) FROM shifts")
    watched.table("pay", "SELECT sum(pay) FROM shifts")
    watched.capture()
    run = watched.worker.serve()

    def await_blocked(table, column):
        reason = site.await_table(run, table, "blocked")
        assert_mentions(reason, f'"{column}"', "connector changes", "primary key")

    await_blocked("pay", "pay")
    watched.live.await_equal(run, "openings", watched.queries["openings"])
    watched.live.await_equal(run, "spans", watched.queries["spans"])
    assert site.rows("pay") == []

    upstream.execute("INSERT INTO shifts VALUES (3, '23:00+02', '1 mon', 3)")
    await_blocked("openings", "opens")
    await_blocked("spans", "span")
    upstream.execute("INSERT INTO shifts (n) VALUES (4)")
    watched.live.await_equal(run, "shift_sum", watched.queries["shift_sum"])

    # The doubts outlast a restart and a change of columns, with no database to ask.
    watched.allow_login(False)
    run.stop()
    watched.worker.define_source(
        Table("shifts", {k: shifts.columns[k] for k in reversed(shifts.columns)})
    )
    run = watched.worker.serve()
    await_blocked("spans", "span")
    watched.allow_login(True)

    upstream.execute("DELETE FROM shifts WHERE n > 2; UPDATE shifts SET pay = 2 WHERE n = 2")
    watched.await_equal(run)

    upstream.execute("INSERT INTO shifts VALUES (5, '10:00Z', '2 days', 5)")
    await_blocked("spans", "span")
    watched.worker.command("source", "accept", "shifts")
    upstream.execute("INSERT INTO shifts VALUES (6, '10:00Z', '3 days', 6)")
    watched.queries["spans"] = "SELECT make_interval(secs => extract(epoch FROM span)) FROM shifts"
    watched.await_equal(run)


def test_expired_events_and_a_snapshot_that_omits_rows(watched):
    site, upstream, live = watched.site, watched.upstream, watched.live
    pages = Table("pages", {"id": "int", "body": "text", "n": "int"}, ("id",))
    watched.source(pages, f"SELECT n, {LONG_TEXT}, 0 FROM generate_series(1, 20) n")
    watched.source(Table("lines", {"n": "int"}), "SELECT generate_series(1, 5000)")
    watched.table("line_count", "SELECT count(*) FROM lines")
    watched.add_orders_and_visits(200)
    watched.table("page_sums", "SELECT id, md5(body), n FROM pages")
    watched.capture()
    for table in ("pages", "lines"):
        site.kafka.trim(live.topic(table))

    def change(connection):
        connection.execute("UPDATE pages SET n = n + 1 WHERE id < 3")
        connection.execute("DELETE FROM lines WHERE n = (SELECT min(n) FROM lines)")

    with repeating(upstream, change, pause_s=0.02):
        run = watched.worker.serve()
        run.wait_until(lambda: len(site.rows("page_sums")) == 20, "the first rows")
        run.wait_until(lambda: site.rows("line_count"), "a repair under deletes that match no row")
    watched.await_equal(run)
    run.stop()

    live.write("orders", "DELETE FROM orders WHERE id <= 5", 10)
    live.write("visits", "UPDATE visits SET v = 0 WHERE v = 1", 10)
    for table in ("orders", "visits"):
        site.kafka.trim(live.topic(table))
    assert_mentions(site.catch_up().stderr, "no longer has", "5 deleted")
    run = watched.worker.serve()
    watched.await_equal(run)

    live.close()
    upstream.execute("DELETE FROM orders WHERE id > 190; DELETE FROM visits WHERE v = 2")
    settings = {**WITHOUT_SCHEMAS, "topic.prefix": site.name, "publication.name": site.name}
    settings["publication.autocreate.mode"] = "disabled"  # so that the catalog shows no change
    live.enter_context(live.connect.capturing(upstream, f"{site.name}_new", settings))
    watched.await_equal(run)
    assert_mentions(watched.describe("orders")["last_repair"]["cause"], "a snapshot omits 10")


def test_a_source_that_is_not_its_table_is_never_repaired(watched):
    """One topic has the rows of two tables, and others have masked values."""
    site, upstream = watched.site, watched.upstream
    watched.add_orders_and_visits(10)
    upstream.execute(
        "CREATE TABLE orders_2 (LIKE orders INCLUDING ALL);INSERT INTO orders_2 VALUES (99, 'x', 1)"
    )
    watched.worker.define_source(ORDERS, topic=f"{site.name}.routed")
    watched.worker.define_source(VISITS, reconcile="off")
    watched.queries["orders_copy"] = "TABLE orders UNION ALL TABLE orders_2"
    masked = {"cards": "asterisks", "mails": "digests", "names": "shortened", "pins": "asterisks"}
    for name in masked:
        table = Table(name, {"id": "int", "secret": "text"}, () if name == "pins" else ("id",))
        watched.source(table, "VALUES (1, 'the real one'), (2, 'another real one')")
        watched.worker.define_table(f"{name}_copy", f"SELECT secret FROM {name}")
    watched.configure(reconcile_every="100 ms")
    watched.capture(
        column_mask_with_4_chars="public.(cards|pins).secret",
        column_mask_hash_v2_MD5_with_salt_pepper="public.mails.secret",
        column_truncate_to_3_chars="public.names.secret",
        transforms="route",
        transforms_route_type="org.apache.kafka.connect.transforms.RegexRouter",
        transforms_route_regex=r"(.*)\.public\.orders.*",
        transforms_route_replacement="$1.routed",
    )
    run = watched.worker.serve()
    run.wait_until(lambda: watched.describe("orders")["upstream_error"], "the refusal")
    assert_mentions(watched.describe("orders")["upstream_error"], "orders_2")
    assert not watched.describe("visits")["watched"]
    for name, sign in masked.items():
        assert_mentions(site.await_source(run, name, "doubtful"), sign, 'reconcile = "off"')
        watched.worker.command("source", "accept", name)
        run.wait_until(lambda name=name: site.rows(f"{name}_copy"), "the masked rows")
        assert "real" not in str(site.rows(f"{name}_copy")) + run.stderr
    watched.await_equal(run)


def test_events_with_an_enum_label_that_is_gone(watched):
    """The label was renamed before the source was declared, so only old events have it."""
    upstream = watched.upstream
    upstream.execute("CREATE TYPE mood AS ENUM ('bad', 'good')")
    people = Table("people", {"id": "int", "mood": "mood"}, ("id",))
    watched.source(people, "VALUES (1, 'bad'), (2, 'good')")
    watched.table("low", "SELECT * FROM people WHERE mood < 'good'")
    watched.capture()
    upstream.execute("ALTER TYPE mood RENAME VALUE 'bad' TO 'sad'")
    (watched.worker.definitions / "mood.sql").write_text("CREATE TYPE mood AS ENUM ('sad', 'good')")
    run = watched.site.serve()
    watched.await_equal(run)
    assert watched.site.rows("low") == [("1", "sad")]
