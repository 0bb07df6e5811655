"""A private Apicurio schema registry, and the settings of its Avro converter for Kafka Connect."""

import http.client
import json
import zipfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from rig import jars
from rig.process import HOST, RigError, Server

_REGISTRY_VERSION = "2.3.1.Final"  # the last version that Maven has as a runnable archive
_REGISTRY = f"io.apicurio:apicurio-registry-app:{_REGISTRY_VERSION}:tar.gz:all"
_CONVERTER = ("io.apicurio:apicurio-registry-utils-converter:2.6.13.Final",)
_CONVERTER_CLASS = "io.apicurio.registry.utils.converter.AvroConverter"

# The converter's settings for each way of putting a schema's id into a message.
_IN_PAYLOAD = {"headers.enabled": "false"}
_FOUR_BYTES = {**_IN_PAYLOAD, "as-confluent": "true"}
FRAMINGS: dict[str, dict[str, str]] = {
    "global_header": {},
    "content_header": {"use-id": "contentId"},
    "global_8": _IN_PAYLOAD,
    "global_4": _FOUR_BYTES,
    "content_4": {**_FOUR_BYTES, "use-id": "contentId"},  # as Confluent and Apicurio 3 write
    "references": {"dereference-schema": "false"},
}


def fetch_jars() -> None:
    jars.unpack(_REGISTRY)
    jars.fetch(_CONVERTER)


def install_converter(plugins: Path) -> None:
    """Adds the converter to Kafka Connect's plugins, with the service manifest that it lacks."""
    folder = plugins / "apicurio"
    folder.mkdir()
    for jar in jars.fetch(_CONVERTER).iterdir():
        (folder / jar.name).symlink_to(jar)
    with zipfile.ZipFile(folder / "manifest.jar", "w") as manifest:
        service = "META-INF/services/org.apache.kafka.connect.storage.Converter"
        manifest.writestr(service, _CONVERTER_CLASS)


class Apicurio(Server):
    """The registry server. It keeps its schemas in memory, so stop() loses them."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.url = f"http://{HOST}:{self.port}/apis/registry/v2"
        self.confluent_url = f"http://{HOST}:{self.port}/apis/ccompat/v6"

    def command(self) -> Sequence[str | Path]:
        runner = jars.unpack(_REGISTRY) / f"apicurio-registry-app-{_REGISTRY_VERSION}-runner.jar"
        return [
            "java",
            "-Xmx256m",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "-XX:-UsePerfData",
            f"-Dquarkus.http.host={HOST}",
            f"-Dquarkus.http.port={self.port}",
            "-jar",
            runner,
        ]

    def is_ready(self) -> bool:
        try:
            self._request("GET", "/health/ready")
        except (OSError, RigError):
            return False
        return True

    def start(self) -> None:
        super().start()
        # One schema under two names takes two global ids and one content id. From then on the two
        # kinds differ, and a reader that mistakes one for the other gets another schema.
        for name in ("first", "second"):
            self.register(name, {"type": "record", "name": "Spacer", "fields": []})

    def register(self, artifact: str, schema: object) -> tuple[int, int]:
        """Returns the global id and the content id."""
        path = "/apis/registry/v2/groups/default/artifacts?ifExists=UPDATE"
        headers = {"X-Registry-ArtifactId": artifact, "X-Registry-ArtifactType": "AVRO"}
        reply = json.loads(self._request("POST", path, json.dumps(schema), headers))
        return reply["globalId"], reply["contentId"]

    def converter(self, framing: str = "global_header") -> dict[str, str]:
        """Returns a connector's settings for Avro keys and values."""
        options = {"url": self.url, "auto-register": "true", **FRAMINGS[framing]}
        settings = {
            "converter": _CONVERTER_CLASS,
            **{f"converter.apicurio.registry.{name}": value for name, value in options.items()},
        }
        return {f"{side}.{k}": v for side in ("key", "value") for k, v in settings.items()}

    def _request(
        self, method: str, path: str, body: str | None = None, headers: dict[str, str] | None = None
    ) -> bytes:
        with closing(http.client.HTTPConnection(HOST, self.port, timeout=90)) as connection:
            connection.request(
                method, path, body, {"Content-Type": "application/json", **(headers or {})}
            )
            response = connection.getresponse()
            if response.status >= http.HTTPStatus.MULTIPLE_CHOICES:
                raise RigError(f"{method} {path}: {response.status} {response.read().decode()}")
            return response.read()
