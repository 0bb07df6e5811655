"""Tests that the manual's examples run, its links resolve, and its lists are complete."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from rig.process import free_port, tied_to_parent
from support.compare import assert_mentions, assert_same_rows

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
MANUAL = "".join(page.read_text() for page in PAGES)

# The sources that the examples read without defining them.
SOURCES = {
    "orders": "id int PRIMARY KEY, order_id int, user_id int, customer int, customer_id int,"
    " shop_id int, region text, status text, price numeric, total numeric, lines jsonb,"
    " placed timestamptz, ordered_at timestamp",
    "customers": "id int PRIMARY KEY, country text",
    "refunds": "order_id int PRIMARY KEY, amount numeric",
    "posts": "id int PRIMARY KEY, tags text[]",
    "visits": "page text, visitor text",
    "events": "body jsonb",
    "sales": "shop int, item text, revenue numeric",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def test_getting_started(live, build, tmp_path):
    site, page = live.site, "docs/getting-started.md"
    live.upstream.execute(
        f"{blocks(page, 'sql')[0]} INSERT INTO orders VALUES (1, 7, 2.5), (2, 7, 4)"
    )
    live.capture()
    live.connect.await_events(site.name, "orders", 2)
    ours = {
        "127.0.0.1:9092": site.kafka.brokers,
        "http://127.0.0.1:8083/connectors/shop": live.connect.url(site.name),
        "host=127.0.0.1 dbname=analytics user=me": site.target.conninfo,
        # The worker gets a free port, and ends with the script.
        "freshet run &": f"sed -i s/:8084/:{free_port()}/ freshet.conf\n"
        "freshet run & trap 'kill $!; wait' EXIT",
    }
    script = "".join(blocks(page, "sh"))
    for theirs, mine in ours.items():
        assert theirs in script
        script = script.replace(theirs, mine)
    done = subprocess.run(
        tied_to_parent(["bash", "-ec", script], signal.SIGTERM),
        cwd=tmp_path,
        env={**os.environ, "PATH": f"{build}:{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    assert_mentions(done.stdout, "6.50", "equal", "as expected")
    assert_same_rows(site.rows("spend_by_user"), [(7, "6.50")])


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sql")], ids=lambda page: page.name)
def test_sql_examples(page, site):
    examples = blocks(page, "sql")
    defined = re.findall(r"CREATE (?:SOURCE|TABLE) (\w+)", "".join(examples))
    for name in {*SOURCES, *defined}:
        if re.search(rf"\b{name}\b", "".join(examples)):
            site.kafka.create_topic(f"{site.name}.public.{name}")
            if name not in defined:
                file = site.worker.definitions / f"{name}.sql"
                file.write_text(f"CREATE SOURCE {name} ({SOURCES[name]});")
    site.worker.serve()
    for number, example in enumerate(examples):
        head = f"CREATE DYNAMIC TABLE t{number} WITH (refresh_mode = 'incremental') AS "
        statements = head + example if example.startswith(("SELECT", "WITH")) else example
        # the previous example has created this table
        if example.startswith("CREATE TABLE visitors"):
            site.worker.sql("DROP DYNAMIC TABLE t0")
            site.target.execute(f"DROP TABLE visitors; {example}")
        else:
            site.worker.command("sql", statements)


def test_the_apis_examples(site):
    site.kafka.create_topic(f"{site.name}.public.orders")
    site.worker.serve()
    site.worker.sql(f"CREATE SOURCE orders ({SOURCES['orders']})")
    site.worker.sql("CREATE DYNAMIC TABLE totals AS SELECT count(*) FROM orders")
    script = "".join(blocks("docs/api.md", "sh")).replace(
        "http://127.0.0.1:8083", site.worker.api.url
    )
    output = subprocess.check_output(
        ["bash", "-ec", script.replace("curl", "curl -sSf --noproxy '*'")]
    )
    table, *query_lines, connector = output.splitlines()
    table, rows, connector = map(json.loads, (table, b"".join(query_lines), connector))
    assert (table["state"], rows["rows"], connector["name"]) == ("running", [["0"]], "order_count")


def test_links():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert not anchor or anchor in anchors, (page, path, anchor)


@pytest.mark.parametrize(
    ("file", "pattern"),
    [
        ("src/catalog/config.c", r'\.name = "(?:registry\.)?([\w.]+)", \.set'),
        ("src/catalog/options_source.c", r'^    \{ "(\w+)",'),
        ("src/catalog/options_table.c", r'^    \{ "(\w+)",'),
        ("src/api/routes_metrics.c", r'\{ "(?:source|table)", "(\w+)"'),
    ],
)
def test_every_setting_option_and_metric_is_described(file, pattern):
    names = re.findall(pattern, (ROOT / file).read_text(), re.M)
    assert len(names) > 10
    assert [name for name in names if not re.search(f"`{name}[` ]", MANUAL)] == []
