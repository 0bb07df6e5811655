"""Tests collations that a definition names: conflicts between them, and what is published."""

import pytest

from rig.events import Table
from rig.freshet import Worker
from rig.process import HOST
from support.compare import assert_mentions
from support.tables import POSTS

UNDETERMINED = "could not determine which collation"


@pytest.fixture
def check(freshet, tmp_path):
    def run(conninfo, queries, *arguments, status=0):
        worker = Worker(freshet, tmp_path / f"worker{len(freshet.runs)}", "w", HOST, conninfo)
        worker.define_source(POSTS.table)
        for number, query in enumerate(queries):
            worker.define_table(f"t{number:02}", query)
        return freshet.run("check", "-c", worker.file, *arguments, status=status)

    return run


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


def test_a_changed_collation_keeps_the_mirror(site):
    stream = site.source(Table("words", {"word": "text"}, ("word",)))
    site.table("copy", 'SELECT word COLLATE "C" FROM words')
    site.worker.define_table("least", "SELECT min(word) FROM words")
    stream.insert(("a",), ("b",), ("C",))
    site.catch_up()
    site.kafka.trim(stream.topic)

    site.worker.define_source(Table("words", {"word": 'text COLLATE "und-x-icu"'}, ("word",)))
    stream.delete(("a",))
    site.catch_up()
    site.assert_correct()
    assert site.rows("least") == [("b",)]
