"""Fetches the Java servers with Maven, into a cache outside the checkout, and runs them."""

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rig.process import RigError

KAFKA_VERSION = "4.4.0"
DEBEZIUM_VERSION = "3.7.1.Final"

KAFKA = (
    f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}",
    f"org.apache.kafka:connect-runtime:{KAFKA_VERSION}",
    "org.slf4j:slf4j-simple:1.7.36",
)
KAFKA_3 = ("org.apache.kafka:kafka_2.13:3.9.1", "org.slf4j:slf4j-simple:1.7.36")
DEBEZIUM = (f"io.debezium:debezium-connector-postgres:{DEBEZIUM_VERSION}",)
DEBEZIUM_MARIADB = (f"io.debezium:debezium-connector-mariadb:{DEBEZIUM_VERSION}",)


def fetch(artifacts: Sequence[str]) -> Path:
    """Returns a folder with these `group:name:version` artifacts and their dependencies."""
    return _cached(artifacts, artifacts, "dependency:copy-dependencies", "-DincludeScope=runtime")


def unpack(archive: str) -> Path:
    """Returns a folder with the contents of a `group:name:version:type:classifier` archive."""
    return _cached((archive,), (), "dependency:unpack", f"-Dartifact={archive}")


def _cached(names: Sequence[str], dependencies: Sequence[str], *goal: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "freshet"
    folder = cache / f"jars-{hashlib.sha256(' '.join(names).encode()).hexdigest()[:12]}"
    if folder.is_dir():
        return folder
    print(f"Fetching {names[0]}", file=sys.stderr)
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as work:
        Path(work, "pom.xml").write_text(_pom(dependencies))
        maven = subprocess.run(
            ["mvn", "-B", "-q", *goal], cwd=work, capture_output=True, text=True, check=False
        )
        if maven.returncode != 0:
            raise RigError(f"Maven failed:\n{maven.stdout}{maven.stderr}")
        if not folder.is_dir():  # another run may have been quicker
            Path(work, "target", "dependency").rename(folder)
    return folder


def java(
    main_class: str,
    *arguments: str | Path,
    quick_start: bool = True,
    artifacts: Sequence[str] = KAFKA,
) -> list[str | Path]:
    """Returns the command that runs one of Kafka's programs.

    With `quick_start` the JVM skips its optimising compiler, so it starts sooner but runs slower.
    """
    return [
        "java",
        "-Xmx512m",
        "-XX:+UseSerialGC",
        f"-XX:TieredStopAtLevel={1 if quick_start else 4}",
        "-XX:-UsePerfData",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "-cp",
        fetch(artifacts) / "*",
        main_class,
        *arguments,
    ]


def _pom(artifacts: Sequence[str]) -> str:
    coordinates = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
    dependencies = "".join(
        f"<dependency>{coordinates.format(*artifact.split(':'))}</dependency>"
        for artifact in artifacts
    )
    return (
        f"<project><modelVersion>4.0.0</modelVersion>{coordinates.format('freshet', 'rig', 1)}"
        f"<dependencies>{dependencies}</dependencies></project>"
    )
