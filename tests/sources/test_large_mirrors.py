"""Tests a worker whose mirrors are too large to go through in one turn."""

from rig.events import Table
from support.tables import ITEMS

KEYLESS = Table("lines", {"id": "int"}, ())
ROW_COUNT = 10_000


def test_the_rows_after_a_large_truncate_are_kept(site):
    items, lines = site.source(ITEMS, partitions=2), site.source(KEYLESS, partitions=2)
    site.table("pairs", "SELECT g, count(*) FROM items FULL JOIN lines USING (id) GROUP BY g")
    items.insert(*((n, "old", 1) for n in range(ROW_COUNT)))
    lines.insert(*((n,) for n in range(ROW_COUNT)))
    site.catch_up()

    items.truncate()
    lines.truncate()
    items.insert(*((n, "new", 1) for n in range(20)))
    lines.insert(*((n,) for n in range(10, 40)))
    site.catch_up()
    site.assert_correct()
