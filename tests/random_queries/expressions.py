"""Generates random typed expressions.

None can raise an error, and equal values always print the same.
"""

import re
from dataclasses import dataclass, replace

from random_queries.sources import TYPES, VALUES
from random_queries.tree import listed, optional, text

KIND_WEIGHTS = {"int": 12, "text": 4, "num": 3, "bool": 1, "date": 1, "ints": 0.5, "doc": 0.3}
COMPARISONS = ["=", "=", "<>", "<", "<=", ">", ">="]
# An integer that depends on now(). It cycles from 0 to 3 several times during one test's changes.
CLOCK = "((extract(epoch FROM now()) * 1000)::bigint / 5 % 4)"
# Operators and casts that can be appended to one side of a join's condition.
KEY_MODIFIERS = {
    "int": [" + 1", " % 2", "::numeric", "::float8"],
    "text": ["::char(3)", " || ''"],
    "date": ["::timestamp", " + 1"],
}

# A form is a template for an expression. In it, {int} stands for any expression of that kind, and
# {T} for an expression of the form's own kind. Every {X} in a form is of the same random kind, and
# {again} repeats the expression before it.
GENERIC = [
    "coalesce({T}, {T})",
    "nullif({T}, {T})",
    "greatest({T}, {T})",
    "least({T}, {T})",
    "CASE WHEN {bool} THEN {T} ELSE {T} END",
    "CASE WHEN {bool} THEN {T} END",
    "CASE {X} WHEN {X} THEN {T} ELSE {T} END",
]
FORMS = {
    "int": [
        "({int} + {int})",
        "({int} - {int})",
        "({int} + 1)",
        "({int} % 2)",
        "({int}::bigint * {int} % 5)",
        "({int} / nullif({int}, 0))",
        "{int}::bigint",
        "abs({int})",
        "length({text})",
        "{bool}::int",
        "{num}::int",
        "({date} - {date})",
        "cardinality({ints})",
        "({ints})[1]",
        "jsonb_array_length({doc})",
        "num_nulls({X}, {int})",
    ],
    "num": ["({num} + {num})", "({num} - {int})", "round({num} / 3, 2)", "{int}::numeric(12,2)"],
    "text": [
        "({text} || {text})",
        "lower({text})",
        "left({text}, 1)",
        "concat({text}, {int})",
        "{int}::text",
        "({doc} ->> 0)",
    ],
    "bool": [
        *["({X} {compare} {X})"] * 6,
        *["({bool} OR {bool})"] * 4,
        "({bool} AND {bool})",
        "(NOT {bool})",
        "({bool} IS NOT TRUE)",
        "({bool} IS NOT FALSE)",
        "({int} {compare} {num})",
        "({X} IS NULL)",
        "({X} IS NOT NULL)",
        "({X} IS NOT NULL)",
        "({X} IS DISTINCT FROM {X})",
        "({X} IS NOT DISTINCT FROM {X})",
        "({X} IN ({X}, {X}, {X}))",
        "({X} NOT IN ({X}, {X}))",
        "({int} BETWEEN {int} AND 3)",
        "({text} LIKE 'a%')",
        "({int}::int {compare} ANY ({ints}::int[]))",
    ],
    "date": ["({date} + ({int} % 3)::int)", "date_trunc('month', {date}::timestamp)::date"],
    "ints": ["ARRAY[{int}::int, {int}::int]", "({ints} || {int}::int)"],
    "doc": ["jsonb_build_array({int}, {text})"],
}

EXTREMES = ["min({T}){filter}", "max({T}){filter}"]
WINDOW_AGGREGATES = {
    "int": [*EXTREMES, "count(*){filter}", "count({X}){filter}", "sum({int}::int){filter}"],
    "num": [*EXTREMES, "sum({num}){filter}"],
    "text": EXTREMES,
    "bool": ["bool_and({bool}){filter}", "bool_or({bool}){filter}"],
    "date": EXTREMES,
    "ints": EXTREMES,
    "doc": [],
}
PICKS = [
    "percentile_disc(0.5) WITHIN GROUP (ORDER BY {T}){filter}",
    "mode() WITHIN GROUP (ORDER BY {T} DESC){filter}",
]
GROUP_AGGREGATES = {
    "int": [
        *PICKS,
        "count(*)",
        "count(DISTINCT {X}){filter}",
        "(sum(DISTINCT {int}){filter})::bigint",
        "bit_xor({int}){filter}",
        "max_by({int}, {int}){filter}",
    ],
    "num": [*PICKS, "round(avg({num}){filter}, 2)", "round(var_pop({int}){filter} % 100, 2)"],
    "text": [
        *PICKS,
        "left(string_agg({text}, ',' ORDER BY {again} DESC){filter}, 40)",
        "string_agg(DISTINCT {text}, '' ORDER BY {again}){filter}",
    ],
    "bool": [],
    "date": PICKS,
    "ints": ["array_agg(DISTINCT ({int} % 4)::int ORDER BY ({again} % 4)::int){filter}"],
    "doc": ["jsonb_agg(DISTINCT {int} % 4 ORDER BY {again} % 4){filter}"],
}
# Aggregates that take their inputs in a subquery's order. For PostgreSQL, an ORDER BY is put in
# place of the @.
LISTS = [
    ("ints", "array_agg({int}::int@){filter}"),
    ("text", "string_agg({text}, ','@){filter}"),
    ("doc", "jsonb_agg({X}@){filter}"),
    ("int", "any_value/*+_first*/({int}@){filter}"),
]
POSITIONAL = [
    "lag({T})",
    "lead({T}, 2)",
    "lag({T}, 1, {T})",
    "lead({T}, ({int} % 3)::int)",
    "first_value({T})",
    "last_value({T})",
    "nth_value({T}, 2)",
]
BOUNDS = [
    "UNBOUNDED PRECEDING",
    "2 PRECEDING",
    "1 PRECEDING",
    "CURRENT ROW",
    "1 FOLLOWING",
    "2 FOLLOWING",
    "UNBOUNDED FOLLOWING",
]


@dataclass(frozen=True)
class Scope:
    """The columns that an expression can read. Each is a Node whose `kind` is its type."""

    columns: tuple
    outer: tuple = ()  # the columns of the enclosing queries
    nesting: int = 0  # how many more levels of subqueries there can be
    has_aggregates: bool = False

    @property
    def local(self):
        """This scope without outer columns or subqueries, for the arguments of aggregates.

        An aggregate that reads only outer columns would belong to the outer query.
        """
        return replace(self, outer=(), nesting=0)


def typed(kind, *parts, **fields):
    return text(*parts, kind=kind, simplest=f"'{VALUES[kind][1]}'::{TYPES[kind]}", **fields)


class Expressions:
    def __init__(self, rng, subquery):
        """`subquery(kind, scope)` returns an expression that contains a subquery, or None."""
        self._rng = rng
        self._subquery = subquery

    def chance(self, probability):
        return self._rng.random() < probability

    def kind(self, scope=None):
        """Picks a random kind, usually one that a column of the scope has."""
        if scope and scope.columns and self.chance(0.8):
            kinds = [column.kind for column in scope.columns]
            return self._rng.choices(kinds, [KIND_WEIGHTS[kind] ** 0.5 for kind in kinds])[0]
        return self._rng.choices(list(KIND_WEIGHTS), list(KIND_WEIGHTS.values()))[0]

    def constant(self, kind):
        if kind == "int" and self.chance(0.06):
            return typed(kind, CLOCK)
        value = "NULL" if self.chance(0.06) else f"'{self._rng.choice(VALUES[kind])}'"
        return typed(kind, f"{value}::{TYPES[kind]}")

    def column(self, kind, scope):
        columns = (
            scope.outer
            if scope.outer and self.chance(0.12 if scope.columns else 0.5)
            else scope.columns
        )
        fitting = [column for column in columns if column.kind == kind]
        return self._rng.choice(fitting) if fitting else None

    def any(self, kind, scope, depth=2):
        if scope.nesting and depth and self.chance(0.12) and (found := self._subquery(kind, scope)):
            return found
        column = self.column(kind, scope)
        if depth and (self.chance(0.3) or not column or kind == "bool"):
            forms = GENERIC if self.chance(0.1 if kind == "bool" else 0.35) else FORMS[kind]
            return self.fill(self._rng.choice(forms), kind, scope, depth - 1)
        return column if column and self.chance(0.85) else self.constant(kind)

    def condition(self, scope):
        if scope.nesting and self.chance(0.35) and (found := self._subquery("bool", scope)):
            return found
        if scope.columns and self.chance(0.4):
            column = self._rng.choice(scope.columns)
            if self.chance(0.25):
                return typed("bool", "(", column, self._rng.choice([" IS NULL)", " IS NOT NULL)"]))
            is_timed = column.kind == "int" and self.chance(0.15)
            bound = typed("int", CLOCK) if is_timed else self.constant(column.kind)
            return typed("bool", "(", column, self.comparison(), bound, ")")
        return self.any("bool", scope)

    def comparison(self):
        return f" {self._rng.choice(COMPARISONS)} "

    def link(self, left, right, operator=" = "):
        """Compares a left column with a right column of the same kind, if there is such a pair."""
        pairs = [(a, b) for a in left for b in right if a.kind == b.kind]
        if not pairs:
            return None
        [(a, b)] = self._rng.choices(pairs, [KIND_WEIGHTS[a.kind] for a, _ in pairs])
        if a.kind in KEY_MODIFIERS and self.chance(0.2):
            a = typed(a.kind, "(", a, self._rng.choice(KEY_MODIFIERS[a.kind]), ")")
        if operator == " BETWEEN ":
            b = text(b, " AND ", self._rng.choice([c for c in right if c.kind == b.kind]))
        return typed("bool", "(", a, operator, b, ")")

    def join_condition(self, left, right):
        """Returns a join condition, usually an equality, or None if no two columns match."""
        if self.chance(0.2):
            operators = [" < ", " >= ", " <> ", " BETWEEN ", " IS NOT DISTINCT FROM "]
            return self.link(left, right, self._rng.choice(operators))
        equality = self.link(left, right)
        if not equality or self.chance(0.85):
            return equality
        other = self._rng.choice([equality, self.link(left, right)])
        first, second = (optional(" AND ", self.condition(Scope(left + right))) for _ in range(2))
        return typed("bool", "(", equality, first, " OR ", other, second, ")")

    def fill(self, form, kind, scope, depth=1):
        kinds = {"T": kind, "X": self.kind(scope)}
        parts = re.split(r"\{(\w+)\}", form)
        for i in range(1, len(parts), 2):
            match parts[i]:
                case "compare":
                    parts[i] = self._rng.choice(COMPARISONS)
                case "again":
                    parts[i] = parts[i - 2]
                case "filter":
                    wanted = self.chance(0.15) and not scope.has_aggregates
                    parts[i] = (
                        optional(" FILTER (WHERE ", self.condition(scope), ")") if wanted else ""
                    )
                case hole:
                    parts[i] = self.any(kinds.get(hole, hole), scope, depth)
        return typed(kind, *parts)

    def aggregate(self, kind, scope):
        form = self._rng.choice(WINDOW_AGGREGATES[kind] * 2 + GROUP_AGGREGATES[kind])
        # A subquery in the arguments is safe only without outer columns, because it could otherwise
        # make the aggregate belong to an outer query.
        has_subqueries = not scope.outer and "{again}" not in form
        return self.fill(form, kind, scope if has_subqueries else scope.local)

    def list_in_order(self, scope, order):
        kind, form = self._rng.choice(LISTS)
        before, after = (self.fill(half, kind, scope.local).parts for half in form.split("@"))
        return typed(kind, *before, order, *after)

    def sort_key(self, key):
        direction = self._rng.choice(["", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST"])
        return text(key, optional(direction))

    def sort_keys(self, scope, least=0):
        keys = (self.any(self.kind(scope), scope, 1) for _ in range(self._rng.randint(least, 2)))
        return [optional(self.sort_key(key)) for key in keys]

    def partition(self, scope):
        keys = (self.any(self.kind(scope), scope, 1) for _ in range(self._rng.choice([0, 1, 1, 2])))
        return listed(map(optional, keys), "PARTITION BY ")

    def frame(self, unit):
        start = self._rng.randrange(len(BOUNDS) - 1)
        end = self._rng.randrange(max(start, 1), len(BOUNDS))
        # Keys that only PostgreSQL is given would change which rows are peers.
        peers = [] if unit == "ROWS" else ["GROUP", "TIES"]
        exclusion = self._rng.choice(["CURRENT ROW", *peers])
        return text(
            f" {unit} BETWEEN {BOUNDS[start]} AND {BOUNDS[end]}",
            optional(f" EXCLUDE {exclusion}" if self.chance(0.25) else ""),
        )

    def total_window(self, scope, ties):
        """Returns a window whose order is total: only rows equal in every column are peers."""
        order = text(" ORDER BY ", listed(self.sort_keys(scope, 1)), ties)
        return text(self.partition(scope), order)

    def positional_call(self, kind, scope, window):
        """Returns a window function call that depends on the order among peers."""
        forms = POSITIONAL + WINDOW_AGGREGATES[kind]
        if kind == "int":
            forms += ["row_number()"] * 3 + ["ntile(3)"]
        call = self.fill(self._rng.choice(forms), kind, scope)
        return typed(kind, *call.parts, " OVER (", window, self.frame("ROWS"), ")")

    def peer_call(self, kind, scope):
        """Returns a window function call that gives all peers the same value."""
        forms = WINDOW_AGGREGATES[kind] + ["rank()", "dense_rank()"] * (kind == "int")
        if not forms:
            return self.any(kind, scope)
        call = self.fill(self._rng.choice(forms), kind, scope)
        if self.chance(0.5):
            order = listed(self.sort_keys(scope), " ORDER BY ")
        else:
            key = self.sort_key(self.any(self._rng.choice(["int", "num"]), scope, 1))
            order = text(
                " ORDER BY ", key, optional(self.frame(self._rng.choice(["RANGE", "GROUPS"])))
            )
        return typed(kind, *call.parts, " OVER (", self.partition(scope), order, ")")
