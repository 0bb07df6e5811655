"""Tests that docs/functions.md matches the registries of functions and aggregates."""

import re
import subprocess


def test_the_page_is_current(build, checkout):
    generated = subprocess.check_output([build / "tests/tools/function_page"], encoding="utf-8")
    page = (checkout / "docs/functions.md").read_text(encoding="utf-8")
    assert page == generated, "docs/functions.md is stale: run `make docs`"


def test_the_page_lists_at_least_120_functions(checkout):
    lines = (checkout / "docs/functions.md").read_text(encoding="utf-8").splitlines()
    cells = [line.split(" | ")[0] for line in lines if line.startswith("| `")]
    assert len(set(re.findall(r"`([a-z]\w*)`", " ".join(cells)))) >= 120
