"""Runs each cmocka program under tests/unit and tests/oracle."""

import os
import subprocess
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]


def programs(pattern):
    sources = (path for path in sorted(TESTS.glob(pattern)) if "main(" in path.read_text())
    return [str(path.relative_to(TESTS).with_suffix("")) for path in sources]


def run_program(path, checkout, **environment):
    done = subprocess.run(
        [path],
        cwd=checkout,
        env={"UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1", **os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    if done.returncode != 0 or "[       OK ]" not in done.stdout:
        pytest.fail(f"status {done.returncode}\n{done.stdout[-10000:]}", pytrace=False)


@pytest.mark.parametrize("program", programs("unit/**/*.c"))
def test_unit(program, build, checkout):
    run_program(build / "tests" / program, checkout)


@pytest.mark.parametrize("program", programs("oracle/*.c"))
def test_oracle(program, build, checkout, database):
    run_program(build / "tests" / program, checkout, FRESHET_TEST_CONNINFO=database.conninfo)
