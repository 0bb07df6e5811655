"""Tests that the target prepares a full-mode query first, so one that cannot run is refused."""

import json
import signal

import pytest

from rig.api import ApiError
from rig.events import Table
from support.compare import assert_mentions
from support.tables import ITEMS

GOOD = "SELECT id, length(g) AS n FROM items"
MISTYPED = "SELECT id, length('é') + lenght(g) AS n FROM public.items"
POSTGRESQL_SAYS = ("function lenght(text) does not exist", 'Did you mean "length"?')
SHOUT = "CREATE FUNCTION shout(text) RETURNS text RETURN upper($1)"


def create(query, name="sizes"):
    return f"CREATE OR REPLACE DYNAMIC TABLE {name} WITH (freshness = '100 ms') AS {query}"


@pytest.fixture
def items(site):
    stream = site.source(ITEMS)
    stream.insert((1, "a", 5))
    return stream


def assert_still_fresh(site, run, items):
    items.insert((len(items.rows) + 1, "abc", 5))
    site.publish(run, items, "sizes", "total")
    assert site.rows("total") == [(str(sum(len(g) for _, g, _ in items.rows)),)]


def test_statements_and_routes_refuse_and_the_old_query_goes_on(site, items):
    run, api = site.serve(), site.worker.api
    api.sql(create(GOOD))
    api.sql(create("SELECT sum(n) FROM sizes", "total"))
    api.settings = {"wait_for_refresh": "off"}
    alter = f"ALTER DYNAMIC TABLE sizes SET (query = $${MISTYPED}$$)"

    for route, sql in (
        ("sql", create(MISTYPED)),
        ("sql", create(MISTYPED, "other")),
        ("sql", f"EXPLAIN {create(MISTYPED)}"),
        ("sql", alter),
        ("check", create(MISTYPED)),
    ):
        with pytest.raises(ApiError) as caught:
            api.post(route, sql=sql)
        error = caught.value.error
        assert_mentions(f"{error['message']} {error['hint']}", *POSTGRESQL_SAYS)
        assert (error["sqlstate"], error["position"]) == (
            "42883",
            sql.encode().index(b"lenght") + 1,
        )

    config = {"name": "sizes", "connector.class": "DynamicTable", "query": MISTYPED}
    verdict = api.request("PUT", "/connector-plugins/DynamicTable/config/validate", config).json
    [faulty] = [check["value"] for check in verdict["configs"] if check["value"]["errors"]]
    assert faulty["name"] == "query"
    assert_mentions(faulty["errors"][0], *POSTGRESQL_SAYS)
    reply = api.request("PUT", "/connectors/sizes/config", config)
    assert reply.status == 400
    assert_mentions(reply.json["message"], POSTGRESQL_SAYS[0])
    assert_still_fresh(site, run, items)

    api.sql(create("SELECT n, random() FROM sizes", "reader"))
    api.sql("DROP DYNAMIC TABLE total")
    assert_mentions(site.refusal(create("SELECT id FROM items")), 'column "n" does not exist')
    run.stop()


def test_a_reload_and_a_start_refuse_a_changed_file(site, items):
    site.table("sizes", GOOD)
    site.table("total", "SELECT sum(n) FROM sizes")
    run = site.serve()

    site.table("sizes", MISTYPED)
    run.send_signal(signal.SIGHUP)
    run.wait_until(lambda: "keeping the running definitions" in run.stderr, "the refusal")
    assert_mentions(run.stderr, *POSTGRESQL_SAYS)
    assert_still_fresh(site, run, items)
    run.stop()

    for refusal in site.worker.command("check", status=2), site.catch_up(status=2):
        assert_mentions(refusal.stderr, *POSTGRESQL_SAYS, "sizes.conf:3:", "^")
    definition = "SELECT definition FROM freshet.dynamic_tables WHERE table_name = 'sizes'"
    assert site.target.value(definition) == GOOD

    site.table("sizes", f"{GOOD} WHERE random() < v")
    site.catch_up()
    site.worker.define_source(Table("items", {"id": "int", "g": "text"}, ("id",)))
    assert_mentions(site.catch_up(status=2).stderr, 'column "v" does not exist')


def test_a_reload_waits_for_the_target(site, items, postgres):
    site.table("sizes", GOOD)
    run = site.serve()
    postgres.admin.execute(f"ALTER DATABASE {site.target.name} ALLOW_CONNECTIONS false")
    site.table("sizes", "SELECT id, length(g) + 1 AS n FROM items WHERE random() < 2")
    run.send_signal(signal.SIGHUP)
    run.wait_until(lambda: "cannot check the new definitions" in run.stderr, "it met the outage")

    postgres.admin.execute(f"ALTER DATABASE {site.target.name} ALLOW_CONNECTIONS true")
    run.wait_until(lambda: site.rows("sizes") == [("1", "2")], "the new query")
    assert len(items.rows) == 1
    run.stop()


def test_a_dropped_function_holds_only_its_own_tables(site, items):
    site.target.execute(SHOUT)
    site.table("sizes", GOOD)
    site.worker.define_table("filed", "SELECT shout(g) FROM items")
    run = site.serve()
    site.worker.sql(create("SELECT shout(g) FROM items", "stored"))
    run.stop()
    site.target.execute("DROP FUNCTION shout")

    items.insert((2, "b", 5))
    run = site.worker.serve()
    site.publish(run, items, "sizes")
    for name in "filed", "stored":
        assert_mentions(site.await_table(run, name, "failed"), "shout")
    site.worker.sql(create("SELECT id, random() FROM items", "another"))
    run.send_signal(signal.SIGHUP)
    run.wait_until(lambda: "reloaded the definitions" in run.stderr, "the reload")

    site.target.execute(SHOUT)
    site.publish(run, items, "filed", "stored")
    run.stop()


@pytest.mark.usefixtures("items")
def test_preparing_runs_nothing_and_leaves_nothing(site):
    site.target.execute(
        "CREATE SEQUENCE calls; CREATE FUNCTION counted() RETURNS bigint IMMUTABLE"
        " LANGUAGE plpgsql AS 'BEGIN RETURN nextval(''calls''); END'"
    )
    site.worker.define_table("first", "SELECT id, g, counted(), 1 / 0 AS n FROM items GROUP BY id")
    site.worker.define_table(
        "second",
        "SELECT min_by(id, counted), hg_id_encoding_int4(min(g), 'ids'), (SELECT count(*) FROM ids)"
        " FROM first",
        external=["ids"],
    )
    objects = "SELECT (SELECT count(*) FROM pg_class), (SELECT count(*) FROM pg_namespace)"
    before = site.target.rows(objects)

    run = site.worker.command("check")

    assert_mentions(run.stdout, "no errors")
    assert site.target.rows(objects) == before
    assert site.target.value("SELECT is_called FROM calls") == "f"
    site.worker.define_table("third", "SELECT countde FROM first")
    assert_mentions(site.worker.command("check", status=2).stderr, "third.conf", "first.counted")


@pytest.fixture
def check_alone(freshet, tmp_path):
    def run(query, *arguments, options="", status=0):
        path = tmp_path / "alone.sql"
        path.write_text(f"{ITEMS.create_sql}\nCREATE DYNAMIC TABLE t {options} AS {query};")
        return freshet.run("check", path, *arguments, status=status)

    return run


def test_without_a_server_check_says_what_it_could_not_check(check_alone):
    run = check_alone("SELECT shout(g) FROM items")
    assert "no errors" not in run.stdout
    assert_mentions(run.stdout, "1 could not be checked")
    assert_mentions(run.stderr, '"t"', "could not be checked")
    report = json.loads(check_alone("SELECT shout(g) FROM items", "--json").stdout)
    assert [warning["table"] for warning in report["warnings"]] == ["t"]


def test_without_a_server_a_plain_misspelling_is_an_error(check_alone, database):
    for typed, meant in ("lenght", "length"), ("coalese", "coalesce"), ("summ", "sum"):
        refusal = check_alone(f"SELECT random(), {typed}(v) FROM items", status=2)
        assert_mentions(refusal.stderr, typed, f'Did you mean "{meant}"?', "alone.sql:2:")
    check_alone("SELECT app.lenght(g) FROM items")
    check_alone("SELECT lenght(g) FROM items", options="WITH (refresh_mode = 'full')")

    every_function = database.value(
        "SELECT string_agg(DISTINCT proname || '()', ', ') FROM pg_proc WHERE proname ~ '^[a-z]'"
        " AND proname !~ '^(pg|binary_upgrade|brin|gin|gist|spg)_|_?(recv|send|cmp)$'"
        " AND proname NOT IN (SELECT word FROM pg_get_keywords() WHERE catcode IN ('C', 'R'))"
    )
    check_alone(f"SELECT random(), ARRAY[{every_function}] FROM items")
