"""A value or two of each of MariaDB's types, and what the real connector makes of them."""


def same(*texts):
    return {f"'{text}'": text for text in texts}


POINT_WKB = "\\x0101000000000000000000f03f0000000000000040"

# The connector names these types in the schema, so they need no column_encodings.
PROPAGATED = ("bigint zerofill", "int8 unsigned", "bigint(20) unsigned zerofill")

# MariaDB's type, the declared one, and for each literal what PostgreSQL must print.
COLUMNS = [
    ("tinyint", "smallint", same("-128", "127")),
    ("tinyint unsigned", "smallint", same("255")),
    ("smallint unsigned", "int", same("65535")),
    ("mediumint", "int", same("-8388608")),
    ("int unsigned", "bigint", same("4294967295")),
    ("bigint", "bigint", same("-9223372036854775808", "9007199254740993")),
    ("bigint unsigned", "numeric(20,0)", same("18446744073709551615", "9223372036854775808", "1")),
    *((kind, "numeric(20,0)", same("18446744073709551614")) for kind in PROPAGATED),
    ("boolean", "boolean", {"true": "t", "false": "f"}),
    ("float", "real", same("0.1", "-1.5")),
    ("double", "double precision", same("0.30000000000000004", "1e-05")),
    ("decimal(10,2)", "numeric(10,2)", same("12.34", "-0.01")),
    ("decimal(65,30)", "numeric(65,30)", same(f"-{'9' * 35}.{'9' * 30}")),
    ("bit(1)", "boolean", {"1": "t", "0": "f"}),
    ("bit(12)", "text", {"2049": "100000000001", "5": "000000000101"}),
    ("bit(20)", "bytea", {"0x010203": "\\x010203", "5": "\\x000005"}),
    ("bit(64)", "numeric", {"18446744073709551615": "18446744073709551615"}),
    ("char(4)", "varchar(4)", same("ab", "")),
    ("varchar(9)", "varchar(9)", same("zoë 🙂", "b ")),
    ("text", "text", {"'a\\0b'": "a\ufffdb", "'1\\n2'": "1\n2"}),
    ("binary(4)", "bytea", {"'ab'": "\\x61620000"}),
    ("blob", "bytea", {"x'00ff'": "\\x00ff", "''": "\\x"}),
    ("enum('a','b')", "text", same("b")),
    ("set('x','y')", "text", same("x,y", "")),
    ("json", "jsonb", same('{"a": [1.0, null]}')),
    ("uuid", "uuid", same("123e4567-e89b-12d3-a456-426614174001")),
    ("year", "smallint", same("1901", "2155")),
    ("date", "date", {**same("1000-01-01", "9999-12-31", "1969-12-31"), "'0000-00-00'": None}),
    ("time", "time", same("00:00:01", "23:59:59")),
    ("time(6)", "interval", same("-01:30:00.25", "838:59:59", "00:00:00.000001")),
    ("datetime", "timestamp", same("1969-12-31 23:59:59", "9999-12-31 23:59:59")),
    ("datetime(3)", "timestamp(3)", same("2024-02-29 12:34:56.789")),
    ("datetime(6)", "timestamp", same("2024-02-29 12:34:56.789012", "1000-01-01 00:00:00")),
    ("timestamp(6)", "timestamptz", {"'2024-03-01 10:00:00.25'": "2024-03-01 08:00:00.25+00"}),
    ("point", "double precision[]", {"point(1.5, -2)": "{1.5,-2}"}),
    ("geometry", "bytea", {"point(1, 2)": POINT_WKB}),
]
NAMES = {kind: f"c{i}" for i, (kind, _, _) in enumerate(COLUMNS)}


def rows_from(first_id):
    """Returns rows of (literal, expected text) pairs, which cover every value and NULL."""
    columns = [[*values.items(), ("NULL", None)] for _, _, values in COLUMNS]
    return [
        [(str(first_id + i),) * 2, *(values[i % len(values)] for values in columns)]
        for i in range(max(map(len, columns)))
    ]


def insert(rows):
    tuples = (f"({', '.join(literal for literal, _ in row)})" for row in rows)
    return f"INSERT INTO Every_Type VALUES {', '.join(tuples)};"
