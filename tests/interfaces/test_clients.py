"""Tests the commands that talk to a running worker."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import termios
import time

from support.compare import assert_mentions
from support.queries import SLEEP, await_in_target
from support.tables import ITEMS, TOTALS

ESCAPES = "\x1b]0;x\x07\u009b2J"


def serve(site):
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    stream.insert((1, "a", 5), (2, "a", 10), (3, "日本", 1))
    site.send()
    run = site.worker.serve()
    site.worker.command("wait", "--timeout", "1 minute")
    return stream, run


def test_statements_and_scripts(site, freshet, tmp_path):
    _, run = serve(site)

    def sql(*arguments, **options):
        return site.worker.command("sql", *arguments, **options)

    assert sql(
        "SELECT g, n, total, E'x\\nyz' AS lines FROM totals ORDER BY g"
    ).stdout.splitlines() == [
        "  g   | n | total | lines",
        "------+---+-------+-------",
        " a    | 2 |    15 | x    +",
        "      |   |       | yz",
        " 日本 | 1 |     1 | x    +",
        "      |   |       | yz",
        "(2 rows)",
        "",
    ]
    query = "SELECT g, nullif(n, 1) AS n, '' AS \"a,b\" FROM totals ORDER BY g"
    assert sql(query, "--format", "csv").stdout == 'g,n,"a,b"\na,2,""\n日本,,""\n'
    assert sql("-x", "SELECT g, total FROM totals WHERE n = 2").stdout == (
        "-[ RECORD 1 ]-\ng     | a\ntotal | 15\n\n"
    )
    shown = sql(f"SELECT '{ESCAPES}' AS \"{ESCAPES}\" FROM totals").stdout
    assert shown.count("\\x1b]0;x\\x07\\x9b2J") == 3
    assert not set(ESCAPES[0] + "\x9b") & set(sql(f'SELECT "{ESCAPES}"', status=2).stderr)

    script = (
        "\ufeff-- a comment; with 'a quote\r\nSELECT ';' AS \"a;\" FROM totals LIMIT 1;;\r\n"
        "/* ; /* ; */ */ SELECT $x$;'$x$, E'\\';' FROM totals LIMIT 1; -- the end;\r\n"
        "SET enable_answer_query_using_materialized_views = on;\r\n"
        "SHOW enable_answer_query_using_materialized_views -- no semicolon"
    )
    results = map(json.loads, sql("--json", stdin=script.encode()).stdout.splitlines())
    assert [result.get("rows") for result in results] == [[[";"]], [[";'", "';"]], None, [["on"]]]
    assert sql(stdin=b" -- nothing\n").stdout == ""

    path = tmp_path / "script.sql"
    path.write_text(
        "CREATE DYNAMIC TABLE one AS SELECT id FROM items;\n"
        "CREATE DYNAMIC TABLE two AS\n  SELECT 'é', idd FROM items;\n"
        "CREATE DYNAMIC TABLE three AS SELECT id FROM items;\n"
    )
    failed = sql("-f", path, status=2)
    assert failed.stdout == "CREATE DYNAMIC TABLE\n"
    place, line, caret = failed.stderr.splitlines()[:3]
    assert place.startswith(f"{path}:3:15: error:")
    assert line[caret.index("^") :].startswith("idd")
    assert [table["name"] for table in site.worker.api.get("tables")["tables"]] == ["one", "totals"]

    failed = sql(stdin=b"\\d totals\nDROP DYNAMIC TABLE one;\nSELECT 'open;\n", status=2)
    assert_mentions(failed.stdout, "bigint", "Key: g", "DROP DYNAMIC TABLE")
    assert_mentions(failed.stderr, "<stdin>:3:8", "unterminated quoted string")
    assert_mentions(sql("SELECT n / 0 FROM totals", status=1).stderr, "division by zero")
    assert_mentions(sql(stdin=b"SELECT '\xff'", status=2).stderr, "<stdin>:1:9", "UTF-8")
    assert_mentions(sql("-f", tmp_path / "absent", status=2).stderr, "absent")
    sql("SELECT", "1", status=2)
    assert_mentions(freshet.run("sql", "SELECT 1", status=2).stderr, "--url")
    run.stop()
    assert_mentions(sql("SELECT 1", status=1).stderr, "no answer", site.worker.api.url)


class Terminal:
    def __init__(self, command, env):
        self._master, slave = pty.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env={**os.environ, "TERM": "xterm", **env},
        )
        os.close(slave)

    def type(self, keys, *awaited):
        """Returns what is shown, up to the last of the awaited texts, which come in that order."""
        os.write(self._master, keys.encode())
        pattern = re.compile(".*".join(map(re.escape, awaited)), re.DOTALL)
        shown = b""
        deadline = time.monotonic() + 60
        while not pattern.search(shown.decode(errors="replace")):
            assert time.monotonic() < deadline, shown
            if select.select([self._master], [], [], 1)[0]:
                shown += os.read(self._master, 65536)
        return shown.decode()

    def is_raw(self):
        return not termios.tcgetattr(self._master)[3] & termios.ICANON

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self.process.kill()
        self.process.wait()
        os.close(self._master)


def test_the_prompt(site, build, tmp_path):
    _, worker = serve(site)
    command = [build / "freshet", "sql", "-c", site.worker.file]
    history = tmp_path / "history"
    env = {"FRESHET_HISTORY": str(history)}
    ready, more, quoted = "freshet=> ", "freshet-> ", "freshet'> "
    with Terminal(command, env) as terminal:
        terminal.type("", ready)
        terminal.type("SELECT total + 100\r", more)
        terminal.type("FROM totals WHERE g <> '日本' AND g <> ';\r", quoted)
        terminal.type("';\r", "115", "(1 row)", ready)
        terminal.type("\x1b[A\r", "115", "(1 row)", ready)

        terminal.type("DROP DYNAMIC TABLE totals\r", more)
        terminal.type("CASCADE", "CASCADE")
        terminal.type("\x03", ready)
        terminal.type("ELECT 2 * 21 FROM totals;\x01S\r", "42", "(2 rows)", ready)
        terminal.type("CREATE DYNAMIC TABLE t AS SELECT w FROM items;\r", "error", "^", ready)
        terminal.type("SET timezone = 'Asia/Tokyo';\r", "SET", ready)
        terminal.type(f"{SLEEP};\r", "\n")
        await_in_target(site, worker, "pg_sleep", 1)
        terminal.type("\x03", "cancels a query", ready)
        await_in_target(site, worker, "pg_sleep", 0)
        terminal.type("SHOW timezone;\r", "Asia/Tokyo", ready)
        terminal.type("\\nothing\r", "no command", ready)
        terminal.type("\\?\r", "\\timing", ready)
        terminal.type("\\dt\r", "totals", "running", ready)
        terminal.type("\\d items\r", "integer", "Topic:", ready)
        terminal.type("\\x\r", "is on", ready)
        terminal.type("\\timing\r", "is on", ready)
        terminal.type("SELECT n FROM totals;\r", "RECORD 2", "Time: ", ready)
        terminal.type("\\q\r", "\n")
        assert terminal.process.wait(60) == 0
    assert history.stat().st_mode & 0o077 == 0

    with Terminal([*command, "--format", "csv"], env) as terminal:
        terminal.type("", ready)
        terminal.type("\x1b[A\x1b[A\r", "n\r\n", ready)
        assert "\x1b]" not in terminal.type("SELECT E'\\x1b]' FROM totals;\r", "\n\\x1b]", ready)

        # Ctrl-C also ends the wait for a worker that does not answer.
        worker.send_signal(signal.SIGSTOP)
        terminal.type("\\dt\r", "\n")
        terminal.type("\x03", ready)
        worker.send_signal(signal.SIGCONT)
        terminal.type("SELECT 7 * 11;\r", "77", ready)
        terminal.type("\x04")
        assert terminal.process.wait(60) == 0


def test_the_terminal_is_raw_once_the_prompt_shows(site, build):
    """A Ctrl-D that is typed before the switch to raw mode would be lost."""
    serve(site)
    command = [build / "freshet", "sql", "-c", site.worker.file]
    with Terminal(command, {"FRESHET_HISTORY": ""}) as terminal:
        terminal.type("", "freshet=> ")
        for _ in range(200):
            terminal.type("\\timing\r", "Timing is", "freshet=> ")
            assert terminal.is_raw()
        terminal.type("\x04")
        assert terminal.process.wait(60) == 0


def test_control_status_and_history(site):
    site.table("ratios", "SELECT id, 100 / v AS ratio FROM items")
    stream, run = serve(site)
    command = site.worker.command

    def states(*names, status=0):
        report = json.loads(command("status", "--json", *names, status=status).stdout)
        items = [report["worker"] | {"name": "worker"}, *report["sources"], *report["tables"]]
        return report["from"], {item["name"]: item["state"] for item in items}

    assert_mentions(command("status").stdout, "items", "totals", "incremental", "All is well")
    assert command("pause", "totals", "ratios").stdout == "paused totals\npaused ratios\n"
    stream.insert((4, "b", 2))
    site.send()
    assert states("TOTALS") == ("worker", {"worker": "running", "totals": "paused"})
    assert_mentions(command("wait", "totals", status=1).stderr, "paused")
    command("refresh", "totals")
    site.assert_correct("totals")
    command("refresh", "--full", "totals")
    command("resume", "totals", "ratios")
    command("wait")
    site.assert_correct()

    history = json.loads(command("history", "totals", "--json").stdout)["history"]
    assert [(row["trigger"], row["rows_inserted"]) for row in history][-2:] == [
        ("manual", 1),
        ("build", 2),
    ]
    assert_mentions(command("history", "-n", "1").stdout, "inserted", "(1 row)")
    for arguments in [
        ["status", "total"],
        ["history", "total"],
        ["pause", "total"],
        ["wait", "total"],
    ]:
        assert_mentions(command(*arguments, status=2).stderr, 'Did you mean "totals"')
    for arguments in [["pause"], ["wait", "--timeout", "soon"], ["history", "-n", "0"]]:
        command(*arguments, status=2)

    stream.insert((5, "b", 0))
    site.send()
    command("wait", "ratios", status=1)
    site.await_table(run, "ratios", "failed")
    shown = command("status", status=1).stdout
    assert_mentions(shown, 'table "ratios" is failed', "division by zero", "remedy:", "on_error")
    command("status", "totals", "items")

    # Without an HTTP listener, `status` learns from the catalog whether the worker is alive.
    silent = site.second_worker()
    assert_mentions(silent.command("status", "totals").stderr, "catalog")
    assert_mentions(silent.command("pause", "totals", status=2).stderr, "no listener")
    run.kill()
    assert states(status=1) == (
        "catalog",
        {"worker": "down", "items": "running", "ratios": "failed", "totals": "running"},
    )
    assert_mentions(command("status", "totals", status=1).stdout, "is down", "freshet run")
    assert_mentions(silent.command("status", "totals", status=1).stdout, "is down")
    assert json.loads(command("history", "totals", "--json").stdout)["history"][-1] == history[-1]
    command("history", "absent", status=2)
