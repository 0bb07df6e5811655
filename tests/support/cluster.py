"""Starts workers of one cluster, and finds which of them runs what."""

from collections import Counter

from rig.process import wait_until

QUICK_FAILOVER = ["session.timeout.ms=6000"]


class Cluster:
    def __init__(self, site):
        self.site = site
        self.runs = {}

    def join(self, folder):
        worker = self.site.second_worker(folder)
        worker.configure(
            cluster={"enable": True},
            kafka={"properties": QUICK_FAILOVER},
            state={"backup": "on", "checkpoint_interval": "1 second"},
        )
        self.runs[worker] = worker.serve()
        return worker

    def owners(self, asked):
        """Returns the worker that runs each source and table, according to the worker `asked`."""
        by_url = {worker.api.url: worker for worker in self.runs}
        status = asked.api.get("status")
        return {s["name"]: by_url.get(s["worker"]) for s in status["sources"] + status["tables"]}

    def await_balanced(self, *workers):
        """Waits until only these workers run flows, and each runs about the same number."""
        seen = {}

        def is_settled():
            seen.update(self.owners(workers[0]))
            shares = Counter(seen[s["name"]] for s in workers[0].api.get("sources")["sources"])
            even = max(shares.values()) - min(shares[worker] for worker in workers) <= 1
            return even and set(seen.values()) <= set(workers)

        wait_until(is_settled, "the flows to be shared")
        return seen

    def wait(self, asked):
        self.site.send()
        asked.api.post("wait", timeout="1 minute")
