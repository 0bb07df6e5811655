"""Runs scripts/demo for a few seconds, with the binary under test."""

import os
import subprocess


def test_the_demo_ends_with_tables_equal_to_postgresqls_answer(checkout, build):
    demo = subprocess.run(
        [checkout / "scripts" / "demo", "--seconds", "3"],
        env={**os.environ, "FRESHET_BUILD": str(build)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert demo.returncode == 0, demo.stdout + demo.stderr
    assert demo.stdout.count("equal to PostgreSQL's own answer") == 3
