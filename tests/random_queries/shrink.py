"""Makes a failing query and its changes as small as they can be while they fail the same way."""

from dataclasses import dataclass, replace

from random_queries.judge import Answer, Fault, Pace, faults
from random_queries.tree import Node, render, smaller_trees

CANDIDATES_AT_ONCE = 16


@dataclass(frozen=True)
class Failure:
    tree: Node
    changes: tuple
    pace: Pace
    fault: Fault

    def __str__(self):
        changes = "".join(f"\n  {change}" for change in self.changes)
        return (
            f"{render(self.tree)}\nwith {self.pace} after these changes:{changes}\n"
            f"{self.fault.kind}: {self.fault.detail}"
        )


class Shrinker:
    def __init__(self, oracle, subject):
        self._oracle = oracle
        self._subject = subject

    def shrink(self, failure):
        while True:
            smaller = self._shrink_changes(self._shrink_query(failure))
            if smaller is failure:
                return failure
            failure = smaller

    def _shrink_query(self, failure):
        tried = set()
        while True:
            size = len(render(failure.tree))
            trees = {render(tree): tree for tree in smaller_trees(failure.tree)}
            queries = sorted((q for q in trees if 0 < len(q) < size and q not in tried), key=len)
            for start in range(0, len(queries), CANDIDATES_AT_ONCE):
                some = queries[start : start + CANDIDATES_AT_ONCE]
                tried.update(some)
                if smaller := self._first_to_fail(failure, {q: trees[q] for q in some}):
                    failure = smaller
                    break
            else:
                return failure

    def _shrink_changes(self, failure):
        """Leaves out runs of changes, first long ones and then ever shorter ones."""
        trees = {render(failure.tree): failure.tree}
        length = len(failure.changes)
        while length:
            start = 0
            while start < len(failure.changes):
                rest = failure.changes[:start] + failure.changes[start + length :]
                if smaller := self._first_to_fail(replace(failure, changes=rest), trees):
                    failure = smaller
                else:
                    start += length
            length = min(length, len(failure.changes)) // 2
        return failure

    def _first_to_fail(self, failure, trees):
        answers = zip(trees, self._oracle.answers(list(trees), failure.changes), strict=True)
        valid = {query: each for query, each in answers if isinstance(each, Answer) and each.types}
        queries = list(valid)
        claims = self._subject.claims(queries)
        found = faults(
            self._subject, queries, claims, valid.values(), failure.changes, failure.pace
        )
        for query, fault in zip(queries, found, strict=True):
            if fault and fault.kind == failure.fault.kind:
                return replace(failure, tree=trees[query], fault=fault)
        return None
