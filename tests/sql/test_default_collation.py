"""Tests the collation of text that names none.

It is the `collation` setting, or else the target's default, or else byte order.
"""

import json
import random
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.events import Table
from rig.freshet import Worker
from rig.postgres import text_rows
from rig.process import HOST
from support.cases import ORACLE_DEFINITIONS, definitions_sql, with_tie_breaks
from support.compare import assert_mentions, assert_same_rows, difference
from support.site import Site
from support.stream import RandomChanges, Stream, as_values
from support.tables import NAMES, sample

LOCALES = {
    "C": "LOCALE 'C'",
    "en_US.utf8": "LOCALE 'en_US.UTF-8'",
    "tr_TR.utf8": "LOCALE 'tr_TR.utf8'",
    "en-US-x-icu": "LOCALE_PROVIDER icu ICU_LOCALE 'en-US'",
    "numbers": "LOCALE_PROVIDER icu ICU_LOCALE 'de-u-kn-true-co-phonebk'",
    "only case": "LC_COLLATE 'C' LC_CTYPE 'en_US.utf8'",
}
TITLES = [*NAMES, "10 mg", "10mg", "9 mg", "_x", "istanbul", "Éa", "ab", "Ab"]
WARES = sample(
    "wares",
    ("id",),
    id=("int", range(1, 200)),
    shelf=("int", range(4)),
    title=("text", TITLES),
    code=("char(3)", ["a  ", "B  ", "a b", "é  ", "Z  "]),
    maker=('text COLLATE "sv-x-icu"', NAMES),
    tags=("varchar(8)[]", ["{}", "{a}", "{B}", "{a,Z}", "{a,b}", "{NULL}", "{é,C}"]),
    doc=(
        "jsonb",
        [json.dumps({key: name, "l": [name, "b"]}) for key in "aB" for name in TITLES[:8]],
    ),
)

IN_BOTH_MODES = [
    "SELECT id FROM wares WHERE title BETWEEN 'a' AND 'c' OR code::text BETWEEN 'y'::text AND 'zz'",
    "SELECT id, title < 'b' AS a, code >= 'b' AS b, tags > '{a,c}' AS c, 'a' < 'B' AS d,"
    " 'b' < ANY (tags) AS e, greatest(title, 'b'), code IN ('a', 'B') AS f FROM wares",
    "SELECT id, upper(title), lower(title), initcap(title), title ILIKE 'é%' AS a,"
    r" title ~* '^(i|ä)' AS b, substring(title FROM '\w+'), upper('é') AS c FROM wares",
    "SELECT shelf, min(title), max(code), min(tags) AS a, min_by(id, title), any_value(title),"
    " string_agg(title, ',' ORDER BY title DESC), array_agg(DISTINCT title),"
    " mode() WITHIN GROUP (ORDER BY title), count(DISTINCT title),"
    " percentile_disc(0.5) WITHIN GROUP (ORDER BY title) FROM wares GROUP BY shelf",
    "SELECT id, rank() OVER (ORDER BY title), dense_rank() OVER (ORDER BY tags DESC),"
    " max(title) OVER (PARTITION BY shelf) FROM wares",
    "SELECT * FROM wares ORDER BY 3, id LIMIT 9",
    "SELECT DISTINCT ON (shelf) shelf, title FROM wares ORDER BY shelf, title DESC",
    "SELECT a.id, count(b.id) FROM wares a LEFT JOIN wares b ON b.title < a.title"
    " AND b.title >= a.code GROUP BY a.id",
    "SELECT id FROM wares WHERE title > (SELECT min(title) FROM wares WHERE id % 9 = 0)",
    "SELECT id, title >= ALL (SELECT title FROM wares WHERE title < 'b') AS a FROM wares",
    "SELECT doc ->> 'a' AS a, min(doc -> 'l' ->> 0), max((doc -> 'l' -> 0)::text),"
    " min(CASE WHEN shelf > 1 THEN 'a' ELSE 'B' END) AS b, min(chr(90 + id % 9)) AS c"
    " FROM wares GROUP BY doc ->> 'a'",
    "SELECT min(key), max(p.value), min(e) AS e FROM wares, jsonb_each_text(doc) p,"
    " jsonb_array_elements_text(doc -> 'l') e",
    "SELECT id, maker < title AS a, maker = title AS b, maker < 'ö' AS c, maker || title AS d,"
    " title COLLATE \"C\" < 'b' AS e, CASE WHEN doc ->> 'a' < 'b' THEN maker END AS f FROM wares",
    "SELECT title FROM wares UNION SELECT 'B' UNION SELECT x FROM (VALUES ('a'), ('C')) v (x)"
    " ORDER BY title LIMIT 7",
    "SELECT shelf, max(maker COLLATE \"default\") FROM wares GROUP BY 1 UNION SELECT '7', 'x'",
]
ONLY_INCREMENTAL = [
    "SELECT id FROM wares ORDER BY shelf /*+ , id */ LIMIT 5",
    "SELECT shelf, string_agg(title, ',' /*+ ORDER BY title */) FROM wares GROUP BY shelf",
    'SELECT id, rank() OVER (ORDER BY doc), doc < \'{"a": "b", "l": []}\' AS a FROM wares',
]
QUERIES = {f"t{n}": query for n, query in enumerate(IN_BOTH_MODES + ONLY_INCREMENTAL)}
WORDS = Table("words", {"word": "text"}, ("word",))
LEAST = "SELECT min(word) FROM words"


@pytest.fixture
def database_in(postgres):
    created = []

    def create(locale):
        created.append(postgres.create_database(options=f"TEMPLATE template0 {LOCALES[locale]}"))
        return created[-1]

    yield create
    for database in created:
        postgres.drop_database(database)


@pytest.fixture
def site_in(database_in, freshet, tmp_path, kafka):
    """Returns a function that makes a site, given the locales of its target and its oracle."""

    def create(target, oracle=None):
        site = Site(freshet, tmp_path, kafka, database_in(target), database_in(oracle or target))
        site.oracle.execute(ORACLE_DEFINITIONS)
        return site

    return create


def fill(stream):
    changes = RandomChanges(stream, WARES, random.Random(1))
    changes.begin_with_snapshot(60)
    changes.apply(60)
    return stream


def three_words():
    stream = Stream(WORDS)
    stream.insert(("a",), ("B",), ("c",))
    return stream


@pytest.mark.parametrize("locale", LOCALES)
def test_replay_follows_the_target(locale, database_in, replay):
    target, stream = database_in(locale), fill(Stream(WARES.table))
    target.execute(ORACLE_DEFINITIONS)
    stream.copy_to(target)
    inputs = {"wares": as_values(stream.records)}

    results = replay.results(
        [WARES.table],
        QUERIES,
        inputs,
        *("--target", target.conninfo, "--batch", 7),
        options=", refresh_mode = 'incremental'",
    )

    with target.connect() as connection:
        wrong = {
            query: difference(results[name]["rows"], text_rows(connection, with_tie_breaks(query)))
            for name, query in QUERIES.items()
        }
    assert not {query: found for query, found in wrong.items() if found}


@pytest.mark.parametrize(
    ("target", "setting"), [("en_US.utf8", None), ("C", "en_US.utf8"), ("en-US-x-icu", "C")]
)
def test_tables_queries_and_verify_agree_with_postgresql(target, setting, site_in):
    site = site_in(target, setting)
    if setting:
        site.worker.configure(collation=setting)
    fill(site.source(WARES.table))
    for name, query in QUERIES.items():
        site.table(name, query, refresh_mode="incremental")
    for number, query in enumerate(IN_BOTH_MODES):
        site.table(f"full{number}", query, refresh_mode="full")
    site.table("titles", "SELECT id, title FROM wares")
    run = site.serve()
    site.assert_correct()

    site.oracle.execute("CREATE VIEW titles AS SELECT id, title FROM wares")
    for query in (
        "SELECT id, title FROM wares WHERE title < 'b' ORDER BY title, id",
        "SELECT title, shelf FROM wares ORDER BY 1, 2",
        "SELECT min(title), max(doc ->> 'a') FROM wares WHERE random() < 2",
        "TABLE titles ORDER BY title, id",
        "SELECT 'a' < 'B', upper('é')",
    ):
        assert site.select(query) == site.oracle.rows(query), query
    run.stop()

    # PostgreSQL orders jsonb only by its own default.
    report = site.worker.command("verify", "--json", status=1 if setting else 0).stdout
    unequal = [table for table in json.loads(report)["tables"] if table["verdict"] != "equal"]
    assert [(table["verdict"], "jsonb" in table["reason"]) for table in unequal] == (
        [("inconclusive", True)] if setting else []
    )


def test_another_default_builds_only_the_tables_that_order_text(site_in):
    site = site_in("en_US.utf8")
    site.worker.configure(collation="C.utf8")
    stream = site.source(WORDS)
    stream.insert(("a",), ("B",), ("c",))
    site.table("least", LEAST)
    site.table("in_full", LEAST, refresh_mode="full")
    site.table("grouped", "SELECT word, count(*) FROM words JOIN words w USING (word) GROUP BY 1")
    builds = "SELECT table_name, build_id FROM freshet.publications WHERE schema_name = 'public'"
    site.catch_up()
    assert site.rows("least") == site.rows("in_full") == [("B",)]
    before = site.target.rows(builds)
    site.kafka.trim(stream.topic)

    site.worker.configure(collation="default")
    assert_mentions(site.worker.command("verify", "least", status=1).stdout, "another definition")
    stream.delete(("c",))
    site.catch_up()

    site.assert_correct()
    assert [name for name, _ in set(before) & set(site.target.rows(builds))] == ["grouped"]


def test_a_worker_waits_for_the_targets_collation(site_in, postgres):
    site = site_in("en_US.utf8")
    site.source(WORDS).insert(("a",), ("B",))
    site.table("least", LEAST)
    site.send()
    api = site.worker.api
    postgres.admin.execute(f"ALTER DATABASE {site.target.name} ALLOW_CONNECTIONS false")
    run = site.worker.start()
    run.wait_until(lambda: "retrying" in run.stderr, "it met the outage")
    assert api.request("GET", "/health/live").json["status"] == "starting"

    with ThreadPoolExecutor() as pool:
        early_query = pool.submit(site.select, "SELECT max(word) FROM words")
        postgres.admin.execute(f"ALTER DATABASE {site.target.name} ALLOW_CONNECTIONS true")
        assert early_query.result() == [("B",)]
    run.wait_until(lambda: site.rows("least"), "the first refresh")
    assert site.rows("least") == [("a",)]
    run.stop()


def test_replay_takes_the_flag_then_the_setting_then_the_target(replay, database_in, tmp_path):
    content = as_values(three_words().records)
    worker_file = tmp_path / "worker.conf"
    english = f'target = {{ conninfo = "{database_in("en_US.utf8").conninfo}"; }};'

    def least(settings, *arguments, query=LEAST):
        worker_file.write_text(settings)
        [[word]] = replay.rows(WORDS, query, content, "-c", worker_file, *arguments)
        return word

    assert least("") == "B"
    assert least("", "--collation", "en_US.UTF-8") == "a"
    assert least(english) == "a"
    assert least(english + 'collation = "C";') == "B"
    assert least(english + 'collation = "C";', "--collation", "en-x-icu") == "a"
    assert least(english, "--collation", "C", query=f"{LEAST} WHERE random() < 2") == "B"


def test_replay_never_falls_back_to_bytes(replay, database):
    inputs = {"words": as_values(three_words().records)}
    definitions = definitions_sql([WORDS], {"least": LEAST, "n": "SELECT count(*) FROM words"})
    gone = ["--target", f"{database.conninfo} dbname=gone"]

    refusal = replay.run(definitions, inputs, *gone, status=1)

    assert_mentions(refusal.stderr, '"least"', '"gone" does not exist', "--collation")
    replay.run(definitions, inputs, *gone, "--table", "n")
    replay.run(definitions, inputs, *gone, "--collation", "C")


@pytest.fixture
def worker_on(freshet, tmp_path):
    def create(conninfo, **queries):
        worker = Worker(freshet, tmp_path / f"worker{len(freshet.runs)}", "w", HOST, conninfo)
        worker.define_source(WORDS)
        for name, query in queries.items():
            worker.define_table(name, query)
        return worker

    return create


def test_check_shows_the_collation_or_says_that_it_is_unknown(worker_on, database_in):
    queries = {"least": LEAST, "folded": "SELECT 'a' < 'B'", "copy": "TABLE words"}
    run = worker_on(database_in("en_US.utf8").conninfo, **queries).command("check", "--explain")
    assert run.stdout.count('order of text: COLLATE "en_US.utf8" /* version 2.') == 1
    assert "note:" not in run.stdout
    assert not run.stderr

    with socket.create_server((HOST, 0)) as silent:
        conninfo = f"host={HOST} port={silent.getsockname()[1]} connect_timeout=0"
        report = json.loads(worker_on(conninfo, **queries).command("check", "--json").stdout)
        assert {warning["table"] for warning in report["warnings"]} == {"least", "folded"}
        assert_mentions(worker_on(conninfo, t=LEAST).command("check").stdout, "did not answer")
        assert "note:" not in worker_on(conninfo, t="TABLE words").command("check").stdout


def test_a_locale_that_the_machine_lacks_stops_only_what_needs_it(worker_on):
    named = 'SELECT min(word COLLATE "fo_FO") FROM words'
    refusal = worker_on("", t=named).command("check", status=2)
    assert_mentions(refusal.stderr, "lacks the locale fo_FO.utf8", "localedef -i fo_FO", "t.conf")

    worker = worker_on("", t="SELECT word, count(*) FROM words GROUP BY 1")
    worker.configure(collation="fo_FO.UTF-8")
    worker.command("check")
    worker.define_table("least", LEAST)
    assert_mentions(worker.command("check", status=2).stderr, "locales-all", "least.conf")
    worker.configure(collation="english")
    assert_mentions(worker.command("check", status=2).stderr, "worker.conf", "does not exist")


def test_a_target_whose_library_sorts_differently_is_refused(site_in, freshet, tmp_path):
    """LOCPATH makes the worker's en_US locale sort in byte order, unlike the target's."""
    site = site_in("en_US.utf8")
    (tmp_path / "en_US.utf8").symlink_to("/usr/lib/locale/C.utf8")
    site.source(WORDS).insert(("a",), ("B",))
    site.send()
    # glibc leaks its copy of LOCPATH.
    env = {"LOCPATH": str(tmp_path), "ASAN_OPTIONS": "detect_leaks=0"}
    command = ("run", "-c", site.worker.file, "--until-caught-up")

    site.table("least", LEAST)
    refusal = freshet.start(*command, env=env).expect_exit(2)
    assert_mentions(refusal.stderr, "orders text differently", "refresh_mode = full")

    site.table("least", LEAST, refresh_mode="full")
    freshet.start(*command, env=env).expect_exit(0)
    assert_same_rows(site.rows("least"), [("a",)])


def test_full_mode_is_refused_an_order_that_the_target_cannot_give(worker_on, database):
    worker = worker_on(database.conninfo)
    worker.define_table("t", "SELECT to_jsonb(word) < '\"b\"' FROM words", refresh_mode="full")
    worker.configure(collation="C.utf8")
    worker.command("check")
    worker.configure(collation="en_US")
    assert_mentions(worker.command("check", status=2).stderr, "orders jsonb", "refresh_mode")

    worker.configure(collation="default")
    worker.define_source(Table("words", {"word": 'text COLLATE "fo_FO"'}))
    worker.define_table("t", LEAST, refresh_mode="full")
    assert_mentions(worker.command("check", status=2).stderr, 'target lacks collation "fo_FO"')
