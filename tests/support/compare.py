"""Compares multisets of rows, and describes how they differ."""

from collections import Counter


def as_text(rows):
    return [tuple(None if value is None else str(value) for value in row) for row in rows]


def difference(actual, expected):
    """Describes the difference between two lists of rows, which are compared as text.

    Returns an empty string if both hold the same rows equally often, in any order.
    """
    actual, expected = Counter(as_text(actual)), Counter(as_text(expected))
    return "".join(
        f"\n  {label} ({rows.total()}): {str(list(rows.elements())[:5])[:1500]}"
        for label, rows in (("unexpected", actual - expected), ("missing", expected - actual))
        if rows
    )


def assert_same_rows(actual, expected, context="rows differ"):
    __tracebackhide__ = True
    if found := difference(actual, expected):
        raise AssertionError(context + found)


def assert_mentions(text, *words):
    __tracebackhide__ = True
    if absent := [word for word in words if word not in (text or "")]:
        raise AssertionError(f"no mention of {absent} in:\n{text}")
