"""Tests that `replay --expect` reads CSV as spreadsheets save it, or names what is unclear."""

import gzip

import pytest

from rig.events import Table
from support.cases import definitions_sql
from support.compare import assert_mentions
from support.stream import Stream, as_values

WARES = Table(
    "wares",
    {"id": "int", "ware_name": "text", "price": "numeric(10,3)", "due": "date"},
    ("id",),
)
ROWS = [
    (1, 'Café, 5" wide', "1234.500", "2024-03-18"),
    (2, None, "-0.250", "2024-01-02"),
    (1200, "desk", None, None),
]
CLEAN = """id,ware_name,price,due
1,"Café, 5"" wide",1234.500,2024-03-18
2,,-0.250,2024-01-02
1200,desk,,
"""
GERMAN = """Id;Ware Name;Price;Due
1;Café, 5" wide;1.234,5;18.03.2024
2;;\u22120,25;02.01.2024
1.200;desk;;
"""
SAME = {
    "clean": CLEAN,
    "cr": CLEAN.replace("\n", "\r"),
    "names in capitals": CLEAN.replace("id,ware_name", "ID,WareName"),
    "spaces in the header": CLEAN.replace("id,ware_name,", "id ,ware_name ,"),
    "spaces after commas": CLEAN.replace(",", ", ").replace(",  5", ", 5"),
    "semicolons, decimal commas and the day first": GERMAN,
    "tabs": GERMAN.replace(";", "\t").replace("1.234", "1\u00a0234"),
    "thousands": CLEAN.replace("1234.500", '"1,234.50"').replace("1200", '"1,200"'),
    "month first": CLEAN.replace("2024-03-18", "3/18/2024").replace("2024-01-02", "1/2/2024"),
    "integers with a point": CLEAN.replace("1200", "1200.0"),
    "words for null": CLEAN.replace("desk,,", "desk,NULL,\\N"),
    "empty rows": CLEAN.replace("\n2", "\n\n,,,\n \n2") + ",,,\n,,,\n",
    "a title": f'sep=,\n5" wares by id,,,\n\n{CLEAN}',
    "an empty column": CLEAN.replace("\n", ",\n"),
    "a code fence": f"```csv\n{CLEAN}```\n",
    "all quoted": '"id","ware_name","price","due"\n"1","Café, 5"" wide","1234.5","2024-03-18"\n'
    '"2","","-.25","2024-01-02"\n"1200","desk","",""\n',
}
UNCLEAR = {
    "white space": CLEAN.replace("desk", "desk "),
    "letter case": CLEAN.replace("desk", "Desk"),
    "accented letters": CLEAN.replace("é", "e\u0301"),
    "NULL and empty text": CLEAN.replace("2,,", '2,"",'),
    "like a total": CLEAN + "1203,Total,1234.25,\n",
}
REFUSED = [
    (CLEAN.replace("ware_name", "wares_name"), [":1:", 'lacks column "ware_name"', "wares_name"]),
    (CLEAN.replace("due", "due,notes"), [":1:", '"notes"']),
    (CLEAN.replace("due", "due,ID"), [":1:", '"ID"', "twice"]),
    (CLEAN.replace("desk", "desk, oak") + "x", [":4:", '"price"', "oak"]),
    (CLEAN.replace("desk,,", "desk,,,7"), [":4:", "no name"]),
    (CLEAN.replace("\n", "\r") + "(3 rows)", [":5:", "1 of the header's 4"]),
    (CLEAN.replace('""', '\\"'), [":2:", "quote twice"]),
    (CLEAN.replace("1234.500", "$1234.5"), [":2:", "$1234.5", "no unit"]),
    (CLEAN.replace("1200", "1200.5"), [":4:", "integer"]),
    (CLEAN.replace("2024-03-18", "45369"), [":2:", "serial number"]),
    (GERMAN.replace("02.01.2024", "01.13.2024"), [":3:", "another order"]),
    (GERMAN.replace("0,25", "0.25"), [":3:", "one decimal mark"]),
    (CLEAN.encode("latin-1"), [":2:", "UTF-8"]),
    (CLEAN.encode("utf-16"), ["UTF-16"]),
    (gzip.compress(CLEAN.encode(), mtime=0), ["gzip"]),
    ("", ["empty"]),
]


@pytest.fixture
def expect(replay, tmp_path):
    stream = Stream(WARES)
    stream.insert(*ROWS)

    def run(content, status, query="TABLE wares"):
        file = tmp_path / "expected.csv"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        definitions, inputs = definitions_sql([WARES], {"t": query}), as_values(stream.records)
        return replay.run(definitions, {"wares": inputs}, "--expect", file, status=status)

    return run


@pytest.mark.parametrize("form", SAME)
def test_each_form_passes_and_still_shows_a_difference(expect, form):
    assert expect(SAME[form], 0).stdout == "table t: as expected, 3 rows\n"
    assert_mentions(expect(SAME[form].replace("desk", "bed"), 1).stdout, "1 missing, 1 extra")


@pytest.mark.parametrize("cause", UNCLEAR)
def test_another_spelling_fails_with_its_cause(expect, cause):
    verdict = expect(UNCLEAR[cause], 1).stdout
    assert_mentions(verdict, "1 unclear", "expected.csv:", cause)
    assert "missing" not in verdict


@pytest.mark.parametrize("number", range(len(REFUSED)))
def test_a_file_that_cannot_be_read_gives_the_place_and_the_cause(expect, number):
    content, words = REFUSED[number]
    assert_mentions(expect(content, 2).stderr, "expected.csv", *words)


def test_the_table_does_not_decide_how_the_file_is_read(expect):
    query = "SELECT id, due FROM wares WHERE id = 2"
    expect("id,due\n2,01/02/2024\n", 0, query)
    assert_mentions(expect("id,due\n2,02/01/2024\n", 2, query).stderr, ':2: "02/01/2024"', "day")
    query = "SELECT id, id * 1.0 AS n FROM wares WHERE id = 1200"
    assert_mentions(expect("id;n\n1200;1.200\n", 2, query).stderr, '"1.200" is ambiguous')


def test_with_one_column_an_empty_line_can_be_a_null(expect):
    prices = "SELECT price FROM wares"
    expect("price\n1234,5\n\n-0,25\n", 0, prices)
    assert_mentions(expect("price\n1234.5\n-0.25\n", 1, prices).stdout, "0 missing, 1 extra")
    verdict = expect("price\n1234.5\n\n-0.25\n\n", 1, prices).stdout
    assert_mentions(verdict, "expected.csv:5:", "row of NULLs")
    expect("id\n\n1\n2\n\n1200\n\n", 0, "SELECT id FROM wares")


def test_names_that_differ_only_in_case_keep_their_columns(expect):
    query = 'SELECT id AS n, -id AS "N" FROM wares WHERE id = 1'
    expect("N,n\n-1,1\n", 0, query)
    assert_mentions(expect("n ,N \n1,-1\n", 2, query).stderr, "lacks column")
