"""Tests metrics, JSON logs, and connections to Kafka with TLS and SASL."""

import json
import subprocess

from rig.freshet import Worker
from rig.kafka import Kafka
from rig.process import HOST, free_port
from support.certificates import make_certificate
from support.stream import Stream
from support.tables import ITEMS, TOTALS


def scrape(api):
    text = api.request("GET", "/metrics").body
    subprocess.run(["promtool", "check", "metrics"], input=text, check=True)
    samples = (line.rpartition(" ") for line in text.decode().splitlines() if line[0] != "#")
    return {name: float(value) for name, _, value in samples}


def test_metrics_count_what_happened(site):
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    stream.insert(*((n, f"g{n % 3}", n) for n in range(10)))
    run = site.serve()
    site.worker.sql('CREATE DYNAMIC TABLE "a ""b"" \\c" AS SELECT count(*) FROM items')
    metrics = scrape(site.worker.api)
    assert metrics['freshet_source_events_total{source="items"}'] == 10
    assert metrics['freshet_table_rows_written_total{table="totals"}'] == 3
    assert metrics['freshet_table_lag_events{table="totals"}'] == 0
    assert metrics['freshet_table_state_bytes{table="totals"}'] > 0

    site.worker.command("pause", "totals")
    stream.insert((10, "a", 1), (11, "a", 1))
    site.send()
    lag = 'freshet_table_lag_seconds{table="totals"}'
    run.wait_until(lambda: scrape(site.worker.api)[lag] > 0.2, "lag")
    assert scrape(site.worker.api)['freshet_table_lag_events{table="totals"}'] == 2


def test_json_logs_keep_users_text_as_text(site):
    site.worker.configure(log={"format": "json"})
    site.source(ITEMS).insert((1, 'bad "value"\nERROR forged', 1))
    site.table("numbers", "SELECT g::int FROM items")
    lines = [json.loads(line) for line in site.catch_up(status=1).stderr.splitlines()]
    assert all({"time", "level", "message"} <= line.keys() for line in lines)
    assert any(line["level"] == "error" and "forged" in str(line) for line in lines)

    site.worker.configure(log={"level": "error"})
    levels = {json.loads(line)["level"] for line in site.catch_up(status=1).stderr.splitlines()}
    assert levels == {"error"}


def test_tls_and_sasl(scratch, database, freshet, tmp_path):
    certificate, key = make_certificate(tmp_path)
    store = tmp_path / "store.pem"
    store.write_text(key.read_text() + certificate.read_text())
    mutual, login = (f"{HOST}:{free_port()}" for _ in range(2))
    protocols = ("PLAINTEXT", "SSL", "SASL_SSL")
    settings = {
        "listener.security.protocol.map": ",".join(
            ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in protocols)]
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": store,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificate,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            'org.apache.kafka.common.security.plain.PlainLoginModule required user_me="hush";'
        ),
    }
    trust = f"ssl.ca.location={certificate}"
    sasl = [trust, "security.protocol=SASL_SSL", "sasl.username=me"]
    identity = [f"ssl.certificate.location={certificate}", f"ssl.key.location={key}"]
    with Kafka(scratch / "secured", f",SSL://{mutual},SASL_SSL://{login}", **settings) as kafka:
        stream = Stream(ITEMS, "shop")
        kafka.create_topic(stream.topic)
        worker = Worker(freshet, tmp_path / "worker", "shop", mutual, database.conninfo)
        worker.configure(state={"backup": "on"})
        worker.define_source(ITEMS)
        worker.define_table("counted", "SELECT count(*) FROM items")
        for count, (brokers, properties) in enumerate(
            [
                (mutual, [trust, "security.protocol=SSL", *identity]),
                (login, [*sasl, "sasl.mechanism=PLAIN", "sasl.password=hush"]),
            ],
            1,
        ):
            stream.insert((count, "a", 1))
            kafka.send(stream.topic, stream.take())
            worker.configure(kafka={"brokers": brokers, "properties": properties})
            assert "hush" not in worker.catch_up().stderr
            assert database.value("SELECT * FROM counted") == str(count)

        worker.configure(kafka={"properties": [*sasl, "sasl.mechanism=PLAIN", "sasl.password=oh"]})
        run = worker.start()
        run.wait_until(lambda: "authentication" in run.stderr.lower(), "the refusal")
        run.stop()
