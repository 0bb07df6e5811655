"""One round: a history of changes, and many queries over it, all made from one seed."""

import random
from dataclasses import dataclass

from random_queries.judge import Answer, faults
from random_queries.queries import random_tables
from random_queries.shrink import Failure
from random_queries.sources import random_changes
from random_queries.tree import render

QUERIES = 100
CHANGES = 150


@dataclass
class Deal:
    changes: tuple
    pause: int  # results are compared after this many changes too
    trees: dict  # by their SQL
    answers: dict  # likewise, after all the changes


@dataclass
class Outcome:
    with_rows: int  # how many queries have any, after some of the changes or all
    failures: list


def deal(seed, oracle, count=QUERIES):
    rng = random.Random(seed)
    changes = random_changes(rng, CHANGES)
    trees, answers = {}, {}
    while missing := count - len(trees):
        fresh = {render(tree): tree for tree in (random_tables(rng) for _ in range(missing))}
        for query, answer in zip(fresh, oracle.answers(list(fresh), changes), strict=True):
            if isinstance(answer, Answer):
                if answer.rows or rng.random() < 0.3:  # an empty answer is too easily right
                    trees[query], answers[query] = fresh[query], answer
            elif "FULL JOIN is only supported with" not in str(answer):  # its equality folded away
                raise AssertionError(f"PostgreSQL refuses {query}\n{answer}")
    return Deal(changes, rng.randrange(10, CHANGES), trees, answers)


def play(seed, oracle, subject, count=QUERIES):
    dealt = deal(seed, oracle, count)
    queries = list(dealt.trees)
    claims = subject.claims(queries)
    answers = {CHANGES: list(dealt.answers.values())}
    failures = {}
    for length, batch in [(CHANGES, 1), (CHANGES, 40), (dealt.pause, 5)]:
        changes = dealt.changes[:length]
        if length not in answers:
            answers[length] = oracle.answers(queries, changes)
        found = faults(subject, queries, claims, answers[length], changes, batch)
        for query, fault in zip(queries, found, strict=True):
            if fault:
                failures.setdefault(query, Failure(dealt.trees[query], changes, batch, fault))
    by_query = zip(*answers.values(), strict=True)
    with_rows = sum(any(answer.rows for answer in each) for each in by_query)
    return Outcome(with_rows, list(failures.values()))
