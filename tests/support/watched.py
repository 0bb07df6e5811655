"""A test deployment whose worker watches the upstream database, as a role that can only read."""

from rig.events import Table
from support.compare import assert_same_rows, difference

ORDERS = Table("orders", {"id": "int", "g": "text", "v": "int"}, ("id",))
VISITS = Table("visits", {"g": "text", "v": "int"})
QUERIES = {
    "orders_copy": "SELECT * FROM orders",
    "visit_totals": "SELECT g, count(*), sum(v) FROM visits GROUP BY g",
}


class Watched:
    """Extends a Live deployment. Its connector has Debezium's default settings."""

    def __init__(self, live):
        self.live = live
        self.site = live.site
        self.worker = live.site.worker
        self.upstream = live.upstream
        self.role = f"{self.site.name}_reader"
        self.queries = {}
        self.upstream.execute(
            f"CREATE ROLE {self.role} LOGIN PASSWORD 'hidden-word';"
            f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {self.role}"
        )
        self.configure()

    def configure(self, **settings):
        login = {
            "conninfo": f"{self.upstream.conninfo} user={self.role}",
            "password": "hidden-word",
        }
        self.worker.configure(upstream={**login, **settings})

    def allow_login(self, is_allowed):
        """Either way, the worker's present sessions are ended."""
        self.upstream.execute(f"ALTER ROLE {self.role} {'LOGIN' if is_allowed else 'NOLOGIN'}")
        self.upstream.execute(
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{self.role}'"
        )

    def source(self, table, rows):
        """Creates the table upstream with the rows of a query, and defines its source."""
        self.upstream.execute(
            f"CREATE TABLE {table.name} ({table.columns_sql}); INSERT INTO {table.name} {rows}"
        )
        if not table.key:
            self.upstream.execute(f"ALTER TABLE {table.name} REPLICA IDENTITY FULL")
        self.worker.define_source(table)

    def table(self, name, query, **options):
        self.queries[name] = query
        self.worker.define_table(name, query, **options)

    def add_orders_and_visits(self, count):
        self.source(ORDERS, f"SELECT n, 'g' || n % 7, n FROM generate_series(1, {count}) n")
        self.source(VISITS, "SELECT 'g' || n % 7, n % 50 FROM generate_series(1, 500) n")
        for name, query in QUERIES.items():
            self.table(name, query)

    def capture(self, **settings):
        self.live.capture(**{"skipped_operations": "t", **settings})

    def describe(self, source):
        return self.worker.api.get(f"sources/{source}")

    def await_proofs(self, run, source, count=1):
        """Waits for reconciliations that begin after this call."""
        for _ in range(count + 1):
            last = self.describe(source)["proven_equal_at"]
            run.wait_until(
                lambda last=last: self.describe(source)["proven_equal_at"] != last, "a proof"
            )

    def await_equal(self, run):
        """Waits until all tables equal the upstream's answers, and all is well."""
        expected = {name: self.upstream.rows(query) for name, query in self.queries.items()}

        def is_done():
            status = self.worker.api.get("status")
            parts = (status["worker"], *status["sources"], *status["tables"])
            return all(part["healthy"] for part in parts) and not any(
                difference(self.site.rows(name), rows) for name, rows in expected.items()
            )

        try:
            run.wait_until(is_done, "the tables to be equal and healthy")
        finally:
            for name, rows in expected.items():
                assert_same_rows(self.site.rows(name), rows, name)
