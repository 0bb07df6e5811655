"""However an editor saves a file, it means the same."""

import pytest

from support.stream import Stream, as_kcat_json, as_keys_and_values, as_values
from support.tables import ITEMS

BOM = b"\xef\xbb\xbf"
VARIANTS = {
    "byte order mark": lambda text: BOM + text,
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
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
