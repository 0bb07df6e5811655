"""Sample source tables, with the values of each column. There are few, so that rows collide."""

from dataclasses import dataclass

from rig.events import Table


@dataclass(frozen=True)
class Sample:
    table: Table
    values: dict

    def random_row(self, rng):
        return tuple(
            None if self.table.is_nullable(name) and rng.random() < 0.15 else rng.choice(values)
            for name, values in self.values.items()
        )


def sample(name, key, /, **columns):
    """Each column is a pair of its type and its values, spelt as PostgreSQL prints them."""
    table = Table(name, {column: kind for column, (kind, _) in columns.items()}, key)
    return Sample(table, {column: values for column, (_, values) in columns.items()})


INFINITIES = ["infinity", "-infinity"]
FLOATS = ["0", "1.5", "-0.25", "0.1", "1e-05", "NaN", "Infinity", "-Infinity"]
MOMENTS = [
    "1969-12-31 23:59:59.999999",
    "1970-01-01 00:00:00",
    "2023-12-31 23:59:59.5",
    "2024-01-01 00:00:00",
    "2024-02-29 12:34:56.789012",
    "2024-02-29 12:59:00",
    "2024-03-10 07:30:00",
    "2024-11-03 06:15:00.25",
]
PRICES = ["0.00", "0.01", "-0.01", "0.50", "1.28", "-1.50", "2.50", "12.34", "99.99", "1000.00"]
WORDS = ["", "a", "A", "ab", "abc", "a_c", "a%", "b ", "zoë", "日本"]
AWKWARD_TEXT = ['say "hi"', "back\\slash\\u00e9", "a,b", "1\n2\r\t\x1f", "🙂", "\\N", "'); --"]
DOCUMENTS = [
    "null",
    "true",
    "-2.50",
    r'"say \"é\"\n🙂"',
    "[]",
    "{}",
    '["a", "b", 1, null, [2, 3], {"a": null}]',
    '{"a": "x", "n": 1.0, "ok": true, "tags": ["a", "b"]}',
    '{"a": "x", "n": 1.00, "ok": false, "tags": []}',
    '{"a": null, "n": 12345678901234567890.5, "user": {"id": 7, "name": null}}',
    f'{{"a": "{"long " * 60}", "n": -3, "tags": ["b"], "user": {{"id": 8}}}}',
]
LOOSE_DOCUMENTS = [' { "n":1e0 ,\n"a":1, "a":"\\u0078" } ', "[ 1,2 ]"]

ORDERS = sample(
    "orders",
    ("id",),
    id=("int", range(1, 200)),
    customer=("int", range(1, 8)),
    region=("text", ["north", "south", "east", ""]),
    status=("varchar(8) NOT NULL", ["new", "paid", "sent"]),
    quantity=("smallint", range(-3, 12)),
    points=("bigint", [0, 7, -7, 100, 2**40, -(2**40), 9007199254740993]),
    price=("numeric(10,2)", PRICES),
    rate=("numeric", ["0", "1", "0.5", "-2.5", "0.125", "1.0000001", "300"]),
    weight=("real", ["0", "0.25", "0.5", "-1.5", "2.5", "100.75"]),
    score=("double precision", ["0.1", "0.2", "-0.3", "1e-05", "2.5", "333.333", "-999.9"]),
    paid=("boolean", ["t", "f"]),
    note=("text", WORDS),
    due=("date", ["1969-12-31", "2023-12-31", "2024-01-31", "2024-02-29", "2024-03-10"]),
    placed=("timestamp", MOMENTS),
    seen=("timestamptz", [f"{moment}+00" for moment in MOMENTS]),
    wait=("interval", ["00:00:00", "00:00:01.5", "00:45:00", "-02:00:00", "23:00:00"]),
)

STOCK = sample(
    "stock",
    ("depot", "item"),
    depot=("text", ["a", "ab", "b", "", "é"]),
    item=("bigint", range(-20, 20)),
    units=("int NOT NULL", range(-2, 9)),
    cost=("numeric(8,2) NOT NULL", PRICES),
)

VISITS = sample(
    "visits",
    (),
    page=("text", ["/", "/cart", "/help"]),
    visitor=("int", range(1, 4)),
    spent=("numeric(6,2)", ["0.00", "1.50", "-2.25"]),
)

NAMES = ["a", "A", "b", "B", "z", "Z", "ä", "Ärger", "a b", "a-b", "straße", "Iş", "é", "e\u0301"]

POSTS = sample(
    "posts",
    ("id",),
    id=("int", range(1, 200)),
    rank=("int", range(-1, 4)),
    title=("text", NAMES),
    author=('text COLLATE "sv-SE-x-icu"', NAMES),
    tags=("text[]", ["{}", "{a}", "{B}", "{NULL}", "{a,b}", "{a%,NULL,a%}", '{"a b","","NULL"}']),
    names=('varchar(6)[] COLLATE "de-x-icu"', ["{}", "{a}", "{B}", "{ä,z}", "{ä,Z}", "{z,NULL}"]),
    votes=("int[]", ["{}", "{1}", "{1,2}", "{2,1}", "{NULL}", "{1,NULL,3}", "{-1,0,1,2,2}"]),
    prices=("numeric(6,2)[] NOT NULL", ["{}", "{1.50}", "{0.00,1.50}", "{2.00,NULL,-0.25}"]),
)

# Every type, with its extremes. A bare numeric has no trailing zeros, which Debezium would strip.
ALL_TYPES = sample(
    "all_types",
    ("id",),
    id=("int", range(1, 200)),
    bo=("boolean", ["t", "f"]),
    i2=("smallint", [0, 1, -1, 32767, -32768]),
    i4=("int", [0, 1, -1, 2**31 - 1, -(2**31)]),
    i8=("bigint", [0, 1, -1, 9007199254740993, 2**63 - 1, -(2**63)]),
    f4=("real", [*FLOATS, "3.4e+38", "1.2345678e+07"]),
    f8=("double precision", [*FLOATS, "1.7976931348623157e+308", "0.30000000000000004"]),
    n2=("numeric(10,2)", [*PRICES, "99999999.99", "-99999999.99"]),
    n60=("numeric(60,10)", ["0.0000000001", f"{10**50 - 1}.9999999999", f"-{2**127}.0000000000"]),
    nv=("numeric", ["0", "-0.1", "100", "1.5", 2**127, -(2**127), f"{10**70}.{'0' * 40}1"]),
    tx=("text", [*WORDS, *AWKWARD_TEXT, "long " * 60]),
    vc=("varchar(5)", WORDS),
    ch=("char(4)", ["    ", "a   ", "a b ", "abcd", "é   "]),
    da=("date", ["1970-01-01", "1969-12-31", "2024-02-29", "0044-03-15 BC", *INFINITIES]),
    tm=("time", ["00:00:00", "12:34:56.789012", "23:59:59.999999", "24:00:00"]),
    tm3=("time(3)", ["00:00:00", "12:34:56.789", "23:59:59.999"]),
    ts=("timestamp", [*MOMENTS, "0044-03-15 12:00:00 BC", "12345-06-07 08:09:10", *INFINITIES]),
    ts3=("timestamp(3)", ["1969-12-31 23:59:59.999", "2024-02-29 12:34:56.7", *INFINITIES]),
    tz=(
        "timestamptz",
        [
            *(f"{moment}+00" for moment in MOMENTS),
            "0044-03-15 12:00:00+00 BC",
            "12345-06-07 08:09:10+00",
            *INFINITIES,
        ],
    ),
    iv=("interval", ["00:00:00", "00:00:00.000001", "-00:00:01.5", "23:59:59"]),
    uu=("uuid", [f"{digit * 8}-0000-4000-8000-{digit * 12}" for digit in "07af"]),
    js=("json", [*DOCUMENTS, *LOOSE_DOCUMENTS]),
    jb=("jsonb", DOCUMENTS),
    bi=("bytea", ["\\x", "\\x00", "\\x0000", "\\x00ff", "\\xdeadbeef", "\\x" + "fb" * 100]),
    a_bo=("boolean[]", ["{}", "{t,NULL,f}"]),
    a_i2=("smallint[]", ["{}", "{32767,NULL,-32768}"]),
    a_i4=("int[]", ["{}", "{NULL}", "{95,95}", "{2147483647,-2147483648}"]),
    a_i8=("bigint[]", ["{0}", "{9007199254740993,NULL,-9223372036854775808}"]),
    a_f4=("real[]", ["{0.1,NULL}", "{NaN,-Infinity,3.4e+38}"]),
    a_f8=("double precision[]", ["{0.30000000000000004,NULL}", "{NaN,Infinity,1e-05}"]),
    a_n2=("numeric(10,2)[]", ["{}", "{0.00,NULL,-99999999.99}"]),
    a_nv=("numeric[]", ["{1.5,NULL}", f"{{-0.1,{2**127}}}"]),
    a_tx=("text[]", ["{}", '{""}', '{NULL,"NULL",zoë}', r'{"a,b","say \"hi\"","\\","{}"}']),
    a_vc=("varchar(5)[]", ['{a,"b ",NULL}']),
    a_ch=("char(2)[]", ['{"a ",ab,NULL}']),
    a_da=("date[]", ["{}", "{1969-12-31,NULL,2024-02-29}"]),
    a_tm=("time[]", ["{00:00:00,NULL,12:34:56.789}"]),
    a_ts=("timestamp[]", ['{"1969-12-31 23:59:59.999999",NULL,"2024-02-29 12:34:56.789012"}']),
    a_ts3=("timestamp(3)[]", ['{"2024-02-29 12:34:56.7",NULL}']),
    a_tz=("timestamptz[]", ['{"2024-02-29 12:34:56.789012+00",NULL}']),
    a_uu=("uuid[]", ["{}", "{aaaaaaaa-0000-4000-8000-aaaaaaaaaaaa,NULL}"]),
    a_js=("json[]", ["{}", r'{"[ 1 ]",NULL,"{\"a\":1}"}']),
    a_jb=("jsonb[]", [r'{1.0,"null",NULL,"{\"a\": [1]}"}']),
    a_bi=("bytea[]", ["{}", r'{"\\x","\\x00ff",NULL}']),
)

SAMPLES = [ORDERS, STOCK, VISITS, POSTS, ALL_TYPES]

# A small table and query, for the tests that list their rows explicitly.
ITEMS = Table("items", {"id": "int", "g": "text", "v": "int"}, ("id",))
TOTALS = "SELECT g, count(*) AS n, sum(v) AS total, min(v) AS low FROM items GROUP BY g"
