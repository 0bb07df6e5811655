"""Runs one round: many queries over one series of changes, all generated from one seed."""

import random
from dataclasses import dataclass

from random_queries.judge import Answer, Pace, faults
from random_queries.queries import random_tables
from random_queries.shrink import Failure
from random_queries.sources import random_changes
from random_queries.tree import render

QUERIES = 100
CHANGES = 150


@dataclass
class Round:
    changes: tuple
    midpoint: int  # the results are also compared after this many changes
    trees: dict  # each query's tree, by its SQL text
    answers: dict  # each query's answer after all the changes, by its SQL text


@dataclass
class Outcome:
    with_rows: int  # how many queries return rows, at the midpoint or at the end
    failures: list


def generate(seed, oracle, count=QUERIES):
    rng = random.Random(seed)
    changes = random_changes(rng, CHANGES)
    trees, answers = {}, {}
    while missing := count - len(trees):
        fresh = {render(tree): tree for tree in (random_tables(rng) for _ in range(missing))}
        for query, answer in zip(fresh, oracle.answers(list(fresh), changes), strict=True):
            if isinstance(answer, Answer):
                if answer.rows or rng.random() < 0.3:  # an empty answer tests little
                    trees[query], answers[query] = fresh[query], answer
            # PostgreSQL refuses a FULL JOIN whose equality it has simplified away.
            elif "FULL JOIN is only supported with" not in str(answer):
                raise AssertionError(f"PostgreSQL refuses {query}\n{answer}")
    return Round(changes, rng.randrange(10, CHANGES), trees, answers)


def run(seed, oracle, subject, count=QUERIES):
    generated = generate(seed, oracle, count)
    queries = list(generated.trees)
    claims = subject.claims(queries)
    answers = {CHANGES: list(generated.answers.values())}
    failures = {}
    for length, pace in [
        (CHANGES, Pace(batch=1, threads=2)),
        (CHANGES, Pace(batch=40, threads=7)),
        (generated.midpoint, Pace(batch=5, threads=1)),
        (CHANGES, Pace(batch=2, build_after=generated.midpoint, threads=7)),
    ]:
        changes = generated.changes[:length]
        if length not in answers:
            answers[length] = oracle.answers(queries, changes)
        found = faults(subject, queries, claims, answers[length], changes, pace)
        for query, fault in zip(queries, found, strict=True):
            if fault:
                failures.setdefault(query, Failure(generated.trees[query], changes, pace, fault))
    by_query = zip(*answers.values(), strict=True)
    with_rows = sum(any(answer.rows for answer in each) for each in by_query)
    return Outcome(with_rows, list(failures.values()))
