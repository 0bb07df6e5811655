"""Tests ad-hoc SELECTs, which are answered from the mirrors or from a matching dynamic table."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.compare import assert_mentions, assert_same_rows
from support.stream import RandomChanges
from support.tables import ORDERS, VISITS

NORTH = "FROM orders WHERE paid AND region = 'north'"
SOLD = "FROM orders WHERE quantity > 0"
TABLES = {
    "northern": "SELECT id, customer, quantity, price, note, quantity * price AS worth"
    " FROM orders WHERE region = 'north' AND paid",
    "by_region": "SELECT region, status, count(*) AS n, sum(price) AS spent, avg(quantity)"
    f" {SOLD} GROUP BY 1, status",
    "overall": "SELECT count(*), max(due) FROM orders",
    "doubled": "SELECT id, (points + 1) * 2 AS twice FROM orders o WHERE o.status = 'new'",
    "joined": "SELECT page, count(*) FROM visits JOIN orders ON visitor = customer GROUP BY page",
    "busy": "SELECT customer, count(*) FROM orders GROUP BY customer HAVING count(*) > 12",
    "homes": "SELECT * FROM visits WHERE page = '/'",
    "drawn": "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3)"
    " SELECT n, count(*) FROM r, orders GROUP BY n",
}

# The queries that each table must answer. No table may answer those under None.
QUERIES = {
    "northern": [
        f"SELECT id, price {NORTH}",
        f"SELECT (id), upper(note), -quantity q {NORTH} AND (price > 0 OR note IS NULL)"
        " ORDER BY q DESC, id LIMIT 5",
        f"SELECT customer, sum(quantity * price) {NORTH} GROUP BY 1 HAVING min(id) > 1 ORDER BY 1",
        f"SELECT DISTINCT note {NORTH} ORDER BY note",
        f"SELECT id, rank() OVER (ORDER BY price) {NORTH}",
        f"SELECT customer + 1 AS worth, count(*) {NORTH} GROUP BY worth",
    ],
    "by_region": [
        f"SELECT status, region, sum(price) / count(*) {SOLD} GROUP BY region, status",
        f"SELECT avg(quantity) {SOLD} AND region <> '' GROUP BY status, region"
        " HAVING count(*) > 2 ORDER BY sum(price), 1",
    ],
    "overall": ["SELECT count(*) + 1 FROM public.orders"],
    "doubled": [
        "SELECT 1 + (x.points + 1) * 2 FROM orders x WHERE status = 'new' AND (points + 1) * 2 > 0"
    ],
    "joined": [f"{TABLES['joined']} ORDER BY count(*) DESC, page"],
    "busy": [TABLES["busy"].lower()],
    "homes": ["SELECT *, spent * 2 FROM visits WHERE page = '/' AND visitor > 1"],
    "drawn": [TABLES["drawn"]],
    None: [
        f"SELECT id, due {NORTH}",
        "SELECT id FROM orders WHERE region = 'north'",
        "SELECT id FROM orders WHERE region = 'north' OR paid",
        f"SELECT id {NORTH} AND id IN (SELECT visitor FROM visits)",
        f"SELECT region, count(*) {SOLD} GROUP BY region",
        f"SELECT region, count(region) {SOLD} GROUP BY region, status",
        f"SELECT region, count(*) {SOLD} AND paid GROUP BY region, status",
        f"SELECT region, status {SOLD}",
        "SELECT count(*) FROM orders WHERE false",
        "SELECT count(*), min(due) FROM orders",
        "SELECT points + 1 FROM orders WHERE status = 'new'",
        "SELECT customer, count(*) FROM orders GROUP BY customer",
        "SELECT id, id FROM orders ORDER BY price, 1",
        "SELECT id FROM orders WHERE seen < now() ORDER BY -id",
        "SELECT o.id, region, n FROM orders o JOIN by_region USING (region, status)",
    ],
}


@pytest.fixture(autouse=True)
def shop(site):
    for sample in (ORDERS, VISITS):
        changes = RandomChanges(site.source(sample.table, 2), sample, random.Random(1))
        changes.begin_with_snapshot(200)
    for name, query in TABLES.items():
        site.table(name, query)
    site.serve()
    site.assert_correct()
    site.oracle.execute(f"CREATE VIEW by_region AS {TABLES['by_region']}")


def answering_table(site, query):
    [(first,), *_] = site.select(f"EXPLAIN {query}")
    return first.split()[4].rstrip(",") if first.startswith("Answered from") else None


def assert_right(site, query):
    result, expected = site.worker.sql(query), site.oracle.rows(query)
    rows = [tuple(row) for row in result["rows"]]
    assert_same_rows(rows, expected, query)
    assert rows == expected or "ORDER BY" not in query.rpartition("FROM")[2], query
    with site.oracle.connect() as connection:
        names = [column.name for column in connection.execute(query).description]
    assert [column["name"] for column in result["columns"]] == names, query


@pytest.mark.parametrize("enabled", ["off", "on"])
def test_every_answer_is_postgresqls(site, enabled):
    site.worker.sql(f"SET enable_answer_query_using_materialized_views = {enabled}")
    for table, queries in QUERIES.items():
        for query in queries:
            assert answering_table(site, query) == (table if enabled == "on" else None), query
            assert_right(site, query)


def test_a_table_that_may_lack_rows_never_answers(site):
    sql = site.worker.sql
    sql("SET enable_answer_query_using_materialized_views = on")
    sql("ALTER DYNAMIC TABLE overall SUSPEND")
    assert answering_table(site, TABLES["overall"]) is None
    sql("ALTER DYNAMIC TABLE overall RESUME")
    assert answering_table(site, TABLES["overall"]) == "overall"
    sql("SET timezone = 'Asia/Tokyo'")
    assert answering_table(site, TABLES["overall"]) is None
    sql("SET timezone = 'UTC'")

    for name, query in {
        "a WITH (on_error = 'skip')": "SELECT 1 / quantity FROM orders",
        "b PARTITION BY LIST (due) WITH (partition_retention = '1 day')": "SELECT due FROM orders",
        "c": "SELECT id FROM orders WHERE seen > now()",
    }.items():
        sql(f"CREATE DYNAMIC TABLE {name} AS {query}")
        assert answering_table(site, query) is None, query


def test_mistakes_ids_and_many_at_once(site):
    assert_mentions(site.refusal("SELECT nothing FROM orders"), "nothing")
    assert_mentions(site.refusal("SELECT 1 / quantity FROM orders"), "division by zero")
    ids = "SELECT DISTINCT page, hg_id_encoding_int4(page, 'pages') FROM visits WHERE page > ''"
    assert_same_rows(site.select(ids), site.target.rows("SELECT * FROM pages"))
    assert len(site.rows("pages")) == 3

    query = "SELECT customer, sum(price) FROM orders GROUP BY 1"
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(site.select, [query] * 24)
        site.worker.sql("CREATE DYNAMIC TABLE meanwhile AS SELECT 1")
        for answer in answers:
            assert_same_rows(answer, site.oracle.rows(query))
