"""Tests the web console in Chromium. FRESHET_SHOTS names a folder for screenshots."""

import json
import os
import re
from datetime import date, timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from support.compare import assert_same_rows
from support.hologres import NEW_USERS, ORDERS, PER_DAY, PER_USER, USERS
from support.queries import await_in_target
from support.tables import ITEMS, TOTALS

HTML = "<img src=x onerror=alert(1)>"


class Console:
    def __init__(self, page):
        self.page = page
        self.errors = []
        page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))

    def open(self, site, place=""):
        self.page.goto(f"{site.worker.api.url}/ui#/{place}")

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def fill(self, **fields):
        for label, value in fields.items():
            self.page.get_by_label(label.replace("_", " "), exact=True).fill(value)

    def choose(self, label, choice):
        self.page.get_by_label(label, exact=True).select_option(label=choice)

    def press(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def follow(self, label):
        self.page.get_by_role("link", name=label, exact=True).first.click()

    def confirm(self, verb):
        dialog = self.page.get_by_role("dialog")
        dialog.get_by_role("button", name=verb, exact=True).click()
        expect(dialog).to_have_count(0)

    def act(self, label, message):
        self.press(label)
        expect(self.page.locator("#toast")).to_contain_text(message)

    def expect_state(self, state):
        expect(self.page.locator("h1 + .badge")).to_have_text(state)

    def screenshot(self, name):
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        if folder := os.environ.get("FRESHET_SHOTS"):
            self.page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)


@pytest.fixture
def console():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")
        opened = Console(browser.new_page(viewport={"width": 1280, "height": 720}))
        yield opened
        browser.close()
    assert opened.errors == []


def test_an_unwell_worker_and_its_tables(site, console):
    site.source(ITEMS)
    site.table("totals", TOTALS)
    site.serve()
    console.open(site)
    expect(console.card("Dynamic tables")).to_contain_text("running")
    site.target.execute("ALTER TABLE freshet.workers RENAME TO hidden")
    expect(console.page.locator("#banner")).to_contain_text("cannot write to the target")
    expect(console.card("Dynamic tables").locator(".badge.bad")).to_have_text("blocked")
    site.target.execute("ALTER TABLE freshet.hidden RENAME TO workers")
    expect(console.page.locator("#banner")).to_be_empty()


def test_a_preview_can_be_cancelled(site, console):
    site.source(ITEMS).insert((1, "a", 1))
    run = site.serve()
    console.open(site)
    console.follow("New table")
    console.fill(Name="slow", SQL="SELECT pg_sleep(3600)::text AS slept FROM items")
    console.press("Precompile")
    await_in_target(site, run, "SELECT * FROM (\nSELECT pg_sleep", 1)
    console.press("Cancel")
    expect(console.card("Preview")).to_contain_text("cancelled")
    await_in_target(site, run, "pg_sleep", 0)
    console.fill(SQL="SELECT repeat(g, 1000000) AS long FROM items")
    console.press("Precompile")
    expect(console.card("Preview")).to_contain_text("aaa…")


def test_hologres_aggregate(live, console, freshet, tmp_path):
    site, page, name = live.site, console.page, "dt_user_orders_agg"
    live.upstream.execute(ORDERS)
    live.capture()
    rows = f"(1, 7, 'Ann', 9.5), (2, 7, 'Ann', 2.25), (3, 8, '{HTML}', 4)"
    live.write("orders", f"INSERT INTO orders VALUES {rows}", 3)
    site.worker.serve()
    console.open(site)
    expect(console.card("Sources")).to_contain_text("freshet init")
    console.screenshot("empty")
    site.worker.sql(ORDERS)
    expect(console.card("Sources")).to_contain_text("running")

    console.follow("New table")
    console.fill(Name=name, Description=f"é {HTML}", SQL="SELECT 'é',\n  usr_id FROM orders")
    console.press("Precompile")
    expect(console.card("Query")).to_contain_text('Line 2, column 3: column "usr_id"')
    expect(page.locator("mark")).to_have_text("usr_id")
    expect(page.get_by_role("button", name="Publish")).to_be_disabled()
    console.screenshot("mistake")
    console.fill(SQL=PER_USER.replace(" FROM", "\nFROM") + ";")
    page.keyboard.press("Control+Enter")
    expect(console.card("Columns")).to_contain_text(
        re.compile("double precision.*incremental, full")
    )
    expect(console.card("Preview")).to_contain_text(HTML)
    page.get_by_label("Comment on total_price").fill('it\'s in "yuan"')
    console.choose("Refresh mode", "Incremental")
    console.fill(Freshness="5 minutes")
    expect(console.card("DDL")).to_contain_text("freshness = '5 minutes'")
    (tmp_path / "t.conf").write_text(console.card(".conf file").locator("pre").inner_text())
    (tmp_path / "s.sql").write_text(ORDERS)
    checked = freshet.run("check", "--json", tmp_path / "t.conf", tmp_path / "s.sql")
    assert json.loads(checked.stdout)["tables"][0]["key"] == ["user_id", "user_name"]
    console.screenshot("editor")
    console.press("Publish")
    console.screenshot("confirm")
    console.confirm("Publish")
    console.expect_state("running")
    assert_same_rows(site.rows(name), live.upstream.rows(PER_USER))
    expect(console.card("Columns")).to_contain_text('it\'s in "yuan"')
    expect(page.locator("main")).to_contain_text(f"é {HTML}")
    console.screenshot("table")

    console.act("Pause", "Paused")
    console.expect_state("paused")
    live.write("orders", "UPDATE orders SET price = 100 WHERE order_id = 1")
    console.follow("Data")
    console.act("Refresh", "Refreshed")
    expect(console.card("Data")).to_contain_text(re.compile(f"102.25.*{re.escape(HTML)}"))
    assert page.locator("main img").count() == 0
    console.screenshot("data")
    console.act("Resume", "Resumed")
    console.follow("Plan")
    expect(console.card("Plan")).to_contain_text("orders")
    console.screenshot("plan")
    console.follow("Refreshes")
    expect(console.card("History")).to_contain_text(re.compile("manual.*build"))
    console.screenshot("refreshes")

    console.follow("Edit")
    cheap = PER_USER.replace("GROUP BY", "WHERE price < 50 GROUP BY")
    console.fill(SQL=cheap, Freshness="100 ms")
    console.press("Precompile")
    console.press("Publish")
    console.confirm("Publish")
    site.wait()
    assert_same_rows(site.rows(name), live.upstream.rows(cheap))
    console.press("Convert to full")
    console.confirm("Convert")
    console.expect_state("paused")
    assert site.worker.api.get(f"tables/{name}")["refresh_mode"] == "full"
    comment = f"SELECT col_description('{name}'::regclass, 4)"
    assert site.target.value(comment) == 'it\'s in "yuan"'

    site.worker.sql(f'CREATE DYNAMIC TABLE "Its <b>reader" AS SELECT count(*) FROM {name}')
    expect(console.card("Table")).to_contain_text("Its <b>reader")
    console.press("Delete")
    expect(page.get_by_role("dialog")).to_contain_text("Its <b>reader")
    console.confirm("Delete")
    expect(console.card("Dynamic tables")).to_contain_text("Write the first")
    assert site.target.rows("TABLE freshet.dynamic_tables") == []


def test_hologres_partitions(live, console):
    site = live.site
    today = date.fromisoformat(live.upstream.value("SELECT current_date"))
    old = today - timedelta(10)
    live.upstream.execute(USERS)
    live.capture()
    live.write(
        "users", f"INSERT INTO users VALUES (1, 'a', '', '{today}'), (2, 'b', '', '{old}')", 2
    )
    site.worker.serve()
    site.worker.sql(USERS)

    console.open(site, "new")
    console.fill(Name=NEW_USERS, SQL=PER_DAY, Freshness="10 minutes")
    console.press("Precompile")
    expect(console.page.get_by_label("Retention")).to_be_hidden()
    console.choose("Partition column", "ds")
    console.choose("Partition format", "Daily")
    console.fill(Active_range="7 days", Retention="30 days")
    console.page.get_by_text("Advanced options").click()
    console.screenshot("partitioning")
    console.press("Publish")
    console.confirm("Publish")
    console.follow("Partitions")
    partitions = console.card("Partitions")
    expect(partitions).to_contain_text(re.compile(f"{today}active.*{old}inactive"))

    live.write(
        "users", f"INSERT INTO users VALUES (3, 'c', '', '{today}'), (4, 'd', '', '{old}')", 2
    )
    console.act(f"Refresh {today}", f"Refreshed {today}")
    expect(partitions).to_contain_text(f"{old}stale")
    console.screenshot("partitions")
    console.act(f"Refresh {old}", f"Refreshed {old}")
    assert_same_rows(site.rows(NEW_USERS), live.upstream.rows(PER_DAY))


def test_trouble_a_token_and_a_worker_that_goes_away(site, console):
    page = console.page
    stream = site.source(ITEMS, 2, errors_tolerance="all")
    site.table("totals", TOTALS)
    site.table("ratios", "SELECT g, 10 / total AS ratio FROM totals", on_error="skip")
    stream.insert((1, HTML, 0), *((n, f"g{n}", n) for n in range(3, 70)))
    stream.records.append(stream.writer.insert((2, "b", '"x"'))[0])
    site.worker.api.token = "open-sesame-0123456789"
    site.worker.configure(http={"token": site.worker.api.token})
    run = site.serve()

    console.open(site)
    for token in ("wrong", site.worker.api.token):
        console.fill(Token=token)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(
            "not accepted" if token == "wrong" else "Lineage"
        )
    console.screenshot("trouble")
    console.follow("items")
    expect(console.card("Bad events")).to_contain_text("cannot read a string")
    expect(console.card("Offsets").get_by_role("row")).to_have_count(3)
    console.screenshot("source")
    console.follow("totals")
    expect(page.get_by_role("button", name="Delete")).to_be_disabled()
    console.follow("Data")
    console.press("Next")
    expect(console.card("Data").get_by_role("row")).to_have_count(1 + 68 - 50)
    console.press("Theme")
    page.set_viewport_size({"width": 400, "height": 720})
    console.open(site, "tables/ratios/errors")
    expect(console.card("Failing rows")).to_contain_text("division by zero")
    console.screenshot("narrow")
    console.follow("Edit")
    expect(page.locator("main")).to_contain_text("ratios.conf")
    console.screenshot("narrow-editor")

    run.stop()
    expect(page.locator("#banner")).to_contain_text("does not answer")
    site.worker.serve()
    expect(page.locator("#banner")).to_be_empty()
    console.errors[:] = [line for line in console.errors if "Failed to load resource" not in line]
