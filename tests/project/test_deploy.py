"""Tests the files in deploy/, and a worker with only the privileges that the manual lists."""

import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from rig.process import tied_to_parent
from support.compare import assert_mentions
from support.tables import ITEMS, TOTALS


@pytest.fixture
def deploy(checkout):
    return checkout / "deploy"


def test_an_ordinary_user_with_an_ordinary_role(site, build, scratch):
    role = f"{site.name}_worker"
    site.target.execute(
        f"CREATE ROLE {role} LOGIN PASSWORD 'hush';"
        f"REVOKE ALL ON DATABASE {site.name} FROM PUBLIC;"
        f"GRANT CONNECT, CREATE, TEMPORARY ON DATABASE {site.name} TO {role};"
        f"GRANT USAGE, CREATE ON SCHEMA public TO {role}"
    )
    stream = site.source(ITEMS)
    site.table("totals", TOTALS, partition_by="g")
    site.table("whole", TOTALS, refresh_mode="full")
    conninfo = site.target.conninfo.replace("user=postgres", f"user={role}")
    site.worker.configure(target={"conninfo": conninfo})
    home = shutil.copytree(site.worker.file.parent, scratch / role)
    home.chmod(0o777)
    program = shutil.copy(build / "freshet", home)
    user = "nobody" if os.geteuid() == 0 else None

    for n in range(2):
        stream.insert((n, "a", n), (10 + n, "b", None))
        site.send()
        for arguments in (["run", "--until-caught-up"], ["verify"]):
            command = tied_to_parent(
                [program, *arguments, "-c", "worker.conf"], signal.SIGKILL, user
            )
            # LeakSanitizer cannot inspect a process that has changed its user.
            env = {
                "PATH": os.environ["PATH"],
                "PGPASSWORD": "hush",
                "ASAN_OPTIONS": "detect_leaks=0",
            }
            subprocess.run(command, cwd=home, env=env, check=True)
        site.assert_correct()


def test_alerts_and_the_dashboard_use_metrics_that_exist(site, deploy, tmp_path):
    site.source(ITEMS)
    site.table("totals", TOTALS)
    site.serve()
    exported = set(
        re.findall(r"^\w+", site.worker.api.request("GET", "/metrics").body.decode(), re.M)
    )
    panels = json.loads((deploy / "grafana.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    rules = [{"record": f"q{n}", "expr": query} for n, query in enumerate(queries)]
    (tmp_path / "panels.json").write_text(json.dumps({"groups": [{"name": "g", "rules": rules}]}))
    for file in (deploy / "alerts.yaml", tmp_path / "panels.json"):
        subprocess.run(["promtool", "check", "rules", file], check=True)
        used = set(re.findall(r"\bfreshet_\w+", file.read_text()))
        assert used
        assert used <= exported


def test_the_recommended_connector_loses_nothing(live, deploy, freshet, tmp_path):
    site = live.site
    live.upstream.execute(
        "CREATE TABLE odd (id int PRIMARY KEY, n numeric, span interval, note text DEFAULT 'x');"
        "INSERT INTO odd VALUES (1, 1, '1 day', 'gone')"
    )
    file = deploy / "debezium.json"
    warnings = freshet.run(
        "init", "-o", tmp_path / "new", "--from", live.upstream.conninfo, "--connector", file
    ).stderr
    assert "warning" not in warnings
    own = ("database.", "slot.", "publication.", "topic.prefix")
    live.capture(**{k: v for k, v in json.loads(file.read_text()).items() if not k.startswith(own)})
    live.upstream.execute("TRUNCATE odd; INSERT INTO odd VALUES (2, 'NaN', '1 mon 2 days', NULL)")
    site.worker.configure(kafka={"transaction_topic": f"{site.name}.transaction"})
    run = site.worker.serve()
    site.worker.sql("CREATE SOURCE odd (id int PRIMARY KEY, n numeric, span interval, note text)")
    site.worker.sql("CREATE DYNAMIC TABLE t WITH (freshness = '100 ms') AS SELECT * FROM odd")
    live.await_equal(run, "t", "SELECT * FROM odd")


def test_the_worker_files_are_valid(deploy, checkout, freshet, tmp_path):
    manifests = (deploy / "kubernetes.yaml").read_text()
    (tmp_path / "pod.conf").write_text(re.findall(r"conf: \|\n(.*?)\n---", manifests, re.S)[0])
    names = ("NAME", "BROKERS", "TOPIC_PREFIX", "TOKEN")
    env = {f"FRESHET_{name}": "a-long-enough-value" for name in names}
    env |= {"FRESHET_TARGET": "dbname=x", "POD_IP": "127.0.0.1"}
    for folder in ("sources.d", "tables.d"):
        (tmp_path / folder).mkdir()
    for file in (
        shutil.copy(deploy / "freshet.conf", tmp_path),
        deploy / "container.conf",
        tmp_path / "pod.conf",
    ):
        freshet.start("check", "-c", file, checkout / "etc" / "sources.d", env=env).expect_exit()


def test_the_man_page_and_completion_know_every_option(deploy, build, freshet):
    def output(*command):
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def complete(*words):
        script = (
            'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _freshet; echo ${COMPREPLY[*]}'
        )
        return output(
            "bash", "-c", script, deploy / "completion.bash", build / "freshet", *words
        ).split()

    assert complete("re") == ["resume", "refresh", "reload", "replay", "record"]
    assert complete("replay", "--in") == ["--input", "--initial", "--into"]
    page = output(deploy / "man-page", build / "freshet").replace("\\-", "-")
    for command in complete(""):
        section = page.split(f".SS {command}\n")[1].split("\n.S")[0]
        assert_mentions(section, *complete(command, "--"))
        assert section.count(".TP") == len(complete(command, "--"))
