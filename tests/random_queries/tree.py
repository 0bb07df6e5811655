"""Represents SQL text as a tree, with the ways in which each node can be simplified.

Every alias and column name in a query is unique. A node that needs a name which is no longer
defined is rendered as its `simplest` text, or as nothing. So a table or a column can be removed
without searching for its uses. A node that is in the tree twice, such as a grouped expression,
changes in both places.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True, eq=False)
class Node:
    parts: tuple  # of text and nodes
    kind: str = ""  # a descendant of the same kind can take its place
    simplest: str | None = None  # text that can take its place
    defines: str = ""
    needs: frozenset = frozenset()
    separator: str = ""
    prefix: str = ""  # left out if all the parts are empty


def text(*parts, needs=(), **fields):
    return Node(parts, needs=frozenset(needs), **fields)


def optional(*parts, **fields):
    return text(*parts, simplest="", **fields)


def listed(parts, prefix="", separator=", "):
    return Node(tuple(parts), separator=separator, prefix=prefix)


def descendants(node):
    """Yields the node and all nodes below it, parents before their children."""
    yield node
    for part in node.parts:
        if isinstance(part, Node):
            yield from descendants(part)


def render(root):
    defined = {node.defines for node in descendants(root)}

    def spell(node):
        if isinstance(node, str):
            return node
        if not node.needs <= defined:
            return node.simplest or ""
        body = node.separator.join(filter(None, map(spell, node.parts)))
        return body and node.prefix + body

    return spell(root)


def substitute(root, old, new):
    done = {old: new}

    def visit(node):
        if isinstance(node, str):
            return node
        if node not in done:
            parts = tuple(map(visit, node.parts))
            done[node] = node if parts == node.parts else replace(node, parts=parts)
        return done[node]

    return visit(root)


def smaller_trees(root):
    """Yields copies of the tree, each with one node simplified.

    Some are not valid SQL, but none has an order that is no longer total.
    """
    yield from (node for node in descendants(root) if node.kind == "query" and node is not root)
    for node in dict.fromkeys(descendants(root)):
        if node.simplest is not None:
            yield substitute(root, node, node.simplest)
        if node.kind not in ("", "query"):
            for inner in descendants(node):
                if inner.kind == node.kind and inner is not node:
                    yield substitute(root, node, inner)
