"""Tests a broker with logins and ACLs: SCRAM, OAUTHBEARER, and rights that are revoked."""

import subprocess
import time

import pytest

from rig.kafka import Record, SecuredKafka, SecuredKafka3
from support.compare import assert_mentions
from support.oauth import TokenEndpoint, make_token
from support.site import Site
from support.tables import ITEMS, TOTALS

USER, PASSWORD = SecuredKafka.USER, SecuredKafka.PASSWORD
CREDENTIALS = [f"sasl.username={USER}", f"sasl.password={PASSWORD}"]
BAD = Record(b'{"id":9}', b"{")
TOKEN_LIFE_S = 4
COMMIT_INTERVAL_S = 5


@pytest.fixture(scope="module")
def kafka(scratch):
    with SecuredKafka(scratch / "with-acls") as server:
        yield server


def log_in(site, mechanism, *properties):
    site.kafka.allow(site.name)
    properties = ["security.protocol=SASL_PLAINTEXT", f"sasl.mechanism={mechanism}", *properties]
    site.worker.configure(kafka={"brokers": site.kafka.sasl_brokers, "properties": properties})


def define(site, **options):
    stream = site.source(ITEMS, 2, **options)
    site.table("totals", TOTALS)
    stream.insert((1, "a", 5), (2, "b", 6))
    site.send()
    return stream


def await_status(site, run, *words):
    def says_so():
        source = site.worker.api.get("status")["sources"][0]
        return all(word in str(source["reason"]) for word in words)

    run.wait_until(says_so, f"{words} in the status", 30)
    return site.worker.command("status", status=1).stdout


def backup_error(site):
    return site.worker.api.get("status")["sources"][0]["backup_error"]


def await_committed(site, run, stream):
    ends = site.kafka.end_offsets(stream.topic)
    run.wait_until(lambda: site.kafka.committed(site.name, stream.topic) == ends, "a commit", 30)


def test_offsets_that_kafka_refused_are_committed_again_without_a_new_event(site):
    log_in(site, "PLAIN", *CREDENTIALS)
    stream = define(site)
    with site.kafka.denying("READ", site.name, "GROUP"):
        run = site.worker.serve()
        site.publish(run, stream, "totals")
        time.sleep(COMMIT_INTERVAL_S + 1)  # the worker does not report a refused commit
        assert site.kafka.committed(site.name, stream.topic) == {}
    await_committed(site, run, stream)


def test_a_topic_that_may_not_be_read(site):
    log_in(site, "PLAIN", *CREDENTIALS)
    stream = define(site)
    with site.kafka.denying("READ", stream.topic):
        with site.kafka.denying("DESCRIBE", stream.topic):
            run = site.worker.serve()
            assert_mentions(await_status(site, run, "Describe"), stream.topic, "ACL")
        assert_mentions(await_status(site, run, "Read"), stream.topic, "ACL", "blocked")
    site.wait()
    site.assert_correct()

    # The right is revoked while the worker runs. The first time, no new event shows that it has
    # been granted again. The second time, one does.
    with site.kafka.denying("READ", stream.topic):
        await_status(site, run, "Read")
    site.await_source(run, "items", "running")
    with site.kafka.denying("ALL", stream.topic):
        await_status(site, run, "not authorized")
        stream.insert((3, "c", 7))
        site.send()
    site.publish(run, stream, "totals")
    site.assert_correct()
    site.await_source(run, "items", "running")


def test_a_transaction_topic_that_may_not_be_read(site):
    log_in(site, "PLAIN", *CREDENTIALS)
    topic = f"{site.name}.transaction"
    site.kafka.create_topic(topic)
    site.worker.configure(kafka={"transaction_topic": topic})
    define(site)
    with site.kafka.denying("READ", topic):
        with site.kafka.denying("DESCRIBE", topic):
            run = site.worker.serve()
            assert_mentions(await_status(site, run, topic, "Describe"), "ACL")
        assert_mentions(await_status(site, run, topic, "Read"), "ACL")
    site.wait()
    site.assert_correct()
    site.await_source(run, "items", "running")


def test_a_restore_waits_for_the_right_to_read(site):
    """This also shows that a backup does not need the right to read the topics' settings."""
    log_in(site, "PLAIN", *CREDENTIALS)
    site.worker.configure(state={"backup": "auto"})
    stream = define(site)
    with site.kafka.denying("DESCRIBE_CONFIGS", site.name):
        site.catch_up()
    site.worker.delete_state()
    site.kafka.trim(stream.topic)
    stream.insert((3, "c", 7))
    with site.kafka.denying("ALL", stream.topic):
        run = site.worker.serve()
        await_status(site, run, "not authorized")
    site.publish(run, stream, "totals")
    site.assert_correct()


def test_producers_are_replaced_after_a_fatal_error(site):
    """A transactional id that may not be used is fatal to librdkafka's producer."""
    log_in(site, "PLAIN", *CREDENTIALS)
    site.worker.configure(state={"backup": "on"})
    stream = define(site, errors_tolerance="all")
    site.table("sent", TOTALS, sink="kafka")
    dead_letters = f"{site.name}-dead-letters"
    site.kafka.create_topic(dead_letters)
    site.kafka.send(stream.topic, [BAD])
    with (
        site.kafka.denying("ALL", site.name, "TRANSACTIONAL_ID"),
        site.kafka.denying("WRITE", dead_letters),
    ):
        run = site.worker.serve()
        run.wait_until(lambda: backup_error(site), "the backup to fail")
        assert_mentions(backup_error(site), "uthoriz")
        assert_mentions(site.await_table(run, "sent", "blocked"), "uthoriz")
        run.wait_until(lambda: "cannot write to dead-letter" in run.stderr, "the refusal")
    run.wait_until(lambda: not backup_error(site), "the backup to work", 30)
    site.wait()
    assert site.kafka.read_all(f"{site.name}-backup-items")
    assert len(site.kafka.read_all(f"{site.name}.public.sent")) == 2
    assert site.kafka.read(dead_letters, 1)[0].value == BAD.value


def test_scram_is_explained_where_it_fails(site):
    site.kafka.add_scram_user()
    log_in(site, "SCRAM-SHA-256", *CREDENTIALS)
    define(site)
    run = site.worker.serve()
    if subprocess.call(["pkg-config", "--atleast-version=2.6.1", "rdkafka"]) == 0:
        site.wait()
        site.assert_correct()
    else:
        said = await_status(site, run, "the login failed")
        assert_mentions(said, "invalid credentials", "SCRAM needs librdkafka 2.6.1")
        assert PASSWORD not in said + run.stderr


def test_scram_works_with_kafka_3(scratch, database, oracle, freshet, tmp_path):
    with SecuredKafka3(scratch / "kafka-3") as kafka:
        kafka.add_scram_user()
        site = Site(freshet, tmp_path, kafka, database, oracle)
        log_in(site, "SCRAM-SHA-256", *CREDENTIALS)
        define(site)
        assert "librdkafka" not in site.catch_up().stderr
        site.assert_correct()


def test_tokens_from_an_endpoint_are_renewed_for_every_client(site, tmp_path):
    scope = "kafka:read kafka:write"
    with TokenEndpoint(tmp_path, USER, PASSWORD, scope, TOKEN_LIFE_S) as endpoint:
        log_in(
            site,
            "OAUTHBEARER",
            "sasl.oauthbearer.method=oidc",
            f"sasl.oauthbearer.token.endpoint.url={endpoint.url}",
            f"sasl.oauthbearer.client.id={USER}",
            f"sasl.oauthbearer.client.secret={PASSWORD}",
            f"sasl.oauthbearer.scope={scope}",
            "sasl.oauthbearer.extensions=logicalCluster=one, identityPoolId=two",
            f"https.ca.location={endpoint.certificate}",
        )
        stream = define(site, errors_tolerance="all")
        site.table("sent", TOTALS, sink="kafka")
        site.worker.configure(
            state={"backup": "on", "checkpoint_interval": "500 ms"}, cluster={"enable": True}
        )
        run = site.worker.serve()
        written = [site.name + end for end in ("-backup-items", "-dead-letters", ".public.sent")]

        def use_every_producer(number):
            ends = {topic: site.kafka.end_offsets(topic).get(0, 0) for topic in written}
            stream.records.append(BAD)
            stream.insert((number, "c", 7))
            site.publish(run, stream, "totals", "sent")
            run.wait_until(
                lambda: all(site.kafka.end_offsets(t).get(0, 0) > ends[t] for t in written),
                f"records in {written}",
            )

        use_every_producer(3)
        endpoint.secret = "another"
        said = await_status(site, run, "OAuth token", "401", "invalid_client")
        endpoint.secret = PASSWORD
        use_every_producer(4)
        site.assert_correct("totals")
        await_committed(site, run, stream)
        run.stop()

    assert not [secret for secret in (PASSWORD, *endpoint.tokens) if secret in said + run.stderr]


def test_a_token_file_is_read_again(site, tmp_path):
    file = tmp_path / "token"
    expired = make_token(USER, 0)
    file.write_text(expired)
    log_in(site, "OAUTHBEARER", f"sasl.oauthbearer.token.endpoint.url=file://{file}")
    stream = define(site)
    run = site.worker.serve()
    said = await_status(site, run, "the login failed")
    file.write_text(make_token(USER, 600) + "\n")
    site.publish(run, stream, "totals")
    site.assert_correct()
    assert expired not in said + run.stderr


@pytest.mark.parametrize(
    ("properties", "words"),
    [
        ([], "token.endpoint.url"),
        (["sasl.oauthbearer.token.endpoint.url=https://127.0.0.1:1/"], "client.secret"),
        (
            ["sasl.oauthbearer.token.endpoint.url=file:///none", "sasl.oauthbearer.extensions=a"],
            "name=value",
        ),
    ],
    ids=["endpoint", "secret", "extensions"],
)
def test_incomplete_oauth_settings(site, properties, words):
    log_in(site, "OAUTHBEARER", *properties)
    site.source(ITEMS, 0)
    assert_mentions(site.catch_up(status=2).stderr, words)
