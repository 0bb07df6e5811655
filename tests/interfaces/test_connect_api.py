"""Tests Freshet's Kafka Connect API, in part by sending the real one the same requests."""

import re

import pytest

from rig.api import Api
from rig.process import HOST, wait_until
from support.compare import assert_mentions
from support.tables import ITEMS, TOTALS

# JSON objects whose keys vary with the data, so that their members are not compared.
OPEN_OBJECTS = {"config", "partition", "offset"}


def shape(value, name=None):
    """Reduces JSON to its member names and types. A list has the shape of its first item."""
    if isinstance(value, dict):
        members = {k: shape(v, k) for k, v in value.items() if k != "order"}  # Kafka 3's name
        return "object" if name in OPEN_OBJECTS else members
    if isinstance(value, list):
        return [shape(item) for item in value[:1]]
    return None if value is None else type(value).__name__


def shapes_agree(ours, theirs):
    """Whether two shapes are compatible. A null or an empty list matches anything."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(shapes_agree(ours[k], theirs[k]) for k in ours)
    if isinstance(ours, list) and isinstance(theirs, list):
        return all(map(shapes_agree, ours, theirs))
    return ours is None or theirs is None or ours == theirs


def request_when_free(api, method, path, body):
    """Kafka Connect refuses a request while it rebalances, and expects it to be sent again."""
    replies = []

    def is_answered():
        reply = api.request(method, path, body)
        replies.append(reply)
        return reply.status < 409 or not re.search(rb"rebalance|stale configuration", reply.body)

    wait_until(is_answered, "the end of a rebalance")
    return replies[-1]


def request_every_route(api, config, change, send=Api.request):
    """Yields each request with its status and the shape of its reply. `send` makes the request."""
    plugin = "/connector-plugins/" + config["connector.class"].rpartition(".")[2]
    home = "/connectors/toured"

    def request_shape(method, path, body=None):
        reply = send(api, method, path, body)
        path = path.replace(plugin, "/PLUGIN")
        return method, path, reply.status, shape(reply.json) if reply.body else "nothing"

    def await_state(state):
        def is_settled():
            status = api.request("GET", f"{home}/status").json
            tasks = [task["state"] for task in status.get("tasks", [])]
            return status.get("connector", {}).get("state") == state and tasks == (
                [] if state == "STOPPED" else [state]
            )

        wait_until(is_settled, state)

    for path in ("/", "/health", "/connectors", "/connector-plugins", f"{plugin}/config"):
        yield request_shape("GET", path)
    yield request_shape("GET", "/connector-plugins/Nothing/config")
    yield request_shape("PUT", f"{plugin}/config/validate", {**config, "name": "toured"})
    yield request_shape(
        "PUT", f"{plugin}/config/validate", {"connector.class": config["connector.class"]}
    )
    for tail in ("", "/config", "/status", "/tasks", "/offsets", "/tasks/0/status"):
        yield request_shape("GET", home + tail)
    yield request_shape("PUT", f"{home}/pause")
    yield request_shape("DELETE", home)
    yield request_shape(
        "POST", "/connectors", {"name": "toured", "config": {"connector.class": "Nothing"}}
    )
    yield request_shape("POST", "/connectors", {"name": "toured", "config": config})
    await_state("RUNNING")
    yield request_shape("POST", "/connectors", {"name": "toured", "config": config})
    yield request_shape("PUT", f"{home}/config", {**config, "name": "other"})
    for tail in ("", "/status", "/tasks", "/tasks/0/status", "/tasks/7/status", "/topics"):
        yield request_shape("GET", home + tail)
    assert api.request("GET", f"{home}/config").json == {**config, "name": "toured"}
    expanded = api.request("GET", "/connectors?expand=status&expand=info").json
    yield "expand", shape(expanded["toured"])
    yield request_shape("PUT", f"{home}/topics/reset")
    yield request_shape("PUT", f"{home}/config", config)
    yield request_shape("PATCH", f"{home}/config", change)
    await_state("RUNNING")
    for tail in ("/restart", "/tasks/0/restart", "/restart?includeTasks=true&onlyFailed=true"):
        yield request_shape("POST", home + tail)
        await_state("RUNNING")
    yield request_shape("DELETE", f"{home}/offsets")
    for action, state in (("pause", "PAUSED"), ("resume", "RUNNING"), ("stop", "STOPPED")):
        yield request_shape("PUT", f"{home}/{action}")
        await_state(state)
        yield request_shape("GET", f"{home}/status")
    yield request_shape("GET", f"{home}/offsets")
    yield request_shape("PATCH", f"{home}/offsets", {"offsets": []})
    yield request_shape("DELETE", f"{home}/offsets")
    yield request_shape("DELETE", home)
    yield request_shape("GET", "/admin/loggers/root")
    yield request_shape("GET", "/admin/loggers/nothing")
    for body in ({}, {"level": "LOUD"}):
        yield request_shape("PUT", "/admin/loggers/root", body)
    yield request_shape("PUT", "/admin/loggers/some.package", {"level": "WARN"})
    yield request_shape("PUT", "/admin/loggers/some.package?scope=cluster", {"level": "WARN"})


def test_codes_and_shapes_are_kafka_connects(site, connect):
    site.oracle.execute(f"{ITEMS.create_sql} INSERT INTO items VALUES (1, 'a', 1)")
    debezium = {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.hostname": HOST,
        "database.port": str(site.oracle.port),
        "database.user": "postgres",
        "database.dbname": site.oracle.name,
        "plugin.name": "pgoutput",
        "topic.prefix": f"{site.name}_toured",
        "slot.name": f"{site.name}_toured",
        "slot.drop.on.stop": "true",
        "snapshot.mode": "when_needed",
        "topic.creation.default.replication.factor": "1",
        "topic.creation.default.partitions": "1",
    }
    theirs = list(
        request_every_route(
            Api(connect.port), debezium, {"poll.interval.ms": "100"}, request_when_free
        )
    )

    site.source(ITEMS).insert((1, "a", 1))
    site.serve()
    table = {"connector.class": "DynamicTable", "query": TOTALS, "freshness": "100 ms"}
    ours = list(request_every_route(site.worker.api, table, {"freshness": "200 ms"}))
    differing = [
        f"\n{mine}\n{real}"
        for mine, real in zip(ours, theirs, strict=True)
        if mine[:-1] != real[:-1] or not shapes_agree(mine[-1], real[-1])
    ]
    assert not differing, "".join(differing)


@pytest.fixture
def served(site):
    """A source and a table that were both made as connectors."""
    stream = site.source(ITEMS, 2)
    site.table("totals", TOTALS)
    for file in site.worker.definitions.iterdir():
        file.unlink()
    run = site.serve()
    configs = {
        "items": {"connector.class": "Source", "columns": ITEMS.columns_sql, "tasks.max": 1},
        "totals": {"connector.class": "DynamicTable", "query": TOTALS, "freshness": "100 ms"},
    }
    for name, config in configs.items():
        assert site.worker.api.request("PUT", f"/connectors/{name}/config", config).status == 201
    stream.insert(*((n, f"g{n % 3}", n) for n in range(20)))
    site.wait()
    return stream, run


def test_connectors_do_the_work_and_outlast_a_restart(site, served):
    stream, run = served
    api = site.worker.api
    site.assert_correct()
    before = api.request("GET", "/connectors/?expand=info").json
    assert before["items"]["info"]["config"]["tasks.max"] == "1"
    offsets = api.request("GET", "/connectors/totals/offsets").json["offsets"]
    ends = site.kafka.end_offsets(stream.topic)
    assert {o["partition"]["kafka_partition"]: o["offset"]["kafka_offset"] for o in offsets} == ends
    assert_mentions(api.request("DELETE", "/connectors/items").json["message"], "totals")

    assert api.request("PUT", "/connectors/items/stop").status == 204
    run.stop()
    assert site.kafka.committed(site.name, stream.topic) == ends
    site.worker.serve()
    assert api.request("GET", "/connectors/?expand=info").json["totals"] == before["totals"]
    assert api.request("GET", "/connectors/items/status").json["connector"]["state"] == "STOPPED"
    stream.delete(stream.rows[0])
    assert api.request("PUT", "/connectors/items/resume").status == 202
    site.wait()
    site.assert_correct()


def test_another_spelling_of_a_name_changes_nothing(site, served):
    api = site.worker.api
    config = {"connector.class": "DynamicTable", "query": "SELECT 1 AS one FROM items"}
    for reply in (
        api.request("POST", "/connectors", {"name": "public.totals", "config": config}),
        api.request("PUT", "/connectors/public.totals/config", config),
    ):
        assert reply.status == 400
        assert_mentions(reply.json["message"], 'must be written "totals"')
    assert api.request("GET", "/connectors/totals/config").json["query"] == TOTALS


def test_new_offsets_mean_a_new_mirror(site, served):
    stream, _ = served
    api = site.worker.api
    ends = site.kafka.end_offsets(stream.topic)
    everything = list(stream.rows)
    stream.insert((100, "late", 1))
    site.wait()

    def rewind(method, body=None):
        assert api.request("PUT", "/connectors/items/stop").status == 204
        assert api.request(method, "/connectors/items/offsets", body).status == 200
        assert api.request("PUT", "/connectors/items/resume").status == 202
        site.wait()

    places = [
        {
            "partition": {"kafka_topic": stream.topic, "kafka_partition": partition},
            "offset": {"kafka_offset": end},
        }
        for partition, end in ends.items()
    ]
    assert api.request("PUT", "/connectors/items/stop").status == 204
    refusal = api.request("PATCH", "/connectors/items/offsets", {"offsets": places})
    assert_mentions(refusal.json["message"], 'history = "partial"')
    assert api.request("PATCH", "/connectors/items/config", {"history": "partial"}).status == 200
    rewind("PATCH", {"offsets": places})
    stream.rows = [(100, "late", 1)]
    site.assert_correct()
    rewind("DELETE")
    stream.rows += everything
    site.assert_correct()


def test_validation_blames_the_setting_and_a_failure_shows_in_the_task(site, served):
    stream, run = served
    api = site.worker.api
    good = {"name": "t", "connector.class": "DynamicTable", "query": TOTALS}
    for culprit, value in (("query", "SELECT nothing FROM items"), ("freshness", "soon")):
        path = "/connector-plugins/DynamicTable/config/validate"
        verdict = api.request("PUT", path, {**good, culprit: value}).json
        assert verdict["error_count"] == 1
        assert [c["value"]["name"] for c in verdict["configs"] if c["value"]["errors"]] == [culprit]

    stream.insert((50, "a", "not a number"))
    site.send()
    site.await_source(run, "items", "failed")
    [task] = api.request("GET", "/connectors/items/status").json["tasks"]
    assert task["state"] == "FAILED"
    assert_mentions(task["trace"], stream.topic, '"v"')


def test_a_query_on_a_paused_source_that_is_behind_says_so(site):
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    site.serve()
    assert site.worker.api.request("PUT", "/connectors/items/pause").status == 202
    stream.insert((1, "a", 5))
    site.send()
    refusal = site.refusal("SELECT * FROM items")
    assert_mentions(refusal, 'source "items" is paused', "Resume")
    assert "null" not in refusal
