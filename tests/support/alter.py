"""Changes the columns of a stream's table, as ALTER TABLE does in the upstream database."""

from rig.events import EventWriter, Table


def alter(stream, columns, convert=tuple, key=None, schemas=False):
    """Gives the table these columns, and passes each row through `convert`. It sends no event."""
    old = stream.writer
    stream.table = Table(stream.table.name, columns, stream.table.key if key is None else key)
    stream.writer = EventWriter(stream.table, stream.topic.partition(".")[0], schemas=schemas)
    for position in ("lsn", "last_commit_lsn", "_transaction"):
        setattr(stream.writer, position, getattr(old, position))
    stream.rows = [convert(row) for row in stream.rows]


def add_column(stream, name, kind, value=None):
    alter(stream, {**stream.table.columns, name: kind}, lambda row: (*row, value))


def drop_column(stream, name):
    at = list(stream.table.columns).index(name)
    columns = {other: kind for other, kind in stream.table.columns.items() if other != name}
    alter(stream, columns, lambda row: row[:at] + row[at + 1 :])


def rename_column(stream, old, new):
    def renamed(name):
        return new if name == old else name

    columns = {renamed(name): kind for name, kind in stream.table.columns.items()}
    alter(stream, columns, key=tuple(map(renamed, stream.table.key)))


def builds(site):
    """Returns how often each table has been built."""
    query = "SELECT table_name, count(*) FROM freshet.refresh_history WHERE trigger = 'build'"
    return {name: int(count) for name, count in site.target.rows(f"{query} GROUP BY 1")}
