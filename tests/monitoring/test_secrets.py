"""Tests that passwords in the worker file work, and are never printed or stored."""

import pytest

from rig.process import wait_until
from support.tables import ITEMS, TOTALS

PASSWORD = "correct-horse-battery"


@pytest.fixture
def role(site):
    site.target.execute(
        f"CREATE ROLE {site.name} LOGIN PASSWORD '{PASSWORD}';"
        f"ALTER DATABASE {site.name} OWNER TO {site.name}"
    )
    site.source(ITEMS).insert((1, "a", 5))
    site.table("totals", TOTALS)
    return site.name


def assert_password_absent(*runs):
    for run in runs:
        assert PASSWORD not in run.stdout + run.stderr


def test_a_password_from_the_environment(site, role, freshet, monkeypatch):
    monkeypatch.setenv("TARGET_PASSWORD", PASSWORD)
    conninfo = f"{site.target.conninfo} user={role} password=${{env:TARGET_PASSWORD}}"
    site.worker.configure(target={"conninfo": conninfo})

    assert_password_absent(
        site.catch_up(), freshet.run("check", "-c", site.worker.file, "--explain")
    )

    site.assert_correct()
    catalog = site.target.value("SELECT schema_to_xml('freshet', false, false, '')")
    assert "totals" in catalog
    assert PASSWORD not in catalog


@pytest.mark.parametrize(
    "conninfo",
    [
        "host=127.0.0.1 port={port} user={role} password={password}-wrong",
        "postgresql://{role}:{password}-wrong@127.0.0.1:{port}/{role}",
        "host=127.0.0.1 port={port} password=unquoted {password}",
        "postgresql://{role}:{password}%zz@127.0.0.1:{port}/{role}",
    ],
    ids=["wrong", "wrong_in_uri", "malformed", "malformed_uri"],
)
def test_a_refused_connection_string(site, role, conninfo):
    conninfo = conninfo.format(port=site.target.port, role=role, password=PASSWORD)
    site.worker.configure(target={"conninfo": conninfo})
    run = site.worker.start()

    wait_until(lambda: not run.is_alive or "authentication failed" in run.stderr, "the refusal")

    assert run.stderr
    assert_password_absent(run)


def test_a_refused_kafka_property(site, role):
    site.worker.configure(
        kafka={"properties": [f"sasl.password={PASSWORD}", f"pasword={PASSWORD}"]}
    )
    run = site.worker.start()
    run.process.wait(60)

    assert run.process.returncode != 0
    assert "pasword" in run.stderr
    assert_password_absent(run)
