"""Tests that a replay reads its input in the same way with any number of threads."""

import os

import pytest

from support.compare import assert_mentions, assert_same_rows
from support.messages import container, lines, struct
from support.tables import ITEMS, TOTALS

COUNT = 14000  # enough for some chunks to be decoded ahead of their turn
BAD = (5, 6000, 13000)
DEFINITIONS = f"""
    CREATE TABLE items ({ITEMS.columns_sql}) WITH (errors_tolerance = '{{}}');
    CREATE DYNAMIC TABLE totals AS {TOTALS};
"""


def event(n):
    """Later events overwrite earlier ones, so their order matters."""
    return {"op": "c", "after": {"id": None if n in BAD else n % 500, "g": f"g{n % 7}", "v": n}}


def test_a_file_a_pipe_and_a_container_give_the_same_steps(freshet, replay, oracle, tmp_path):
    events = [event(n) for n in range(COUNT)]
    text = lines(*events)
    schema = struct(op="string", after=struct(id="int32", g="string", v="int32"))
    definitions = DEFINITIONS.format("all")
    options = ("--changes", "--batch", "3001", "--build-after", "4000", "--format", "csv")

    one = replay.run(definitions, {"items": text}, *options, "--threads", 1)
    several = replay.run(definitions, {"items": text}, *options, "--threads", 7)
    avro = replay.run(definitions, {"items": container(schema, events)}, *options, "--threads", 3)
    command = ("replay", tmp_path / "definitions.sql", "--input", "items=-", *options)
    piped = freshet.run(*command, "--threads", "2", stdin=text)
    for run in (one, several, avro, piped):
        assert run.stdout == one.stdout
        assert_mentions(run.stderr, *(f':{n + 1}: source "items"' for n in BAD))

    oracle.execute(ITEMS.create_sql)
    last = {row["id"]: tuple(row.values()) for row in (each["after"] for each in events)}
    oracle.copy("items", [row for key, row in last.items() if key is not None])
    weights = {}
    for line in one.stdout.splitlines()[1:]:
        _, weight, *row = line.split(",")
        weights[tuple(row)] = weights.get(tuple(row), 0) + int(weight)
    assert_same_rows([row for row, weight in weights.items() if weight], oracle.rows(TOTALS))


@pytest.mark.parametrize("threads", ["1", "7"])
def test_an_open_pipe_delays_no_step_and_no_error(freshet, tmp_path, threads):
    (tmp_path / "defs.sql").write_text(DEFINITIONS.format("none"))
    os.mkfifo(tmp_path / "pipe")
    inputs = (tmp_path / "defs.sql", "--input", f"items={tmp_path / 'pipe'}")
    options = ("--changes", "--batch", "100", "--format", "json", "--threads", threads)
    run = freshet.start("replay", *inputs, *options)
    with (tmp_path / "pipe").open("wb", buffering=0) as pipe:
        pipe.write(lines(*map(event, range(10, 310))) + b'{"op":')
        run.wait_until(lambda: run.stdout.count("\n") == 3, "three steps")
        pipe.write(b'"c","after":{"id":null,"g":"a","v":1}}\n')
        assert_mentions(run.expect_exit(1).stderr, "pipe:301:", "NOT NULL")


@pytest.mark.parametrize("threads", ["0", "-2", "257", "many"])
def test_a_bad_number_of_threads_is_refused(replay, threads):
    run = replay.run(DEFINITIONS.format("none"), {"items": b""}, f"--threads={threads}", status=2)
    assert_mentions(run.stderr, "--threads", f'"{threads}"', "from 1 to 256")
