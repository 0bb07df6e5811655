"""The fixtures that all tests share.

Servers last for the whole run. Databases, topics and `freshet` processes last for one test.
"""

import os
import re
import signal
from pathlib import Path

import pytest
from xdist.scheduler import LoadFileScheduling

from rig.apicurio import Apicurio
from rig.connect import Connect
from rig.freshet import Freshet
from rig.kafka import Kafka
from rig.postgres import Postgres
from rig.process import scratch_folder
from support.cases import ORACLE_DEFINITIONS
from support.live import Live
from support.replay import Replay
from support.site import Site

LONGEST_FILES = (
    "campaign",
    "cluster",
    "differential",
    "doubts_settled",
    "encodings",
    "random_queries",
    "real_schema",
    "reconciliation",
    "transactions",
    "transaction_tables",
)


def pytest_addoption(parser):
    parser.addoption("--counts", type=Path, help="write the numbers passed and failed to this file")


def pytest_configure():
    # pytest runs the fixtures' clean-up after a KeyboardInterrupt.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A shell's background job ignores SIGINT, and the programs under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """Runs the longest files first, so that the processes of a parallel run end together."""
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in LONGEST_FILES)


class ByFileAndSeed(LoadFileScheduling):
    """Gives a file's tests to one process for each of its seeds, which share no fixture."""

    def _split_scope(self, nodeid):
        return super()._split_scope(nodeid) + "".join(re.findall(r"\[seed\d+", nodeid))


def pytest_xdist_make_scheduler(config, log):
    return ByFileAndSeed(config, log) if config.getoption("dist") == "loadfile" else None


def pytest_terminal_summary(terminalreporter, config):
    if path := config.getoption("--counts", None):
        passed, failed, errors = (
            {report.nodeid for report in terminalreporter.stats.get(outcome, [])}
            for outcome in ("passed", "failed", "error")
        )
        path.write_text(f"{len(passed - errors)} {len(failed | errors)}\n")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Shows what the last freshet processes of a failed test logged."""
    report = yield
    if call.when == "call" and report.failed and "freshet" in item.funcargs:
        report.sections += [("freshet", str(run)) for run in item.funcargs["freshet"].runs[-3:]]
    return report


@pytest.fixture(scope="session")
def checkout(pytestconfig):
    """The root folder of the repository."""
    return pytestconfig.rootpath


@pytest.fixture(scope="session")
def build(checkout):
    """The build folder that holds the program under test."""
    return checkout / os.environ.get("FRESHET_BUILD", "build-asan")


@pytest.fixture(scope="session")
def scratch():
    with scratch_folder() as folder:
        yield folder


@pytest.fixture(scope="session")
def postgres(scratch):
    with Postgres(scratch / "postgres") as server:
        yield server


@pytest.fixture(scope="session")
def kafka(scratch):
    with Kafka(scratch / "kafka") as server:
        yield server


@pytest.fixture(scope="session")
def connect(scratch, kafka):
    with Connect(scratch / "connect", kafka) as server:
        yield server


@pytest.fixture(scope="session")
def apicurio(scratch):
    with Apicurio(scratch / "apicurio") as server:
        yield server


@pytest.fixture
def database(postgres):
    """An empty database, which a `site` uses as its target."""
    created = postgres.create_database()
    yield created
    postgres.drop_database(created)


@pytest.fixture
def oracle(postgres):
    """A database in which PostgreSQL computes the expected answers."""
    created = postgres.create_database()
    created.execute(ORACLE_DEFINITIONS)
    yield created
    postgres.drop_database(created)


@pytest.fixture
def freshet(build, tmp_path):
    with Freshet(build / "freshet", tmp_path / "runs") as program:
        yield program


@pytest.fixture
def replay(freshet, tmp_path):
    return Replay(freshet, tmp_path)


@pytest.fixture
def site(kafka, database, oracle, freshet, tmp_path):
    """A test deployment whose change events the test writes itself."""
    return Site(freshet, tmp_path, kafka, database, oracle)


@pytest.fixture
def live(site, connect):
    """A test deployment whose change events come from real Debezium."""
    with Live(site, connect) as stack:
        yield stack
