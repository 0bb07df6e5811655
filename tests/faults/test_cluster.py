"""Tests that workers with the same name share the flows, and take over from each other."""

import signal

from rig.events import Table
from support.cluster import Cluster
from support.compare import assert_mentions
from support.load import QUERIES, Load
from support.tables import ITEMS, TOTALS


def define_flows(site, count):
    streams = [site.source(Table(f"s{n}", ITEMS.columns, ITEMS.key)) for n in range(count)]
    for n, stream in enumerate(streams):
        site.table(f"t{n}", TOTALS.replace("items", f"s{n}"))
        stream.insert((1, "a", n))
    return streams


def test_joining_and_leaving_move_only_what_must_move(site):
    streams = define_flows(site, 4)
    cluster = Cluster(site)
    first, second = cluster.join("a"), cluster.join("b")
    before = cluster.await_balanced(first, second)
    third = cluster.join("c")
    after = cluster.await_balanced(first, second, third)
    assert {after[name] for name in after if after[name] != before[name]} == {third}
    assert all(after[f"s{n}"] == after[f"t{n}"] for n in range(4))

    cluster.runs[first].stop()
    last = cluster.await_balanced(second, third)
    assert all(last[name] == owner for name, owner in after.items() if owner != first)
    for stream in streams:
        stream.insert((2, "b", 7))
    cluster.wait(third)
    site.assert_correct()


def test_any_worker_answers_any_request(site):
    streams = define_flows(site, 2)
    cluster = Cluster(site)
    workers = [cluster.join("a"), cluster.join("b")]
    owners = cluster.await_balanced(*workers)
    [other] = [worker for worker in workers if worker != owners["s0"]]
    cluster.wait(other)

    other.sql("CREATE DYNAMIC TABLE made WITH (freshness = '100 ms') AS SELECT sum(v) FROM s0")
    assert site.rows("made") == [("0",)]
    assert other.sql("SELECT count(*) FROM s0")["rows"] == [["1"]]
    assert other.api.get("tables/made")["worker"] == owners["s0"].api.url
    other.command("pause", "made")
    assert other.api.request("GET", "/connectors/made/status").json["tasks"][0]["state"] == "PAUSED"
    streams[0].insert((2, "b", 5))
    site.send()
    other.command("refresh", "made")
    assert site.rows("made") == [("5",)]
    other.sql("DROP DYNAMIC TABLE made")
    assert all("made" not in cluster.owners(worker) for worker in workers)

    # A join merges the two flows into one.
    joined = "SELECT s0.g, s0.v + s1.v AS v FROM s0 JOIN s1 USING (id)"
    other.sql(f"CREATE DYNAMIC TABLE joined WITH (freshness = '100 ms') AS {joined}")
    streams[1].insert((2, "b", 6))
    cluster.wait(other)
    site.assert_correct()
    assert sorted(site.rows("joined")) == sorted(site.oracle.rows(joined))
    assert len(set(cluster.owners(other).values())) == 1
    assert_mentions(other.command("status").stdout, "joined", "s0", "s1")


def test_three_workers_survive_a_kill_a_freeze_and_an_empty_disk(site):
    load = Load(site)
    streams = define_flows(site, 2)
    site.send()
    cluster = Cluster(site)
    workers = [cluster.join(folder) for folder in "abc"]

    def watch():
        """Returns the worker that runs the flow under load, after seeing it publish."""
        owner = cluster.await_balanced(*workers)["items"]
        for _ in range(2):
            load.await_progress(cluster.runs[owner])
            load.observe()
        return owner

    with load:
        killed = watch()
        cluster.runs[killed].kill()
        workers.remove(killed)
        frozen = watch()
        cluster.runs[frozen].send_signal(signal.SIGSTOP)
        workers.remove(frozen)
        watch()
        cluster.runs[frozen].send_signal(signal.SIGCONT)
        workers.append(frozen)
        watch()

    cluster.wait(workers[0])
    for worker in workers:
        cluster.runs[worker].stop()
    for stream in (load.stream, *streams):
        site.kafka.trim(stream.topic)
    with load:
        workers[:] = [cluster.join("empty")]
        watch()
    for stream in streams:
        stream.insert((2, "b", 7))
    cluster.wait(workers[0])
    site.assert_correct(*QUERIES, "t0", "t1")
    load.assert_observations_correct(at_least=8)
