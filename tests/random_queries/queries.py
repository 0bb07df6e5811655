"""Generates random queries, each of which has exactly one right answer.

Every construct that picks rows by their order is given a total order. Where Freshet's own rule for
ties applies, the rest of the order may be in a `/*+ ... */` comment, which only PostgreSQL is given
as SQL.
"""

import functools
import itertools
from dataclasses import dataclass, replace

from random_queries.expressions import Expressions, Scope, typed
from random_queries.sources import SOURCES, USUAL_ROWS, kind_of
from random_queries.tree import Node, listed, optional, text

MAX_SCANS = 6
MAX_ROWS = 300  # nothing more is joined once the estimated row count is above this


@dataclass(frozen=True)
class Query:
    node: Node
    columns: dict  # the kind of each name
    rows: float
    # It may be sorted. Its order then breaks ties in the query that reads it.
    is_sorted: bool = False


@dataclass(frozen=True)
class From:
    node: Node
    columns: tuple
    rows: float
    has_merged_columns: bool = False
    links: tuple = ()  # conditions for WHERE that join the comma-separated items
    is_sorted: bool = False


def hint(*parts):
    return text("/*+ ", *parts, " */")


def random_tables(rng):
    """Returns a random query, after up to two statements `name AS query` that it can read."""
    return Generator(rng).tables()


class Generator:
    def __init__(self, rng):
        self._rng = rng
        self._make = Expressions(rng, self._subquery)
        self._chance = self._make.chance
        self._numbers = itertools.count(1)
        self._named = {}  # the tables and WITH queries that are in scope
        self._scans = 0

    def tables(self):
        statements = []
        while len(statements) < 2 and self._chance(0.15):
            name, query = self._name("up"), self._query(1)
            statements.append(optional(f"{name} AS ", query.node))
            self._named[name] = query
            self._scans = 1
        last = self._query(self._rng.choice([1, 2, 2, 3]))
        return listed([*statements, last.node], separator=";\n")

    def _name(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def _pick(self, **weights):
        return self._rng.choices(list(weights), list(weights.values()))[0]

    # Queries

    def _query(self, nesting, outer=(), kinds=None, paired_columns=None):
        """Returns a random query.

        On the right side of a set operation, `paired_columns` names the columns of the left side.
        """
        nesting = nesting if self._scans < MAX_SCANS else 0
        deep = min(nesting, 1)
        weights = {"setop": 3, "cte": 2, "ranked": 2, "in_order": 4, "twice_grouped": 1}
        match self._pick(select=20, **{form: deep * weight for form, weight in weights.items()}):
            case "select":
                query = self._select(nesting, outer, kinds, paired_columns)
            case "setop":
                query = self._set_operation(nesting - 1, outer, kinds, paired_columns)
            case "cte":
                return self._with(nesting - 1, outer, kinds, paired_columns)
            case "ranked":
                query = self._ranked(nesting - 1, outer, kinds, paired_columns)
            case "in_order":
                query = self._in_order(nesting - 1, outer, kinds, paired_columns)
            case "twice_grouped":
                query = self._twice_grouped(nesting - 1, outer, kinds, paired_columns)
        return query

    def _with(self, nesting, outer, kinds, paired_columns):
        name, shared = self._name("w"), self._query(nesting)
        self._named[name] = shared
        body = self._select(nesting + 1, outer, kinds, paired_columns)
        del self._named[name]
        how = self._rng.choice(["", "", "MATERIALIZED ", "NOT MATERIALIZED "])
        clause = optional(f"WITH {name} AS {how}(", shared.node, ") ")
        return replace(body, node=text(clause, body.node, kind="query"))

    def _set_operation(self, nesting, outer, kinds, paired_columns):
        kinds = kinds or [self._make.kind() for _ in range(self._rng.choice([1, 1, 2, 3]))]
        left = self._query(nesting, outer, kinds, paired_columns)
        right = self._query(nesting, outer, kinds, list(left.columns))
        operator = self._rng.choice(["UNION", "UNION", "INTERSECT", "EXCEPT"])
        operator += self._rng.choice(["", " ALL"])
        rest = optional(f" {operator} (", right.node, ")")
        limit = self._limit(left.columns) if self._chance(0.1) else ""
        node = text("(", left.node, ")", rest, limit, kind="query")
        is_sorted = bool(limit) or left.is_sorted or right.is_sorted
        return Query(node, left.columns, left.rows + right.rows, is_sorted)

    def _ranked(self, nesting, outer, kinds, paired_columns):
        """Returns a query that filters on a ranking function: the TopN idiom."""
        source = self._from(nesting, outer)
        scope = Scope(source.columns)
        function = self._rng.choice(["row_number", "row_number", "rank", "dense_rank"])
        if function == "row_number":
            window = self._make.total_window(scope, self._ties(source))
        else:
            order = listed(self._make.sort_keys(scope, 1), " ORDER BY ")
            window = text(self._make.partition(scope), order)
        kept = self._rng.sample(source.columns, min(len(source.columns), 3))
        items, columns = self._items([*kept, typed("int", f"{function}() OVER (", window, ")")])
        where = self._where(scope, source.links)
        inner = text("SELECT ", items, " FROM ", source.node, where, kind="query")
        ranked = self._derived(Query(inner, columns, source.rows, source.is_sorted))
        bound = self._rng.choice([" = 1", " = 2", " <= 2", " < 4", " BETWEEN 2 AND 3", " > 1"])
        condition = typed("bool", ranked.columns[-1], bound)
        return self._select(0, outer, kinds, paired_columns, ranked, [condition])

    def _sorted(self, nesting, outer, position):
        """Returns a sorted subquery.

        Only PostgreSQL is given the column `position`, which numbers the rows in that order.
        """
        source = self._from(nesting, outer)
        scope = Scope(source.columns, outer)
        keys = listed(self._make.sort_keys(scope.local, 1))
        all_columns = listed((text(*c.parts, needs=c.needs) for c in source.columns), ", ")
        number = hint(", row_number() OVER (ORDER BY ", keys, all_columns, f") AS {position}")
        items, columns = self._items(self._rng.sample(source.columns, min(len(source.columns), 3)))
        body = text(" FROM ", source.node, self._where(scope, source.links))
        limit = optional(" LIMIT 6") if self._chance(0.3) else ""
        order = text(" ORDER BY ", keys, self._ties(source), limit)
        query = Query(text("SELECT ", items, number, body, order), columns, source.rows, True)
        while self._chance(0.3):
            source = self._derived(query)
            scope = Scope(source.columns, outer)
            values = [*source.columns, self._make.any(self._make.kind(scope), scope, 1)]
            items, columns = self._items(values)
            body = text(" FROM ", source.node, self._where(scope, []))
            node = text("SELECT ", items, hint(f", {position}"), body)
            query = replace(query, node=node, columns=columns)
        return query

    def _in_order(self, nesting, outer, kinds, paired_columns):
        """Returns a query that has no ORDER BY, but depends on the order of a subquery."""
        position, name = self._name("p"), self._name("w") if self._chance(0.3) else None
        inner = self._sorted(nesting, () if name else outer, position)
        source = self._derived(inner, name)
        # The shrinker must not replace this FROM, because no simpler one has `position`.
        source = replace(source, node=replace(source.node, kind=""))
        order = [position]
        if self._chance(0.3):
            other = self._source(self._rng.choice(list(SOURCES)))
            on = text(" ON ", self._make.join_condition(source.columns, other.columns) or "true")
            sides = self._rng.choice(
                [
                    (source.node, " JOIN ", other.node),
                    (source.node, " LEFT JOIN ", other.node),
                    (other.node, " JOIN ", source.node),
                    (other.node, " LEFT JOIN ", source.node),
                ]
            )
            source = From(text(*sides, on), source.columns + other.columns, source.rows)
            order += [text(*column.parts, needs=column.needs) for column in other.columns]
        query = self._order_reader(source, listed(order), outer)
        if name:
            query = replace(query, node=text(f"WITH {name} AS (", inner.node, ") ", query.node))
        if not kinds:
            return replace(query, node=text(query.node, kind="query"))
        return self._select(0, outer, kinds, paired_columns, self._derived(query))

    def _order_reader(self, source, order, outer):
        scope = Scope(source.columns, outer)
        body = text(" FROM ", source.node, self._where(scope, []))
        key = self._rng.choice(source.columns)
        key = typed(key.kind, *key.parts, needs=key.needs)
        values, head, tail = list(source.columns[:4]), "", ""
        match self._pick(lists=4, limit=2, distinct_on=2, window=3):
            case "lists":
                values = [self._make.list_in_order(scope, hint("ORDER BY ", order)) for _ in "ab"]
                if self._chance(0.6):
                    values, tail = [key, *values], text(" GROUP BY ", key)
            case "limit":
                tail = text(hint("ORDER BY ", order), self._row_count())
            case "distinct_on":
                head, tail = text("DISTINCT ON (", key, ") "), hint("ORDER BY ", key, ", ", order)
            case "window":
                window = text(self._make.partition(scope), hint("ORDER BY ", order))
                values += [
                    self._make.positional_call(kind, scope, window)
                    for kind in self._kinds(scope, 2)
                ]
        items, columns = self._items(values)
        return Query(text("SELECT ", head, items, body, tail), columns, source.rows, True)

    def _twice_grouped(self, nesting, outer, kinds, paired_columns):
        """Returns a query with grouping sets over two output columns of the same input column."""
        source = self._from(nesting, ())
        scope = Scope(source.columns)
        key = self._rng.choice(source.columns)
        label = typed("int", "GROUPING(", key, ")")
        items, columns = self._items([key, key, label, self._make.aggregate("int", scope)])
        names = [text(name, needs=[name]) for name in self._rng.sample(list(columns)[:2], 2)]
        body = text(" FROM ", source.node, self._where(scope, source.links))
        node = text("SELECT ", items, body, self._grouping_sets(names, False), kind="query")
        return self._select(
            0, outer, kinds, paired_columns, self._derived(Query(node, columns, source.rows))
        )

    def _select(self, nesting, outer, kinds, paired_columns=None, source=None, conditions=()):
        if not source and self._chance(0.02):
            scope = Scope((), outer, nesting)
            values = [self._make.any(kind, scope) for kind in kinds or self._kinds(scope, 2)]
            return self._finish(values, self._where(scope, []), paired_columns, 1)
        source = source or self._from(nesting, outer)
        scope = Scope(source.columns, outer, nesting)
        body = text(" FROM ", source.node, self._where(scope, [*conditions, *source.links]))
        count = self._rng.randint(1, 4)
        shape = self._pick(plain=9, grouped=6, windowed=3, distinct_on=1, first=1)
        if shape == "grouped":
            values, grouping = self._grouped(scope, kinds, count)
            return self._finish(
                values, text(body, grouping), paired_columns, source.rows**0.7, ties=False
            )
        # A select list with most of the input's columns keeps the input's keys, which the planner
        # then relies on.
        is_wide = not kinds and self._chance(0.35)
        copied = [column for column in source.columns[:12] if is_wide and self._chance(0.75)]
        kinds = kinds or self._kinds(scope, 1 if is_wide else count)
        if shape == "windowed":
            values = self._windowed(scope, kinds, self._ties(source))
        else:
            values = [self._make.any(kind, scope) for kind in kinds]
        if shape == "plain" and kinds[-1] == "int" and self._chance(0.05):
            values[-1] = self._make.fill("unnest({ints})", "int", scope)
        if is_wide and nesting and (truth := self._subquery("bool", scope)):
            values.append(truth)  # in WHERE, NULL and false would look the same
        values = [*copied, *values]
        if shape in ("plain", "windowed"):
            query = self._finish(values, body, paired_columns, source.rows)
            return replace(query, is_sorted=query.is_sorted or source.is_sorted)
        items, columns = self._items(values, paired_columns)
        order = self._make.sort_keys(scope.local, 1)
        if shape == "first":
            head, tail = "", self._row_count()
        else:
            key = self._make.any(self._make.kind(scope), scope.local, 1)
            head, tail = optional("DISTINCT ON (", key, ") "), ""
            order.insert(0, self._make.sort_key(key))
        order = text(" ORDER BY ", listed(order), self._ties(source))
        node = text("SELECT ", head, items, body, order, tail, kind="query")
        return Query(node, columns, 4, is_sorted=True)

    def _finish(self, values, body, paired_columns, rows, ties=True):
        """Builds the SELECT.

        Grouped queries pass `ties=False`, because PostgreSQL 15 can fail on WITH TIES over a lone
        min or max.
        """
        items, columns = self._items(values, paired_columns)
        distinct = optional("DISTINCT ") if self._chance(0.12) else ""
        limit = self._limit(columns, ties) if self._chance(0.08) else ""
        node = text("SELECT ", distinct, items, body, limit, kind="query")
        return Query(node, columns, rows, is_sorted=bool(limit))

    def _items(self, values, paired_columns=None):
        names = [self._name("c") for _ in values]
        items = [
            optional(
                value,
                f" AS {name}",
                defines=name,
                needs=[paired_columns[i]] if paired_columns else [],
            )
            for i, (name, value) in enumerate(zip(names, values, strict=True))
        ]
        return listed(items), {name: value.kind for name, value in zip(names, values, strict=True)}

    def _where(self, scope, conditions):
        conditions = list(conditions)
        if scope.outer and self._chance(0.8):
            conditions.append(self._make.join_condition(scope.columns, scope.outer))
            if self._chance(0.15):
                conditions.append(self._make.join_condition(scope.outer, scope.columns))
        conditions += [
            self._make.condition(scope) for _ in range(self._rng.choice([0, 0, 0, 1, 1]))
        ]
        return listed([optional(each) for each in conditions if each], " WHERE ", " AND ")

    def _row_count(self):
        limit, offset = f" LIMIT {self._rng.choice([1, 1, 2, 3, 5])}", " OFFSET 1"
        return optional(self._rng.choice([limit, limit, limit + offset, offset]))

    def _limit(self, columns, ties=True):
        names = self._rng.sample(list(columns), len(columns))
        keys = [replace(self._make.sort_key(name), needs=frozenset([name])) for name in names]
        if self._chance(0.25) and ties:
            return optional(" ORDER BY ", keys[0], " FETCH FIRST 2 ROWS WITH TIES")
        return optional(listed(keys, " ORDER BY "), self._row_count())

    def _ties(self, source):
        """Returns the keys to append to an ORDER BY to make its order total."""
        keys = [text(*column.parts, needs=column.needs) for column in source.columns]
        if not source.has_merged_columns and not source.is_sorted and self._chance(0.6):
            return text("/*+", listed(keys, ", "), " */")
        return listed(keys, ", ")

    def _windowed(self, scope, kinds, ties):
        """Returns window function calls.

        All that need a total order share one window, because with two such windows, equal rows
        could be matched up in either way.
        """
        plain = replace(scope, nesting=0)
        window = self._make.total_window(plain, ties)
        makers = [
            lambda kind: self._make.positional_call(kind, plain, window),
            lambda kind: self._make.peer_call(kind, plain),
            lambda kind: self._make.any(kind, scope),
        ]
        return [self._rng.choice(makers[: 3 if i else 2])(kind) for i, kind in enumerate(kinds)]

    def _grouped(self, scope, kinds, count):
        key_count = min(self._rng.choice([0, 1, 1, 1, 2, 2, 3]), len(scope.columns))
        columns = self._rng.sample(scope.columns, key_count)
        labels = []
        if columns and self._chance(0.25):
            keys, clause = columns, self._grouping_sets(columns, bool(scope.outer))
            labels = [typed("int", "GROUPING(", listed(map(optional, columns)), ")")]
        else:
            # PostgreSQL merges a grouped OR into an OR around it, and then cannot find it.
            keys = [c if c.kind == "bool" else self._make.any(c.kind, scope.local) for c in columns]
            clause = listed(map(optional, keys), " GROUP BY ")
        calls = [self._make.aggregate(kind, scope) for kind in kinds or self._kinds(scope, count)]
        # A subquery can read only grouped columns, and not those inside a grouped expression.
        groups = Scope((*keys, *labels, *calls), scope.outer, has_aggregates=True)
        around = Scope(tuple(key for key in keys if key in columns), scope.outer, scope.nesting)
        if self._chance(0.25):
            condition = self._make.condition(around if self._chance(0.3) else groups)
            clause = text(clause, optional(" HAVING ", condition))
        if not kinds and self._chance(0.6):
            return [*keys, *labels, *calls[:2]], clause
        kinds = [call.kind for call in calls]
        if self._chance(0.15):
            return [self._make.peer_call(kind, groups) for kind in kinds], clause
        return [calls[0], *(self._make.any(kind, groups, 1) for kind in kinds[1:])], clause

    def _kinds(self, scope, count):
        return [self._make.kind(scope) for _ in range(count)]

    def _grouping_sets(self, keys, is_correlated):
        """Returns a GROUP BY with grouping sets.

        A correlated subquery gets no empty set, because Freshet cannot maintain that incrementally.
        """

        def bracketed(some):
            return text("(", listed(map(optional, some)), ")")

        sizes = [self._rng.randint(int(is_correlated), len(keys)) for _ in range(2)]
        subsets = [keys, *(self._rng.sample(keys, size) for size in sizes)]
        sets = listed(optional(bracketed(subset)) for subset in subsets)
        forms = [
            text("GROUPING SETS (", sets, ")"),
            text(keys[0], ", ROLLUP ", bracketed(keys[1:] or keys)),
        ]
        if not is_correlated:
            forms += [text("ROLLUP ", bracketed(keys)), text("CUBE ", bracketed(keys))]
        return text(" GROUP BY ", self._rng.choice(["", "", "DISTINCT "]), self._rng.choice(forms))

    # Subqueries in expressions

    def _subquery(self, kind, scope):
        if self._scans >= MAX_SCANS:
            return None
        nesting = scope.nesting - 1
        outer = (*scope.columns, *scope.outer) if self._chance(0.65) else ()
        if kind == "ints" and self._chance(0.5):
            inner = self._derived(self._query(nesting, outer, ["int"]))
            element = text(inner.columns[0], "::int")
            return typed(
                kind, "ARRAY(SELECT DISTINCT ", element, " FROM ", inner.node, " ORDER BY 1)"
            )
        if kind != "bool":
            return typed(kind, "(", self._one_value(kind, nesting, outer), ")")
        compared = self._make.kind(scope)
        value = self._make.any(compared, replace(scope, nesting=0), 1)
        form = self._pick(exists=4, member=4, quantified=2, scalar=3, pair=1)
        if form == "exists":
            negation = optional("NOT ") if self._chance(0.4) else ""
            return typed(kind, "(", negation, "EXISTS (", self._query(nesting, outer).node, "))")
        if form == "scalar":
            operator, inner = self._make.comparison(), self._one_value(compared, nesting, outer)
        else:
            operator = self._rng.choice([" IN ", " NOT IN "])
            if form == "quantified":
                operator = self._make.comparison() + self._rng.choice(["ANY ", "ALL "])
            kinds = [compared]
            if form == "pair":
                kinds.append(self._make.kind(scope))
                value = text("(", value, ", ", self._make.any(kinds[1], scope, 0), ")")
            is_plain = self._chance(0.4)
            inner = (
                self._plain(outer, kinds) if is_plain else self._query(nesting, outer, kinds).node
            )
        return typed(kind, "(", value, operator, "(", inner, "))")

    def _plain(self, outer, kinds):
        source = self._item(0, outer)
        scope = Scope(source.columns, outer)
        values = listed(self._make.any(kind, scope, 0) for kind in kinds)
        return text("SELECT ", values, " FROM ", source.node, self._where(scope, []))

    def _one_value(self, kind, nesting, outer):
        if self._chance(0.2):
            source = self._source("a")
            key = self._make.any("int", Scope(outer), 1)
            value = self._make.any(kind, Scope(source.columns, outer, nesting), 1)
            identity = source.columns[0].parts[0]
            return text("SELECT ", value, " FROM ", source.node, f" WHERE {identity} = ", key)
        source = self._from(nesting, outer)
        scope = Scope(source.columns, outer, nesting)
        body = text(" FROM ", source.node, self._where(scope, source.links))
        if self._chance(0.7):
            call = self._make.aggregate(kind, scope)
            having = optional(" HAVING count(*) > 1") if self._chance(0.1) else ""
            return text("SELECT ", call, body, having)
        order = text(" ORDER BY ", listed(self._make.sort_keys(scope.local, 1)), self._ties(source))
        return text("SELECT ", self._make.any(kind, scope, 1), body, order, " LIMIT 1")

    # FROM

    def _from(self, nesting, outer):
        left = self._using() if self._chance(0.06) else self._item(nesting, outer)
        while self._scans < MAX_SCANS and left.rows < MAX_ROWS and self._chance(0.38):
            match self._pick(join=12, function=1.5, lateral=min(nesting, 1)):
                case "join":
                    is_nested = self._chance(0.15)
                    right = self._item(nesting, outer)
                    if is_nested:
                        right = self._join(right, self._item(0, outer), outer, 0)
                    left = self._join(left, right, outer, nesting)
                case "function":
                    left = self._lateral(left, self._function(left))
                case "lateral":
                    query = self._query(nesting - 1, (*left.columns, *outer))
                    left = self._lateral(left, self._derived(query))
        links = []
        while self._scans < MAX_SCANS and left.rows < 40 and self._chance(0.5 if links else 0.12):
            right = self._item(nesting, outer)
            links.append(self._make.join_condition(left.columns, right.columns))
            left = self._combined(left, right, left.node, ", ", right.node, selectivity=0.3)
        return replace(left, links=tuple(links))

    def _combined(self, left, right, *parts, selectivity=1.0):
        rows = max(left.rows * right.rows * selectivity, left.rows, right.rows)
        merged = left.has_merged_columns or right.has_merged_columns
        node, is_sorted = text(*parts, kind="from"), left.is_sorted or right.is_sorted
        return From(node, left.columns + right.columns, rows, merged, is_sorted=is_sorted)

    def _join(self, left, right, outer, nesting):
        kind = self._pick(INNER=5, LEFT=5, RIGHT=2, FULL=3, CROSS=0.5)
        equality = self._make.link(left.columns, right.columns)
        if kind == "CROSS" or (kind == "FULL" and not equality):
            return self._combined(left, right, "(", left.node, " CROSS JOIN ", right.node, ")")
        if kind != "FULL":  # PostgreSQL's full join needs an equality
            equality = self._make.join_condition(left.columns, right.columns)
        conditions = [equality or "true"]
        if self._chance(0.1):
            conditions.append(self._make.link(left.columns, right.columns) or "true")
        if self._chance(0.3):
            scope = Scope(
                left.columns + right.columns, outer, nesting if kind in ("INNER", "LEFT") else 0
            )
            conditions.append(self._make.condition(scope))
        on = listed([conditions[0], *map(optional, conditions[1:])], " ON ", " AND ")
        parts = "(", left.node, f" {kind} JOIN ", right.node, on, ")"
        return self._combined(left, right, *parts, selectivity=0.3)

    def _using(self):
        names = self._rng.choices(["a", "b", "c", "k"], k=2)
        left, right = map(self._source, names)
        kind = self._rng.choice(["INNER", "LEFT", "RIGHT", "FULL"])
        if self._chance(0.25):
            joined = self._combined(
                left, right, "(", left.node, f" NATURAL {kind} JOIN ", right.node, ")"
            )
            return replace(joined, rows=2 * USUAL_ROWS, has_merged_columns=True)
        alias = self._name("t")
        using = text(f" USING (g) AS {alias}", defines=alias)
        parts = "(", left.node, f" {kind} JOIN ", right.node, using, ")"
        joined = self._combined(left, right, *parts, selectivity=0.3)
        merged = typed("int", f"{alias}.g", needs=[alias])
        return From(joined.node, (merged, *joined.columns), joined.rows, has_merged_columns=True)

    def _lateral(self, left, right):
        if self._chance(0.5):
            parts = " CROSS JOIN LATERAL ", text(*right.node.parts, defines=right.node.defines)
        else:
            condition = self._make.condition(Scope(left.columns + right.columns))
            on = text(" ON true", optional(" AND ", condition) if self._chance(0.3) else "")
            parts = " LEFT JOIN LATERAL ", text(*right.node.parts, defines=right.node.defines), on
        return self._combined(left, right, "(", left.node, *parts, ")", selectivity=0.5)

    def _function(self, left):
        form, kinds = self._rng.choice(
            [
                ("unnest({ints})", ["int"]),
                ("unnest({ints})", ["int"]),
                ("string_to_table({text}, 'a')", ["text"]),
                ("jsonb_array_elements_text({doc})", ["text"]),
                ("generate_series(1, {int} % 4)", ["int"]),
            ]
        )
        call = self._make.fill(form, "int", Scope(left.columns)).parts
        if self._chance(0.4):
            call, kinds = (*call, " WITH ORDINALITY"), [*kinds, "int"]
        return self._with_column_names(text(*call), kinds, 4)

    def _item(self, nesting, outer):
        named = 12 if self._named else 0
        match self._pick(source=10, derived=7 if nesting else 0, named=named, values=0.7):
            case "source":
                return self._source(self._rng.choice(list(SOURCES)))
            case "derived":
                return self._derived(self._query(nesting - 1, outer if self._chance(0.3) else ()))
            case "named":
                self._scans += 1
                name = self._rng.choice(list(self._named))
                return self._derived(self._named[name], name)
        kinds = [self._make.kind() for _ in range(self._rng.randint(1, 3))]
        cell = functools.partial(self._make.any, scope=Scope((), outer), depth=0)
        rows = [optional("(", listed(map(cell, kinds)), ")") for _ in range(4)]
        return self._with_column_names(text("(VALUES ", listed(rows), ")"), kinds, len(rows))

    def _source(self, name):
        self._scans += 1
        alias = self._name("t")
        columns = tuple(
            typed(kind_of(declaration), f"{alias}.{column}", needs=[alias])
            for column, declaration in SOURCES[name].table.columns.items()
        )
        return From(text(f"{name} {alias}", kind="from", defines=alias), columns, USUAL_ROWS)

    def _derived(self, query, name=None):
        alias = self._name("t")
        columns = tuple(
            typed(kind, f"{alias}.{column}", needs=[alias, column])
            for column, kind in query.columns.items()
        )
        parts = [name] if name else ["(", query.node, ")"]
        node = text(*parts, f" {alias}", kind="from", defines=alias)
        return From(node, columns, query.rows, is_sorted=query.is_sorted)

    def _with_column_names(self, node, kinds, rows):
        alias, names = self._name("t"), [self._name("c") for _ in kinds]
        columns = tuple(
            typed(kind, f"{alias}.{name}", needs=[alias])
            for name, kind in zip(names, kinds, strict=True)
        )
        node = text(node, f" {alias}({', '.join(names)})", kind="from", defines=alias)
        return From(node, columns, rows)
