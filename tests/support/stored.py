"""Saves a worker's state folder, target and backup topics as a fixture, and restores them."""

import json
import subprocess
import tarfile
from base64 import b64decode, b64encode

from rig.kafka import Record
from rig.postgres import BIN


def save_fixture(site, folder, backup_topics):
    folder.mkdir(parents=True)
    with tarfile.open(folder / "state.tar.gz", "w:gz") as archive:
        archive.add(site.worker.state, ".")
    with (folder / "target.dump").open("wb") as file:
        subprocess.run([BIN / "pg_dump", "-Fc", site.target.conninfo], stdout=file, check=True)
    backups = {
        topic: [
            [part and b64encode(part).decode() for part in record[:2]]
            for record in site.kafka.read_all(topic)
        ]
        for topic in backup_topics
    }
    (folder / "backups.json").write_text(json.dumps(backups) + "\n")


def restore_state_and_target(site, folder):
    with tarfile.open(folder / "state.tar.gz") as archive:
        archive.extractall(site.worker.state)
    subprocess.run(
        [BIN / "pg_restore", "-d", site.target.conninfo, folder / "target.dump"], check=True
    )


def restore_backups(site, folder):
    for topic, records in json.loads((folder / "backups.json").read_text()).items():
        site.kafka.create_topic(topic, cleanup_policy="compact")
        site.kafka.send(topic, [Record(*(part and b64decode(part) for part in r)) for r in records])
