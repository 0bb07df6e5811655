"""Runs many queries at once in `freshet` and in PostgreSQL, and reports where they disagree."""

import json
import re
from dataclasses import dataclass

import psycopg

from random_queries.sources import SOURCES, empty_streams
from support.cases import definitions_sql, with_tie_breaks
from support.compare import difference
from support.stream import as_values

TABLES = [each.table for each in SOURCES.values()]
INCREMENTAL = ", refresh_mode = 'incremental'"


@dataclass(frozen=True)
class Answer:
    types: list
    rows: list


@dataclass(frozen=True)
class Fault:
    kind: str
    detail: str


@dataclass(frozen=True)
class Pace:
    """When a replay publishes, when it builds its tables, and on how many threads."""

    batch: int
    build_after: int = 0
    threads: int = 1

    def __str__(self):
        return f"--batch {self.batch} --build-after {self.build_after} --threads {self.threads}"


class ProgramError(Exception):
    pass


def by_halves(function, items, errors):
    """Returns `function(items)`, which has one result for each item.

    If the function raises, the items are bisected, and each item that causes the error gets it as
    its result.
    """
    try:
        return function(items) if items else []
    except errors as error:
        if len(items) == 1:
            return [error]
    middle = len(items) // 2
    return by_halves(function, items[:middle], errors) + by_halves(function, items[middle:], errors)


def as_one_query(tables):
    *upstream, last = with_tie_breaks(tables).split(";\n")
    if not upstream:
        return last
    shared = ", ".join("{} AS ({})".format(*each.split(" AS ", 1)) for each in upstream)
    return f"WITH {shared} SELECT * FROM ({last}) q"


def as_dynamic_tables(name, tables):
    *upstream, last = re.sub(r"\bup\d+", rf"{name}_\g<0>", tables).split(";\n")
    return dict(each.split(" AS ", 1) for each in upstream) | {name: last}


def newest_ms(streams):
    """Returns the time of the newest event, which is a replay's now() at its end."""
    last_events = (as_values(stream.records).splitlines()[-1:] for stream in streams)
    return max((json.loads(e)["source"]["ts_ms"] for each in last_events for e in each), default=0)


class Oracle:
    def __init__(self, connection):
        self._connection = connection
        connection.execute("SET jit = off;" + "".join(table.create_sql for table in TABLES))
        self._types = dict(connection.execute("SELECT oid, format_type(oid, NULL) FROM pg_type"))

    def answers(self, queries, changes):
        """Returns each query's Answer after the changes, or PostgreSQL's error."""
        streams = empty_streams()
        for change in changes:
            change.apply(streams[change.source])
        self._connection.execute(f"TRUNCATE {', '.join(streams)}")
        for name, stream in streams.items():
            with self._connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                for row in stream.rows:
                    copy.write_row(row)
        now = f"(timestamptz 'epoch' + interval '{newest_ms(streams.values())} ms')"
        queries = [query.replace("now()", now) for query in queries]
        return by_halves(self._ask, queries, psycopg.DatabaseError)

    def _ask(self, queries):
        cursor = self._connection.execute(";".join(map(as_one_query, queries)), prepare=False)
        answers = [self._read(cursor.pgresult)]
        while cursor.nextset():
            answers.append(self._read(cursor.pgresult))
        return answers

    def _read(self, result):
        columns = range(result.nfields)
        cells = ([result.get_value(row, i) for i in columns] for row in range(result.ntuples))
        rows = [tuple(None if cell is None else cell.decode() for cell in row) for row in cells]
        return Answer([self._types[result.ftype(i)] for i in columns], rows)


class Subject:
    """The program under test. Each method returns a result or a ProgramError for each query."""

    def __init__(self, freshet, folder):
        self._freshet = freshet
        self._folder = folder

    def claims(self, queries):
        def check(some):
            report = self._run("check", some, "--json")
            described = {table["name"]: table for table in report["tables"]}
            return [described[f"q{i}"] for i in range(len(some))]

        return by_halves(check, queries, ProgramError)

    def rows(self, queries, changes, pace):
        arguments = ["--format", "json", *str(pace).split(), *self._write_inputs(changes)]

        def replay(some):
            results = self._run("replay", some, *arguments)
            return [results[f"q{i}"]["rows"] for i in range(len(some))]

        return by_halves(replay, queries, ProgramError)

    def _write_inputs(self, changes):
        """Writes a file for each run of changes to one source, to keep the sources interleaved."""
        streams = empty_streams()
        runs = [(name, []) for name in streams]
        for change in changes:
            change.apply(streams[change.source])
            if runs[-1][0] != change.source:
                runs.append((change.source, []))
            runs[-1][1].extend(streams[change.source].take())
        for number, (name, records) in enumerate(runs):
            path = self._folder / f"{number}.events"
            path.write_bytes(as_values(records))
            yield from ("--input", f"{name}={path}")

    def _run(self, command, queries, *arguments):
        tables = {}
        for number, query in enumerate(queries):
            tables |= as_dynamic_tables(f"q{number}", query)
        path = self._folder / "definitions.sql"
        path.write_text(definitions_sql(TABLES, tables, INCREMENTAL))
        run = self._freshet.start(command, path, *arguments)
        if run.process.wait(120) != 0 or run.is_faulty:
            raise ProgramError(f"status {run.process.returncode}: {run.stderr[:3000]}")
        return json.loads(run.stdout)


def false_claims(table, answer):
    columns = table["columns"]
    types = [re.sub(r"\(.*\)", "", column["type"]) for column in columns]
    if types != answer.types:
        yield f"the types are {types}, but in PostgreSQL {answer.types}"
        return
    for i, column in enumerate(columns):
        if not column["nullable"] and any(row[i] is None for row in answer.rows):
            yield f"{column['name']} can be NULL"
    key = [i for i, column in enumerate(columns) if column["name"] in (table["key"] or [])]
    if key and len({tuple(row[i] for i in key) for row in answer.rows}) < len(answer.rows):
        yield f"{table['key']} is not unique"


def fault_in(claims, rows, answer):
    """Returns the first Fault of one query, or None."""
    if isinstance(claims, ProgramError):
        return Fault("check fails", str(claims))
    if found := next(false_claims(claims, answer), None):
        return Fault("check is wrong", found)
    if isinstance(rows, ProgramError):
        return Fault("replay fails", str(rows))
    if found := difference(rows, answer.rows):
        return Fault("replay is wrong", found)
    return None


def faults(subject, queries, claims, answers, changes, pace):
    """Returns a Fault or None for each query."""
    accepted = [q for q, each in zip(queries, claims, strict=True) if isinstance(each, dict)]
    rows = dict(zip(accepted, subject.rows(accepted, changes, pace), strict=True))
    return [
        fault_in(claimed, rows.get(query), answer)
        for query, claimed, answer in zip(queries, claims, answers, strict=True)
    ]
