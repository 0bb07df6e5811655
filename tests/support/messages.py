"""Builds events field by field, for producers that the tests cannot run."""

import base64
import io
import json

import fastavro

from rig.kafka import Record

AVRO_TYPES = {"int32": "int", "int64": "long"}


def lines(*messages):
    """Returns an event file. Each message is a value, or a pair of a key and a value."""

    def text(part):
        return part if isinstance(part, bytes) else json.dumps(part, default=_base64).encode()

    pairs = (message if isinstance(message, tuple) else (message,) for message in messages)
    return b"".join(b"\t".join(map(text, pair)) + b"\n" for pair in pairs)


def records(pairs, partition=-1):
    return [
        Record(*(part and json.dumps(part).encode() for part in pair), partition=partition)
        for pair in pairs
    ]


def _base64(raw):
    return base64.b64encode(raw).decode()


def struct(**fields):
    """Returns a Kafka Connect struct schema. Each field is a type's name, or a schema."""
    members = [
        {**({"type": kind} if isinstance(kind, str) else kind), "field": name}
        for name, kind in fields.items()
    ]
    return {"type": "struct", "fields": members}


def with_schema(schema, payload):
    return {"schema": schema, "payload": payload}


def avro_type(schema, name="Root", *, connect_names=True):
    """Converts a Connect schema as the Avro converters do, with every field nullable."""
    if schema["type"] == "struct":
        fields = [
            {
                "name": f["field"],
                "type": ["null", avro_type(f, f["field"], connect_names=connect_names)],
            }
            for f in schema["fields"]
        ]
        return {"type": "record", "name": name, "fields": fields}
    if schema["type"] == "array":
        return {"type": "array", "items": avro_type(schema["items"], connect_names=connect_names)}
    kind = AVRO_TYPES.get(schema["type"], schema["type"])
    properties = {f"connect.{key}": schema[key] for key in ("name", "parameters") if key in schema}
    return {"type": kind, **properties} if properties and connect_names else kind


def container(schema, values, **options):
    out = io.BytesIO()
    fastavro.writer(out, avro_type(schema, **options), values)
    return out.getvalue()
