"""Tests a target that loses commits, is restored from a backup, or refuses rows or privileges."""

import signal
import subprocess

import pytest

from rig.postgres import BIN
from support.compare import assert_mentions
from support.proxy import Proxy
from support.tables import ITEMS, TOTALS


@pytest.fixture
def stream(site):
    items = site.source(ITEMS)
    items.insert((1, "a", 5), (2, "b", 6))
    site.table("totals", TOTALS)
    return items


@pytest.fixture
def proxy(site):
    with Proxy(site.target) as between:
        site.worker.configure(target={"conninfo": between.conninfo})
        yield between


def reload(run):
    count = run.stderr.count("reloaded")
    run.send_signal(signal.SIGHUP)
    run.wait_until(lambda: run.stderr.count("reloaded") > count, "the reload")


@pytest.mark.parametrize("lost", ["commit", "answer"])
def test_a_connection_cut_at_commit(site, stream, proxy, lost):
    """The first cut is at the commit of a build, and the second at the commit of a change."""
    proxy.lose(lost, then="close")
    run = site.worker.start()
    for key in (3, 4):
        stream.insert((key, f"new {key}", 7))
        site.send()
        run.wait_until(lambda: proxy.has_triggered, "the cut")
        stream.insert((10 + key, "a", 7))
        site.publish(run, stream, "totals")
        site.assert_correct()
        proxy.lose(lost, then="close")
    assert "building it again" not in run.stderr


@pytest.mark.parametrize("changed", ["table", "source"])
@pytest.mark.parametrize("lost", ["commit", "answer"])
def test_a_reload_while_a_commit_hangs(site, stream, proxy, lost, changed):
    """The refresh is prepared after the last checkpoint, and no event follows before the reload."""
    site.table("totals", TOTALS, freshness="1 second")
    site.worker.configure(state={"checkpoint_interval": "100 ms"})
    site.catch_up()
    run = site.worker.start()
    site.await_source(run, "items", "running")
    stream.insert((3, "a", 7))
    site.publish(run, stream, "totals")

    proxy.lose(lost, then="hang")
    stream.insert((4, "c", 8))
    site.send()
    run.wait_until(lambda: proxy.has_triggered, "the commit")
    if changed == "table":
        site.table("totals", TOTALS, freshness="900 ms")
    else:
        site.worker.define_source(ITEMS, format="json")
    reload(run)

    stream.insert((5, "a", 9))
    site.publish(run, stream, "totals")
    site.assert_correct()
    assert "building it again" not in run.stderr


def test_an_edit_and_its_undoing_while_the_target_is_down(site, stream, postgres):
    site.catch_up()
    with postgres.stopped():
        run = site.worker.start()
        run.wait_until(lambda: "retrying" in run.stderr, "a first attempt")
        site.worker.define_table("above", "SELECT sum(n) FROM totals")
        run.send_signal(signal.SIGHUP)
        (site.worker.definitions / "above.conf").unlink()
        run.send_signal(signal.SIGHUP)
    run.wait_until(lambda: "reloaded" in run.stderr, "the reload")

    stream.insert((3, "c", 7))
    site.publish(run, stream, "totals")
    stream.delete((1, "a", 5))
    site.publish(run, stream, "totals")
    site.assert_correct()


def test_a_refresh_that_was_refused_gives_way_to_corrected_rows(site, stream):
    run = site.worker.start()
    site.publish(run, stream, "totals")
    site.target.execute(f"CREATE UNIQUE INDEX mine ON {site.storage('totals')} (total)")

    stream.insert((3, "c", 6))
    site.send()
    assert_mentions(site.await_table(run, "totals", "blocked"), "mine")
    stream.update((3, "c", 6), (3, "c", 7))

    site.publish(run, stream, "totals")
    site.assert_correct()


@pytest.mark.parametrize("is_running", [True, False], ids=["running", "stopped"])
def test_a_target_restored_from_a_backup(site, stream, is_running):
    site.catch_up()
    backup = subprocess.check_output([BIN / "pg_dump", "--clean", site.target.conninfo])
    stream.insert((3, "a", 7))
    run = site.worker.start()
    site.publish(run, stream, "totals")
    if not is_running:
        run.stop()

    restore = [BIN / "psql", "-X1q", "-vON_ERROR_STOP=1", site.target.conninfo]
    # The heartbeat takes its locks in another order, so a deadlock may abort the restore.
    assert any(subprocess.run(restore, input=backup, check=False).returncode == 0 for _ in range(3))

    if is_running:
        site.publish(run, stream, "totals")
    else:
        site.catch_up()
    site.assert_correct()


def test_a_newer_catalog_is_refused(site, stream):
    site.catch_up()
    before = site.rows("totals")
    site.target.execute("UPDATE freshet.format SET version = 999")
    stream.insert((3, "a", 7))

    assert_mentions(site.catch_up(status=1).stderr, "999", "newer")
    assert site.rows("totals") == before


def test_a_role_that_only_owns_the_two_schemas(site, stream):
    role = f"{site.name}_worker"
    site.target.execute(
        f"CREATE ROLE {role} LOGIN PASSWORD 'word';"
        f"CREATE SCHEMA freshet AUTHORIZATION {role};"
        f"CREATE SCHEMA freshet_data AUTHORIZATION {role}"
    )
    site.worker.configure(target={"conninfo": f"{site.target.conninfo} user={role} password=word"})
    assert_mentions(site.catch_up(status=1).stderr, "totals", "permission denied", "public")

    site.target.execute(f"GRANT CREATE ON SCHEMA public TO {role}")
    site.catch_up()
    stream.update((1, "a", 5), (1, "b", 7))
    site.catch_up()
    site.assert_correct()
    site.table("totals", f"{TOTALS} HAVING count(*) > 2")
    site.catch_up()
    site.assert_correct()
