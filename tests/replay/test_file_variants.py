"""Tests that line endings, byte order marks and JSON layout do not change what a file means."""

import gzip
import json

import pytest

from support.compare import assert_mentions
from support.stream import Stream, as_kcat_json, as_keys_and_values, as_values
from support.tables import ITEMS

BOM = b"\xef\xbb\xbf"
VARIANTS = {
    "byte order mark": lambda text: BOM + text,
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "cr": lambda text: text.replace(b"\n", b"\r"),
    "blank lines": lambda text: b"\n" + text.replace(b"\n", b"\n\n"),
    "no final newline": lambda text: text.removesuffix(b"\n"),
    "all": lambda text: BOM + b"\r\n" + text.removesuffix(b"\n").replace(b"\n", b"\r\n\r\n"),
}
FILES = {
    "worker.conf": b'# a worker\ndefinitions = [ "items.conf",\n "sums.sql" ];\n',
    "items.conf": b'name = "items";\ncolumns = "id int PRIMARY KEY, "\n "g text, v int"; # last\n',
    "sums.sql": b"-- a\nCREATE DYNAMIC TABLE t AS\nSELECT g, sum(v) FROM items GROUP BY g; -- z\n",
}


@pytest.mark.parametrize("spell", [as_values, as_keys_and_values, as_kcat_json])
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_result_is_the_same(freshet, tmp_path, variant, spell):
    stream = Stream(ITEMS)
    stream.insert((1, "a", 5), (2, "a", 6), (3, "b", 7), (4, "b", 1))
    stream.delete((3, "b", 7))
    for name, text in {**FILES, "events": spell(stream.records)}.items():
        (tmp_path / name).write_bytes(VARIANTS[variant](text))
    run = freshet.run(
        "replay",
        "-c",
        tmp_path / "worker.conf",
        "--input",
        f"items={tmp_path}/events",
        "--format",
        "csv",
    )
    assert run.stdout == "g,sum\na,11\nb,1\n"


SUMS = f"{ITEMS.create_sql} CREATE DYNAMIC TABLE t AS SELECT g, sum(v) FROM items GROUP BY g"
LAYOUTS = {
    "array": json.dumps,
    "indented array": lambda events: json.dumps(events, indent=2),
    "indented": lambda events: "\n".join(json.dumps(event, indent=2) for event in events),
    "tabs": lambda events: "\r\n".join(json.dumps(event, indent="\t") for event in events),
}


def some_events(spell):
    stream = Stream(ITEMS)
    stream.insert((1, "a", 5), (2, "a", 6), (3, "]},", 7), (4, "b", 1))
    stream.delete((3, "]},", 7))
    return [json.loads(line) for line in spell(stream.records).splitlines()]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_json_can_be_laid_out_in_any_way(replay, layout):
    heading = {"from": [0], "freshet_recording": 1}
    for events in (some_events(as_values), [heading, *some_events(as_kcat_json)]):
        run = replay.run(SUMS, {"items": LAYOUTS[layout](events).encode()}, "--format", "csv")
        assert run.stdout == "g,sum\na,11\nb,1\n"


def test_an_error_names_the_line_on_which_its_event_begins(replay):
    events = some_events(as_values)
    events[2]["after"]["v"] = "seven"
    lines = json.dumps(events, indent=2).splitlines()
    third = [number for number, line in enumerate(lines, 1) if line == "  {"][2]
    run = replay.run(SUMS, {"items": "\r".join(lines).encode()}, status=1)
    assert_mentions(run.stderr, f"items.events:{third}:", '"v"')


def test_what_cannot_be_read_is_named(replay):
    event = json.dumps(some_events(as_values)[0]).encode()
    for content, cause in [(gzip.compress(event), "gzip"), (event[:-1] + b",}", "a comma")]:
        assert_mentions(replay.run(SUMS, {"items": content}, status=1).stderr, cause)
    pasted = SUMS.replace("GROUP BY", "GROUP\u00a0BY")
    assert_mentions(replay.run(pasted, {"items": event}, status=2).stderr, "no-break space")
