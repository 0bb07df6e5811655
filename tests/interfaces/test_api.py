"""Tests the HTTP API: which requests it refuses, and what it reports."""

import base64
import json
import socket
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.api import ApiError
from rig.process import HOST
from support.compare import assert_mentions
from support.tables import ITEMS, TOTALS

TOKEN = "t0ken-that-must-not-show"
SECRET = "value-that-must-not-show"
PAUSE = "/api/v1/tables/totals/pause"


def serve_totals(site, env=None, **http):
    stream = site.source(ITEMS, partitions=2)
    site.table("totals", TOTALS)
    stream.insert((1, "a", 5), (2, "a", 10), (3, "b", 1))
    site.send()
    site.worker.api.token = http.get("token")
    site.worker.configure(http=http)
    run = site.worker.serve(env)
    site.worker.api.post("wait", timeout="1 minute")
    return stream, run


def refusal(call, *arguments, **members):
    with pytest.raises(ApiError) as caught:
        call(*arguments, **members)
    return caught.value


def test_requests_that_are_foreign_forged_or_malformed_change_nothing(site):
    _, run = serve_totals(site, allowed_hosts=["console.test"], max_body="64kB")
    api = site.worker.api
    own = f"{HOST}:{api.port}"
    for headers, status in [
        ({"Host": f"rebound.test:{api.port}"}, 403),
        ({"Host": f"{HOST}.rebound.test"}, 403),
        ({"Host": f"{own}@rebound.test"}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": f"http://{HOST}:{api.port + 1}"}, 403),
        ({"Origin": f"http://{own}.other.test"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Type": "text/plain; application/json"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
        ({"Content-Type": None}, 415),
    ]:
        reply = api.request("POST", PAUSE, {}, headers)
        assert (reply.status, reply.json["error_code"]) == (status, status), headers
    preflight = api.request("OPTIONS", PAUSE, headers={"Origin": "http://other.test"})
    assert preflight.status == 403
    assert not [name for name in preflight.headers if name.startswith("Access-Control")]
    assert api.request("GET", "/health", headers={"Host": "rebound.test"}).status == 403

    for headers in [
        {"Host": f"localhost:{api.port}"},
        {"Origin": f"http://{own}"},
        {"Host": "console.test:443", "Origin": "https://console.test:443"},
        {"Origin": "https://console.test"},
        {"Content-Type": "application/json; charset=utf-8"},
    ]:
        assert api.request("POST", "/api/v1/wait", {}, headers).status == 200, headers

    for path, body, status, words in [
        (PAUSE, b" " * 3_000_000, 413, "65536 bytes"),
        (PAUSE, b"[" * 60_000, 400, "nested"),
        (PAUSE, b'{"password": "' + SECRET.encode(), 400, "line 1"),
        (PAUSE, b"[]", 400, "object"),
        ("/api/v1/sql", b'{"sql": "\xff"}', 400, "invalid JSON"),
        ("/api/v1/sql", {"sql": "a\0b"}, 400, "invalid JSON"),
        ("/api/v1/sql", {}, 400, '"sql"'),
        ("/api/v1/sql", {"sql": 1}, 400, "a string"),
        ("/api/v1/sql", {"sql": "", "settings": {"a": 1}}, 400, "a string"),
        ("/api/v1/wait", {"timeuot": "1s"}, 400, "Did you mean"),
        ("/api/v1/wait", {"tables": [1]}, 400, "strings"),
        ("/api/v1/tables/total/pause", {}, 404, "totals"),
        ("/api/v1/tables/totals%00x/pause", {}, 400, "0x00"),
        ("/api/v1/tables/%ff/pause", {}, 400, "0xff"),
        ("/api/v1/nothing", {}, 404, "no route"),
    ]:
        reply = api.request("POST", path, body)
        assert reply.status == status, (path, reply.body)
        assert_mentions(reply.body.decode().replace('\\"', '"'), words)
        assert SECRET.encode() not in reply.body
    reply = api.request("GET", PAUSE)
    assert (reply.status, reply.headers["Allow"]) == (405, "POST")

    # A Content-Length that is too large is refused at once. A chunked body that is too large is
    # refused when it has ended.
    announced = api.connect()
    announced.request("POST", PAUSE, headers={"Content-Length": str(1 << 40)})
    assert announced.getresponse().status == 413
    chunked = api.connect()
    chunked.request("POST", PAUSE, iter([b" " * 40_000] * 3), {"Content-Type": "application/json"})
    assert chunked.getresponse().status == 413
    announced.close()
    chunked.close()

    # A client that stops sending delays neither other clients nor the worker's exit.
    with socket.create_connection((HOST, api.port)) as silent:
        silent.sendall(b"POST /api/v1/sql HTTP/1.1\r\nHost: localhost\r\n")
        with ThreadPoolExecutor(8) as pool:
            states = set(pool.map(lambda _: api.get("tables/totals")["state"], range(40)))
        assert states == {"running"}
        run.stop()


def test_a_token_and_tls(site, freshet, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    subprocess.run(
        [
            *["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-subj", "/CN=worker"],
            *["-pkeyopt", "ec_paramgen_curve:prime256v1", "-addext", f"subjectAltName=IP:{HOST}"],
            *["-keyout", key, "-out", certificate],
        ],
        check=True,
        capture_output=True,
    )
    api = site.worker.api
    api.tls = ssl.create_default_context(cafile=certificate)
    _, run = serve_totals(site, token=TOKEN, certificate_file=str(certificate), key_file=str(key))

    for header in [None, "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", TOKEN, "Basic !"]:
        for path in ["/api/v1/tables", "/api/v1/nothing"]:
            reply = api.request("GET", path, headers={"Authorization": header})
            assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer"), header
    reply = api.request("PUT", "/api/v1/sql", {}, {"Authorization": None})
    assert (reply.status, reply.headers["Allow"]) == (401, None)
    assert api.request("PUT", "/api/v1/sql", {}).headers["Allow"] == "POST"
    basic = base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    assert api.request("GET", "/api/v1/tables", None, {"Authorization": f"Basic {basic}"}).json
    assert api.request("GET", "/health", None, {"Authorization": None}).status == 200

    site.worker.command("status")
    trusting = {"FRESHET_CA_FILE": str(certificate)}
    for env, status, words in [
        ({**trusting, "FRESHET_TOKEN": TOKEN}, 0, ""),
        ({**trusting, "FRESHET_TOKEN": TOKEN + "x"}, 1, "token is wrong"),
        ({**trusting, "FRESHET_TOKEN": TOKEN + "\r\nX: y"}, 2, "invalid token"),
        (trusting, 1, "needs a token"),
        ({"FRESHET_TOKEN": TOKEN}, 1, "certificate"),
    ]:
        client = freshet.start("wait", "--url", api.url, env=env).expect_exit(status)
        assert_mentions(client.stderr, words)
    freshet.run("wait", "--url", f"https://user:{TOKEN}@{HOST}:{api.port}", status=2)
    run.stop()

    site.worker.configure(http={"key_file": str(certificate)})
    assert_mentions(site.worker.start().expect_exit(2).stderr, "cannot serve TLS", "PEM")
    assert not [run for run in freshet.runs if TOKEN in run.stdout + run.stderr]


def test_a_listener_must_be_safe_and_must_bind(site):
    site.source(ITEMS, partitions=0)
    worker = site.worker
    with socket.create_server((HOST, 0)) as taken:
        address = f"{HOST}:{taken.getsockname()[1]}"
        worker.configure(http={"listen": address})
        assert_mentions(worker.start().expect_exit(1).stderr, address, "in use")

    for listen, words in [
        ("0.0.0.0:8083", "http.token"),
        ("[::]:8083", "http.token"),
        ("127.0.0.1.worker.test:8083", "http.token"),
        ("8083", "a host and a port"),
        (f"{HOST}:65536", "a host and a port"),
    ]:
        worker.configure(http={"listen": listen})
        assert_mentions(worker.command("check", status=2).stderr, words)
    worker.configure(http={"listen": "0.0.0.0:8083", "token": TOKEN})
    worker.command("check")
    worker.configure(http={"token": f"{TOKEN} x"})
    assert TOKEN not in worker.command("check", status=2).stderr


def test_statements_expand_only_the_allowed_placeholders(site, tmp_path):
    (tmp_path / "open").write_text("lag=7 minutes\nother=8 minutes\n")
    (tmp_path / "closed").write_text(f"lag={SECRET}\n")
    allowed = ["env:LAG", "env:NO_DURATION", f"file:{tmp_path}/open:lag"]
    env = {"LAG": "9 minutes", "NO_DURATION": SECRET, "PRIVATE": SECRET, "OWN": "3 minutes"}
    site.table("from_file", TOTALS, freshness="${env:OWN}")
    _, run = serve_totals(site, env, allowed_placeholders=allowed)
    api = site.worker.api

    def create(name, freshness):
        return (
            f"CREATE DYNAMIC TABLE {name} WITH (freshness = '${{{freshness}}}',"
            " description = '${env:PRIVATE}') AS SELECT '${env:PRIVATE}' AS text FROM items"
        )

    for placeholder, status in [
        ("env:PRIVATE", 403),
        ("env:UNSET", 403),
        ("env:LAG2", 403),
        (f"file:{tmp_path}/closed:lag", 403),
        (f"file:{tmp_path}/open:other", 403),
        (f"file:{tmp_path}/open/../closed:lag", 403),
        ("env:NO_DURATION", 400),
    ]:
        for route in ["sql", "check"]:
            refused = refusal(api.post, route, sql=create("t", placeholder))
            assert refused.status == status, refused
            assert SECRET not in str(refused)
    altered = "ALTER DYNAMIC TABLE by_env SET (freshness = '${env:OWN}')"

    api.sql(create("by_env", "env:LAG"))
    api.sql(create("by_file", f"file:{tmp_path}/open:lag"))
    assert refusal(api.sql, altered).status == 403
    api.post("wait")
    minutes = {
        table["name"]: table["freshness_ms"] // 60000 for table in api.get("tables")["tables"]
    }
    assert minutes == {"by_env": 9, "by_file": 7, "from_file": 3, "totals": 0}
    table = api.get("tables/by_env")
    assert_mentions(table["ddl"], "${env:LAG}")
    assert table["description"] == site.rows("by_env")[0][0] == "${env:PRIVATE}"
    assert SECRET not in run.stderr + json.dumps(table)


def test_reports(site):
    site.table("ratios", "SELECT id, 100 / (v - 1) AS ratio FROM items", on_error="skip")
    site.table("top", "SELECT max(total) FROM totals", refresh_mode="full")
    stream = site.source(ITEMS, partitions=2)
    site.table("totals", TOTALS)
    stream.insert((1, "a", 5), (2, "a", 10), (3, "b", 1))
    site.send()
    run = site.worker.serve()
    api = site.worker.api
    api.post("wait", tables=["totals", "top"])
    site.await_table(run, "ratios", "degraded")

    def pick(item, *names):
        return [item[name] for name in names]

    source = api.get("sources/items")
    assert pick(source, "state", "topic", "rows", "key") == ["running", stream.topic, 3, ["id"]]
    assert (sorted(source["readers"]), source["counters"]["events"]) == (["ratios", "totals"], 3)
    ends = site.kafka.end_offsets(stream.topic)
    assert [pick(p, "next_offset", "end_offset") for p in source["partitions"]] == [
        [ends[n], ends[n]] for n in range(2)
    ]
    assert source["ddl"].startswith("CREATE SOURCE")

    ratios, top, totals = api.get("tables")["tables"]
    assert pick(totals, "state", "healthy", "rows", "lag_events") == ["running", True, 2, 0]
    assert pick(totals, "reads", "readers", "lag_ms") == [["items"], ["top"], 0]
    assert totals["file"] == str(site.worker.definitions / "totals.conf")
    assert pick(top, "refresh_mode", "reads") == ["full", ["totals"]]
    assert pick(ratios, "state", "healthy", "failing_rows") == ["degraded", False, 1]
    assert_mentions(api.get("tables/ratios/errors")["errors"][0]["message"], "division by zero")

    detail = api.get("tables/public.totals")
    assert pick(detail, "query", "key", "options") == [TOTALS, ["g"], {"freshness": "100 ms"}]
    operators = {operator["label"].split()[0]: operator for operator in detail["operators"]}
    assert (operators["Scan"]["rows_out"], operators["Aggregate"]["state_entries"]) == (3, 4)
    assert detail["state_bytes"] >= operators["Aggregate"]["state_bytes"] > 0
    page = api.get("tables/totals/rows?limit=1&offset=1")
    assert page["rows"] == [list(site.target.rows("SELECT * FROM totals ORDER BY g")[1])]
    assert api.get("tables/totals/history")["history"][-1]["rows_inserted"] == 2
    assert api.get("tables/totals/partitions") == {"partitions": []}
    assert api.get("tables/totals/activity") == {"activity": []}
    assert refusal(api.get, "tables/totals/rows?limit=-1").status == 400
    assert refusal(api.get, "sources/totals").status == 404

    # A paused table falls behind, and its counters outlast a change to the definitions.
    api.post("tables/totals/pause")
    stream.insert((4, "c", 2))
    site.send()
    run.wait_until(lambda: api.get("tables/totals")["lag_ms"] > 100, "the lag to grow")
    assert pick(api.get("tables/totals"), "state", "healthy", "lag_events") == ["paused", True, 1]
    api.sql('CREATE DYNAMIC TABLE "a/b é" AS SELECT id FROM items')
    assert api.get("tables/%22a%2Fb%20%C3%A9%22")["file"] is None
    api.post("tables/totals/resume")
    api.post("wait", tables=["totals"])
    counters = api.get("tables/totals")["counters"]
    assert pick(counters, "rows_in", "rows_written", "builds") == [4, 3, 1]

    # Checking applies nothing, and sees what a change would break.
    sql = "CREATE DYNAMIC TABLE trial AS SELECT g, count(*) AS n FROM totals GROUP BY g"
    (trial,) = api.post("check", sql=sql)["tables"]
    assert pick(trial, "name", "key", "modes") == ["trial", ["g"], ["incremental", "full"]]
    assert refusal(api.get, "tables/trial").status == 404
    error = refusal(api.post, "check", sql=sql.replace("count(*)", "sum(w)")).error
    assert pick(error, "sqlstate", "position") == ["42703", sql.index("count(*)") + len("sum(w")]
    error = refusal(api.post, "check", sql="CREATE SOURCE items (id int PRIMARY KEY)").error
    assert error["position"] is None
    assert_mentions(error["place"], "definition of")

    # A source that has stopped still reports how many events it has not read.
    site.kafka.send(stream.topic, [type(stream.records[0])(b"{}", b"not json")] * 2)
    run.wait_until(lambda: api.get("sources/items")["lag_events"] == 2, "the ends to be seen")
    site.await_table(run, "totals", "blocked")
    assert api.get("tables/totals")["blocked_by"] == "items"
    run.stop()


def test_a_worker_without_its_target_is_alive_but_not_ready(site):
    site.source(ITEMS, partitions=0)
    site.worker.configure(target={"conninfo": f"{site.target.conninfo} dbname=absent"})
    api = site.worker.api
    run = site.worker.start()
    run.wait_until(lambda: "listening on" in run.stderr, "it listened")
    assert api.request("GET", "/health/live").json["status"] == "starting"
    assert api.request("GET", "/health/ready").status == 503

    waiting = api.connect()
    waiting.request("GET", "/api/v1/status")
    assert api.request("HEAD", "/health/live").status == 200
    time.sleep(1)  # nothing shows when the worker has read the request, so this cannot poll
    run.stop()
    assert waiting.getresponse().status == 503
    waiting.close()
