"""Injects faults into a running worker and its servers, for the fault campaign.

Each name in FAULTS is a method of Faults that causes one kind of fault.
"""

import resource
import signal
import subprocess
import time
from contextlib import suppress

import psycopg

from rig.api import Api
from rig.postgres import BIN
from rig.process import RigError, wait_until
from support.compare import assert_mentions

# Each fault's weight in the random choice. Faults that restart a Java server are rare, because
# those servers take long to start.
FAULTS = {
    "kill": 14,
    "stop": 4,
    "freeze": 8,
    "restart_kafka": 2,
    "restart_postgres": 4,
    "restart_connector": 6,
    "kill_connect": 1,
    "cut_at_commit": 14,
    "fill_disk": 8,
    "damage_state": 10,
    "delete_state": 6,
    "restore_target": 6,
    "damage_storage": 9,
    "compact_topic": 2,
    "step_clock": 6,
}


class Faults:
    def __init__(self, workload, postgres, proxy, rng):
        self.remedy_count = 0  # how often the worker exited with advice on what to do
        self._workload, self._site, self._worker = workload, workload.site, workload.site.worker
        self._postgres, self._proxy, self._rng = postgres, proxy, rng
        self._skew = self._worker.file.with_name("skew")
        self._worker.configure(target={"conninfo": proxy.conninfo})
        self._start()
        self.recover()

    def inject(self, name):
        try:
            getattr(self, name)()
        except (RigError, ProcessLookupError):
            # The worker may exit at any time, when it finds the damage of an earlier fault.
            if self.run.process.poll() != 1:
                raise
        self.recover()

    def recover(self):
        """Waits until new events are published again.

        If the worker exits, this follows the advice in its last message and starts it again.
        """
        ends = {p: end + 1 for p, end in self._site.kafka.end_offsets(self._workload.topic).items()}
        while True:
            try:
                wait_until(
                    lambda: not self.run.is_alive or self._has_recovered(ends), "the recovery", 120
                )
            except Exception as error:
                query = "SELECT table_name, partition, next_offset FROM freshet.progress"
                error.add_note(f"{ends} against {self._site.target.rows(query)}\n{self.run}")
                raise
            if self.run.is_alive:
                return
            self.run.expect_exit(1)
            self.remedy_count += 1
            advice = self.run.stderr.splitlines()[-1]
            if "Delete the folder" in advice or "an empty folder" in advice:
                self._worker.delete_state()
            else:
                assert_mentions(advice, "Make room")
            self._start()

    def kill(self):
        self.run.kill()
        self._pause(0.3)
        self._start()

    def stop(self):
        self.run.stop()
        self._start()

    def freeze(self):
        self.run.send_signal(signal.SIGSTOP)
        self._pause(1.5)
        self.run.send_signal(signal.SIGCONT)

    def restart_kafka(self):
        self._site.kafka.kill()
        self._site.kafka.start()

    def restart_postgres(self):
        self._rng.choice([self._postgres.stop, self._postgres.kill])()
        self._postgres.start()
        self.restart_connector()

    def restart_connector(self):
        path = f"/connectors/{self._site.name}/tasks/0/restart"
        api = Api(self._workload.live.connect.port)
        wait_until(lambda: api.request("POST", path).status == 204, "Connect to take a restart")

    def kill_connect(self):
        self._workload.live.connect.kill()
        self._workload.live.connect.start()

    def cut_at_commit(self):
        self._proxy.lose(self._rng.choice(["commit", "answer"]), then="close")
        self.run.wait_until(lambda: self._proxy.has_triggered, "a commit", 120)
        if self._rng.random() < 0.3:
            self.kill()

    def fill_disk(self):
        """Limits file sizes to just over the log's size, so the kernel refuses a checkpoint."""
        pid, unlimited = self.run.process.pid, resource.RLIM_INFINITY
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (len(self.run.stderr) + 3000, unlimited))
        self._pause(1.5, least_s=0.6)
        if self.run.is_alive:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))

    def damage_state(self):
        self.run.kill()
        files = sorted(
            p for p in self._worker.state.rglob("*") if p.is_file() and "live" not in p.parts
        )
        file = self._rng.choice(files)
        data = bytearray(file.read_bytes())
        how = self._rng.choice(["flip", "cut", "delete"])
        if how == "delete" or not data:
            file.unlink()
        else:
            at = self._rng.randrange(len(data))
            data[at] ^= 0x55
            file.write_bytes(data if how == "flip" else data[:at])
        self._start()

    def delete_state(self):
        self.run.kill()
        self._worker.delete_state()
        self._start()

    def restore_target(self):
        target = self._site.target
        backup = subprocess.check_output([BIN / "pg_dump", target.conninfo])
        self._pause(0.5)
        is_running = self._rng.random() < 0.5
        if not is_running:
            self.run.kill()
        wipe = b"DROP SCHEMA freshet, freshet_data, public CASCADE; CREATE SCHEMA public;\n"
        psql = [BIN / "psql", "-X1q", "-vON_ERROR_STOP=1", target.conninfo]

        def restore():  # PostgreSQL may abort it to end a deadlock
            done = subprocess.run(psql, input=wipe + backup, capture_output=True, check=False)
            assert done.returncode == 0 or b"deadlock" in done.stderr, done.stderr
            return done.returncode == 0

        with self._workload.observer_lock:
            wait_until(restore, "the restore")
        if not is_running:
            self._start()

    def damage_storage(self):
        """Truncates or drops a storage table, and pauses the observer until it is repaired."""
        name = self._rng.choice(list(self._workload.tables))
        statement = self._rng.choice(["TRUNCATE {}", "DROP TABLE {} CASCADE"])

        def is_repaired():
            try:
                self._workload.check(name)
            except (AssertionError, psycopg.Error):
                return False
            return True

        def damage():
            with suppress(psycopg.errors.DeadlockDetected):
                self._site.target.execute(statement.format(self._site.storage(name)))
                return True
            return False

        with self._workload.observer_lock:
            wait_until(damage, "the damage")
            self.run.wait_until(is_repaired, f"the repair of {name}")

    def compact_topic(self):
        """Compacts the topic between the worker's last checkpoint and its restart."""
        kafka, topic = self._site.kafka, self._workload.topic
        self.run.kill()
        self._pause(1, least_s=0.5)
        self._workload.history.await_offsets(kafka.end_offsets(topic))
        kafka.compact(topic)
        self._start()

    def step_clock(self):
        self._skew.with_suffix(".new").write_text(str(self._rng.randint(-30, 30) * 86_400_000))
        self._skew.with_suffix(".new").replace(self._skew)
        self._pause(0.5)

    def _has_recovered(self, ends):
        return " started" in self.run.stderr and self._workload.has_reached(ends)

    def _pause(self, most_s, least_s=0):
        time.sleep(self._rng.uniform(least_s, most_s))

    def _start(self):
        self.run = self._worker.start({"FRESHET_CLOCK_SKEW": str(self._skew)})
