"""Collations: conflicts, what `check` says about the target's default, and what is published."""

import json
import socket

import pytest

from rig.events import Table
from rig.freshet import Worker
from rig.postgres import Database
from rig.process import HOST
from support.compare import assert_mentions
from support.tables import POSTS

UNDETERMINED = "could not determine which collation"

ORDERS_TEXT = {
    "SELECT id FROM posts WHERE title < 'm'": "<",
    "SELECT 'm' >= ANY (tags) FROM posts": ">=",
    "SELECT greatest(title, 'm') FROM posts": "GREATEST",
    "SELECT min(title) FROM posts": "min",
    "SELECT max(tags) FROM posts": "max",
    "SELECT min_by(id, title) FROM posts": "min_by",
    "SELECT array_agg(id ORDER BY rank, title) FROM posts": "array_agg",
    "SELECT string_agg(DISTINCT title, ',') FROM posts": "string_agg",
    "SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY title) FROM posts": "percentile_disc",
    "SELECT rank() OVER (ORDER BY title) FROM posts": "ORDER BY",
    "SELECT max(title) OVER (PARTITION BY rank) FROM posts": "max",
    "SELECT id FROM posts ORDER BY title LIMIT 3": "ORDER BY",
}
DOES_NOT = [
    "SELECT lag(title) OVER (PARTITION BY title ORDER BY author) FROM posts",
    "SELECT title FROM posts ORDER BY rank LIMIT 3",
    "SELECT any_value(title), max_by(title, id), string_agg(title, ',' ORDER BY author) FROM posts",
    "SELECT title, count(DISTINCT tags) FROM posts WHERE title IN ('a', 'b') GROUP BY 1 ORDER BY 1",
    'SELECT min(author), max(title COLLATE "C") FROM posts WHERE title < author AND rank < 2',
    "SELECT id FROM (SELECT id, title < 'm' AS unread FROM posts) p",
]


@pytest.fixture
def check(freshet, tmp_path):
    def run(conninfo, queries, *arguments, status=0):
        worker = Worker(freshet, tmp_path / f"worker{len(freshet.runs)}", "w", HOST, conninfo)
        worker.define_source(POSTS.table)
        for number, query in enumerate(queries):
            worker.define_table(f"t{number:02}", query)
        return freshet.run("check", "-c", worker.file, *arguments, status=status)

    return run


@pytest.fixture
def english(postgres):
    postgres.admin.execute(
        "CREATE DATABASE english TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'"
    )
    database = Database(postgres.port, "english")
    yield database
    postgres.drop_database(database)


def test_check_warns_where_the_target_orders_text_differently(check, english):
    run = check(english.conninfo, [*ORDERS_TEXT, *DOES_NOT], "--json")

    warnings = json.loads(run.stdout)["warnings"]
    assert [(w["table"], w["message"].partition(" orders ")[0]) for w in warnings] == [
        (f"t{number:02}", use) for number, use in enumerate(ORDERS_TEXT.values())
    ]
    assert_mentions(run.stderr, "warning", "t00", "en-US", "COLLATE")


def test_a_bytewise_target_gets_no_warning(check, database):
    run = check(database.conninfo, ORDERS_TEXT)
    assert not run.stderr
    assert "note:" not in run.stdout


def test_a_silent_target_gets_one_note(check):
    with socket.create_server((HOST, 0)) as silent:
        conninfo = f"host={HOST} port={silent.getsockname()[1]} connect_timeout=0"
        run = check(conninfo, ORDERS_TEXT)
        assert not run.stderr
        assert run.stdout.count("note:") == 1
        assert "note:" not in check(conninfo, DOES_NOT).stdout


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (
            'SELECT title COLLATE "C" < author COLLATE "POSIX" FROM posts',
            'mismatch between explicit collations "C" and "POSIX"',
        ),
        (
            """SELECT lower(title COLLATE "C") || 'a' COLLATE "default" FROM posts""",
            'mismatch between explicit collations "C" and "default"',
        ),
        ("SELECT author < names[1] FROM posts", UNDETERMINED),
        ("SELECT length(upper(author || names[1])) FROM posts", UNDETERMINED),
        ("SELECT length(min(author || names[1])) FROM posts", UNDETERMINED),
        ("SELECT count(*) FROM posts GROUP BY author || names[1]", UNDETERMINED),
        ("SELECT author || names[1] FROM posts", UNDETERMINED),
    ],
)
def test_collations_that_conflict_are_refused(check, query, message):
    assert_mentions(check("", [query], status=2).stderr, message, "^")


def test_the_plan_names_the_collators_version(check, database):
    version = database.value("SELECT collversion FROM pg_collation WHERE collname = 'sv-SE-x-icu'")
    run = check(database.conninfo, ["SELECT max(author) FROM posts"], "--explain")
    assert_mentions(run.stdout, f'COLLATE "sv-SE-x-icu" /* version {version}')


def test_arrays_and_collations_are_published(site):
    columns = {"id": "int", "g": 'text COLLATE "sv-x-icu"', "tags": "varchar(4)[]"}
    stream = site.source(Table("items", columns, ("id",)))
    site.table("copy", "SELECT *, ARRAY[[id, NULL], [1, cardinality(tags)]] AS grid FROM items")
    site.table(
        "groups", "SELECT tags, max(g), array_fill(count(*), '{1}', '{0}') FROM items GROUP BY 1"
    )
    run = site.worker.start()
    for change in (
        lambda: stream.insert((1, "ä", '{a,NULL,"b c"}'), (2, "z", "{}"), (3, "Z", None)),
        lambda: stream.update((1, "ä", '{a,NULL,"b c"}'), (1, "ä", "{}")),
        lambda: stream.update((3, "Z", None), (3, "Z", "{é}")),
        lambda: stream.delete((1, "ä", "{}")),
    ):
        change()
        site.publish(run, stream, "copy", "groups")
        site.assert_correct()
    assert site.target.value("SELECT collation for (max) FROM groups LIMIT 1") == '"sv-x-icu"'


def test_a_column_takes_its_collation_if_the_target_has_it(site):
    site.source(Table("items", {"id": "int", "g": "text"}, ("id",))).insert((1, "a"))
    assert not site.target.rows("SELECT 1 FROM pg_collation WHERE collname = 'fo_FO.UTF-8'")
    storage = "SELECT '{}'::regclass::oid"
    seen = []
    for name, factor in ("de-x-icu", 1), ("de-x-icu", 2), ("fo_FO.UTF-8", 2), ("fo_FO.UTF-8", 3):
        site.table("copy", f'SELECT id * {factor} AS n, g COLLATE "{name}" FROM items')
        site.catch_up()
        [row] = site.target.rows("SELECT n, collation for (g) FROM copy")
        seen.append((*row, site.target.value(storage.format(site.storage("copy")))))

    first, second = seen[0][2], seen[2][2]
    assert first != second
    assert seen == [
        ("1", '"de-x-icu"', first),
        ("2", '"de-x-icu"', first),
        ("2", '"default"', second),
        ("3", '"default"', second),
    ]


def test_a_changed_collation_discards_the_stored_keys(site):
    stream = site.source(Table("words", {"word": "text"}, ("word",)))
    site.table("copy", 'SELECT word COLLATE "C" FROM words')
    stream.insert(("a",), ("B",))
    site.catch_up()

    site.worker.define_source(Table("words", {"word": 'text COLLATE "und-x-icu"'}, ("word",)))
    stream.delete(("a",))
    site.catch_up()
    site.assert_correct()
