"""What the benchmark computes, and over which events."""

from dataclasses import dataclass, field

from rig.events import Table

ORDERS = Table(
    "orders",
    {
        "order_id": "bigint",
        "user_id": "int",
        "price": "numeric(10,2)",
        "quantity": "int",
        "status": "text",
        "created_at": "timestamp",
    },
    ("order_id",),
)
USERS = Table("users", {"user_id": "int", "region": "int"}, ("user_id",))


@dataclass(frozen=True)
class Events:
    count: int
    format: str = "json"  # or "schemas", or "avro"
    skewed: bool = False
    padding: int = 0


@dataclass(frozen=True)
class Query:
    sql: str
    key: str
    flink: str = ""  # the query in Flink's dialect, if that differs
    options: dict[str, object] = field(default_factory=dict)
    read: str = "TABLE {}"  # the query that reads the result for the check
    oracle: str = ""  # the query that PostgreSQL answers, if `sql` will not do


@dataclass(frozen=True)
class Workload:
    title: str
    queries: tuple[Query, ...]
    format: str = "json"
    skewed: bool = False
    is_in_flink: bool = True


def ranked(order: str, most: int) -> str:
    window = f"row_number() OVER (PARTITION BY user_id ORDER BY {order}, order_id)"
    inner = f"SELECT user_id, order_id, price, {window} AS n FROM orders"
    return (
        f"SELECT user_id, order_id, price{', n' * (most > 1)} FROM ({inner}) AS r WHERE n <= {most}"
    )


GROUPED = Query(
    "SELECT user_id, count(*) AS orders, sum(price) AS spend FROM orders GROUP BY user_id",
    "user_id",
)
EXTREMES = Query(
    "SELECT user_id, min(price) AS low, max(price) AS high, count(DISTINCT quantity) AS sizes"
    " FROM orders GROUP BY user_id",
    "user_id",
)
TOP = Query(ranked("price DESC", 3), "user_id, n")
LAG = Query(
    "SELECT order_id, price - lag(price) OVER (PARTITION BY user_id ORDER BY order_id) AS rise"
    " FROM orders",
    "order_id",
)
JOINED = Query(
    "SELECT region, count(*) AS orders, sum(price) AS spend"
    " FROM orders JOIN users ON orders.user_id = users.user_id GROUP BY region",
    "region",
)
ENCODED = Query(
    "SELECT hg_id_encoding_int4(CAST(user_id AS varchar), 'people') AS person, count(*) AS orders"
    " FROM orders GROUP BY 1",
    "person",
    read="SELECT who::int, orders FROM {} LEFT JOIN people AS p (who, person) USING (person)",
    oracle="SELECT user_id, count(*) FROM orders GROUP BY user_id",
)
PROJECTED = Query(
    "SELECT order_id, user_id, price * quantity AS amount, created_at::date AS ds FROM orders",
    "order_id, ds",
    flink="SELECT order_id, user_id, price * quantity,"
    " CAST(TO_TIMESTAMP_LTZ(created_at / 1000, 3) AS DATE) FROM orders",
    options={"partition_by": "ds"},
)
TWENTY = tuple(
    Query(
        f"SELECT mod(user_id, {buckets}) AS bucket, count(*) AS orders, sum(price) AS spend"
        f" FROM orders WHERE quantity > {least} GROUP BY mod(user_id, {buckets})",
        "bucket",
    )
    for buckets in (7, 101, 1009, 10007, 50021)
    for least in (0, 2, 4, 6)
)

WORKLOADS = {
    "grouped": Workload("Grouped sum and count", (GROUPED,)),
    "skewed": Workload("The same, skewed keys", (GROUPED,), skewed=True),
    "schemas": Workload("The same, JSON with schemas", (GROUPED,), "schemas"),
    "avro": Workload("The same, Avro", (GROUPED,), "avro"),
    "extremes": Workload("Min, max, count distinct", (EXTREMES,)),
    "top": Workload("Top 3", (TOP,)),
    "dedup": Workload("Deduplication", (Query(ranked("created_at DESC", 1), "user_id"),)),
    "lag": Workload("Lag", (LAG,)),
    "join": Workload("Join and aggregate", (JOINED,)),
    "ids": Workload("Id encoding", (ENCODED,), is_in_flink=False),
    "projection": Workload("Partitioned projection", (PROJECTED,)),
    "twenty": Workload("20 tables", TWENTY),
}
