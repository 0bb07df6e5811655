"""Tests json and jsonb values on their way from Kafka to PostgreSQL."""

from rig.events import Table

NOTES = Table("notes", {"id": "int", "raw": "json", "body": "jsonb", "stars": "int"}, ("id",))
TOAST = "__debezium_unavailable_value"


def test_documents_are_published_updated_and_rebuilt(site):
    stream = site.source(NOTES, schemas=True)
    site.table("copy", "SELECT * FROM notes")
    site.table("bag", "SELECT raw, body -> 'tags' AS tags FROM notes")
    site.table(
        "by_tags",
        "SELECT body -> 'tags' AS tags, json_build_object('stars', sum(stars)) AS total "
        "FROM notes GROUP BY 1",
    )
    first = (1, ' {"a":1,  "a":"\\u00e9"} ', '{"n": 1.0, "tags": ["é"]}', 1)
    twin = (2, *first[1:])
    respelt = (1, '{"a":1,"a":"é"}', '{"n": 1.00, "tags": ["é"]}', 1)
    bare = (3, "null", None, None)

    def update_beside_toast():
        stream.records += stream.writer.update(twin, (2, TOAST, TOAST, 5))
        stream.rows[stream.rows.index(twin)] = (*twin[:3], 5)

    for change in (
        lambda: stream.insert(first, twin, bare),
        lambda: stream.update(first, respelt),
        update_beside_toast,
        lambda: stream.update(bare, (3, None, '{"tags": null}', 2)),
        lambda: stream.delete(respelt),
    ):
        change()
        site.catch_up()
        site.assert_correct()

    # A build compares the stored rows with its own, though json has no equality.
    site.table("copy", "SELECT id, raw -> 'a' AS raw, body - 'n' AS body, stars FROM notes")
    site.catch_up()
    site.assert_correct()
