"""How Debezium's PostgreSQL connector, with default settings, writes each SQL type in JSON.

Values are given as the text that PostgreSQL prints in UTC, so one value serves for both a COPY and
an event, and the values that Python's own types lack (infinity, BC, 24:00) need nothing special.
"""

import base64
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import lru_cache, partial

_US_PER_DAY = 86_400_000_000
_DAYS_PER_400_YEARS = 146_097
_ARRAY_ITEM = re.compile(r'(?s)"((?:[^"\\]|\\.)*)"|([^,]+)')
_MOMENT = re.compile(r"(\d+)-(\d\d)-(\d\d)(?: ([\d:.]+)(?:\+00)?)?( BC)?")

# The benchmark writes millions of events with far fewer distinct values.
_cached = lru_cache(maxsize=1 << 17)


@dataclass(frozen=True)
class Encoding:
    to_json: Callable[[str], str]
    connect_type: str
    logical: Mapping[str, object]
    zero: str  # the value that Debezium sends for a NOT NULL column in a delete's `before`
    element: "Encoding | None" = None

    def schema(self, field: str, optional: bool) -> dict[str, object]:
        return {**self.unnamed_schema(optional), "field": field}

    def unnamed_schema(self, optional: bool) -> dict[str, object]:
        head: dict[str, object] = {"type": self.connect_type}
        if self.element:
            head["items"] = self.element.unnamed_schema(optional=True)
        if self.connect_type == "struct":
            head["fields"] = [
                {"type": "int32", "optional": False, "field": "scale"},
                {"type": "bytes", "optional": False, "field": "value"},
            ]
        return {**head, "optional": optional, **self.logical}


def encoding_of(sql_type: str) -> Encoding:
    sql_type = sql_type.partition(" COLLATE ")[0]
    if sql_type.endswith("[]"):
        element = encoding_of(sql_type.removesuffix("[]"))
        return Encoding(partial(_array, element=element), "array", {}, "{}", element)
    name, _, modifiers = sql_type.removesuffix(")").partition("(")
    sizes = [int(size) for size in modifiers.split(",") if size]
    if name == "numeric" and sizes:
        parameters = {"scale": str(sizes[1]), "connect.decimal.precision": str(sizes[0])}
        logical = {"name": "org.apache.kafka.connect.data.Decimal", "version": 1}
        to_json = partial(_decimal, scale=sizes[1])
        return Encoding(to_json, "bytes", {**logical, "parameters": parameters}, "0")
    if name == "char":
        return Encoding(lambda text: _string(text.ljust(sizes[0])), "string", {}, "")
    if name in _IN_MILLISECONDS and sizes and sizes[0] <= 3:
        return _IN_MILLISECONDS[name]
    return _ENCODINGS[name]


@_cached
def _string(text: str) -> str:
    """Quotes text as Jackson does: characters above U+FFFF are escaped, in upper-case hex."""
    quoted = json.dumps(text, ensure_ascii=False)
    if not quoted.isascii():
        quoted = re.sub("[\U00010000-\U0010ffff]", lambda m: json.dumps(m[0])[1:-1], quoted)
    if "\\u" not in quoted:
        return quoted
    return re.sub(r"\\(?:u(....)|.)", lambda m: f"\\u{m[1].upper()}" if m[1] else m[0], quoted)


def _array(text: str, element: Encoding) -> str:
    """Encodes an array of one dimension. The connector cannot send more dimensions."""
    items = [
        "null" if bare == "NULL" else element.to_json(bare or re.sub(r"(?s)\\(.)", r"\1", quoted))
        for quoted, bare in _ARRAY_ITEM.findall(text[1:-1])
    ]
    return f"[{','.join(items)}]"


def _bytes(raw: bytes) -> str:
    return f'"{base64.b64encode(raw).decode()}"'


def _float(text: str) -> str:
    """Formats a float as Java does."""
    if text in ("NaN", "Infinity", "-Infinity"):
        return f'"{text}"'
    if float(text) == 0 or 1e-3 <= abs(float(text)) < 1e7:
        return repr(float(text))
    number = Decimal(text)
    digits = "".join(map(str, number.as_tuple().digits)).rstrip("0")
    return f"{'-' * (number < 0)}{digits[0]}.{digits[1:] or 0}E{number.adjusted()}"


@_cached
def _decimal(text: str, scale: int) -> str:
    whole, _, fraction = text.partition(".")
    unscaled = int(whole + fraction.ljust(scale, "0"))
    length = (~unscaled if unscaled < 0 else unscaled).bit_length() // 8 + 1
    return _bytes(unscaled.to_bytes(length, signed=True))


def _variable_decimal(text: str) -> str:
    whole, _, fraction = text.partition(".")
    fraction = fraction.rstrip("0")
    return f'{{"scale":{len(fraction)},"value":{_decimal(f"{whole}.{fraction}", len(fraction))}}}'


def _clock_us(text: str) -> int:
    hours, minutes, rest = text.removeprefix("-").split(":")
    seconds, _, fraction = rest.partition(".")
    total = ((int(hours) * 60 + int(minutes)) * 60 + int(seconds)) * 10**6
    return (total + int(fraction.ljust(6, "0"))) * (-1 if text.startswith("-") else 1)


def _moment(text: str) -> tuple[int, int, int, str]:
    """Parses a timestamp into its astronomical year (1 BC is 0), month, day and time of day."""
    match = _MOMENT.fullmatch(text)
    if not match:
        raise ValueError(f"not a date or timestamp: {text}")
    year = 1 - int(match[1]) if match[5] else int(match[1])
    return year, int(match[2]), int(match[3]), match[4] or "00:00:00"


@_cached
def _since_epoch(text: str, unit_us: int, infinity: int, minus_infinity: int) -> str:
    if text.endswith("infinity"):
        return str(infinity if text == "infinity" else minus_infinity)
    year, month, day, clock = _moment(text)
    # Python's `date` has a small range of years, but the calendar repeats every 400 years.
    cycles, year = divmod(year - 2000, 400)
    days = (date(2000 + year, month, day) - date(1970, 1, 1)).days + cycles * _DAYS_PER_400_YEARS
    return str((days * _US_PER_DAY + _clock_us(clock)) // unit_us)


def _zoned(text: str) -> str:
    if text.endswith("infinity"):
        return f'"{text}"'
    year, month, day, clock = _moment(text)
    sign = "-" if year < 0 else "+" if year > 9999 else ""
    whole, _, fraction = clock.partition(".")
    return f'"{sign}{abs(year):04}-{month:02}-{day:02}T{whole}.{fraction:0<6}Z"'


def _named(name: str, **more: str) -> dict[str, object]:
    return {"name": f"io.debezium.{name}", "version": 1, **more}


def _epoch(connect_type: str, name: str, unit_us: int, infinities: tuple[int, int]) -> Encoding:
    return Encoding(
        lambda text: _since_epoch(text, unit_us, *infinities),
        connect_type,
        _named(f"time.{name}"),
        "1970-01-01",
    )


def _clock(connect_type: str, name: str, unit_us: int) -> Encoding:
    return Encoding(
        lambda text: str(_clock_us(text) // unit_us), connect_type, _named(f"time.{name}"), "0:0:0"
    )


_ENCODINGS = {
    "boolean": Encoding(lambda text: "true" if text == "t" else "false", "boolean", {}, "f"),
    "smallint": Encoding(str, "int16", {}, "0"),
    "int": Encoding(str, "int32", {}, "0"),
    "bigint": Encoding(str, "int64", {}, "0"),
    "real": Encoding(_float, "float", {}, "0"),
    "double precision": Encoding(_float, "double", {}, "0"),
    "numeric": Encoding(
        _variable_decimal,
        "struct",
        _named("data.VariableScaleDecimal", doc="Variable scaled decimal"),
        "0",
    ),
    "text": Encoding(_string, "string", {}, ""),
    "varchar": Encoding(_string, "string", {}, ""),
    "date": _epoch("int32", "Date", _US_PER_DAY, (2146033979, -2147472691)),
    "time": _clock("int64", "MicroTime", 1),
    "timestamp": _epoch("int64", "MicroTimestamp", 1, (2**63 - 1, -(2**63))),
    "timestamptz": Encoding(_zoned, "string", _named("time.ZonedTimestamp"), "1970-01-01"),
    "interval": _clock("int64", "MicroDuration", 1),
    "uuid": Encoding(_string, "string", _named("data.Uuid"), ""),
    "json": Encoding(_string, "string", _named("data.Json"), ""),
    "jsonb": Encoding(_string, "string", _named("data.Json"), ""),
    "bytea": Encoding(lambda text: _bytes(bytes.fromhex(text[2:])), "bytes", {}, "\\x"),
}
_IN_MILLISECONDS = {
    "time": _clock("int32", "Time", 1000),
    "timestamp": _epoch("int64", "Timestamp", 1000, (9223372036825200000, -9223372036832400000)),
}
