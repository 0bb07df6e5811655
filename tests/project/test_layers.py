"""A module includes only those above it in the table of docs/architecture.md."""

import re


def test_modules_include_only_downwards(checkout):
    table = (checkout / "docs/architecture.md").read_text().split("## Modules")[1].split("\n## ")[0]
    order = re.findall(r"^\| `(\w+)` \|", table, re.M)
    assert {*order, "console"} == {folder.name for folder in (checkout / "src").iterdir()}
    faults = []
    for rank, module in enumerate(order):
        allowed = tuple(f"freshet/{name}/" for name in order[: rank + 1])
        for folder in ("src", "include/freshet"):
            for file in (checkout / folder / module).glob("*.[ch]"):
                included = re.findall(r'^#include "(.*/.*)"', file.read_text(), re.M)
                faults += [(file, name) for name in included if not name.startswith(allowed)]
    assert faults == []
