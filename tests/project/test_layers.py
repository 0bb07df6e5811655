"""The code is laid out as the tables in docs/architecture.md say."""

import graphlib
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

MAX_C_FILES = 30
MAX_TEST_FILES = 20


def table_of(checkout, heading):
    """Returns the names in the first column of the table under that heading."""
    text = (checkout / "docs/architecture.md").read_text()
    section = re.split(r"\n#+ ", text.split(f"# {heading}\n")[1])[0]
    return re.findall(r"^\| `(\w+)/?` \|", section, re.M)


@pytest.fixture(scope="module")
def includes(checkout):
    """For each C file of the product, the product's headers that it includes."""
    found = {}
    for top in ("src", "include"):
        for file in (checkout / top).rglob("*.[ch]"):
            names = re.findall(r'^#include "(.*\.h)"', file.read_text(), re.M)
            places = (file.parent, checkout / "include", checkout / "src")
            headers = ((place / name).resolve() for name in names for place in places)
            found[file.relative_to(checkout)] = {
                header.relative_to(checkout.resolve()) for header in headers if header.exists()
            }
    return found


def module_of(file):
    return file.parts[2 if file.parts[0] == "include" else 1]


def test_modules_include_only_those_above_them(checkout, includes):
    order = table_of(checkout, "Modules")
    assert {*order, "console"} == {folder.name for folder in (checkout / "src").iterdir()}
    faults = [
        (file, header)
        for file, headers in includes.items()
        for header in headers
        if order.index(module_of(header)) > order.index(module_of(file))
        or (header.parts[0] == "src" and module_of(header) != module_of(file))
        or (header.parts[0] == "src" and file.parts[0] == "include")
    ]
    assert faults == []


def test_the_dataflow_includes_nothing_of_kafka_or_postgresql(includes):
    used = {
        module_of(header)
        for file, headers in includes.items()
        for header in headers
        if module_of(file) == "dataflow"
    }
    assert "ops" in used
    assert used.isdisjoint({"kafka", "pg", "upstream", "sink"})


def test_the_engines_folders_include_only_those_above_them(checkout, includes):
    order = table_of(checkout, "The engine")
    folders = {path.name for path in (checkout / "src/engine").iterdir() if path.is_dir()}
    assert set(order) == folders
    faults = [
        (file, header)
        for file, headers in includes.items()
        for header in headers
        if file.parts[:2] == header.parts[:2] == ("src", "engine")
        and order.index(header.parts[2]) > order.index(file.parts[2])
    ]
    assert faults == []


def find_cycle(edges):
    """Takes pairs of nodes. Returns the nodes of one cycle, or None."""
    graph = defaultdict(set)
    for start, end in edges:
        if start != end:
            graph[start].add(end)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def test_a_cycle_is_found():
    assert find_cycle([("a", "a"), ("a", "b"), ("b", "c")]) is None
    assert set(find_cycle([("a", "b"), ("b", "c"), ("c", "a")])) == {"a", "b", "c"}


@pytest.mark.parametrize("module", ["dataflow", "engine"])
def test_files_do_not_include_each_other_in_a_cycle(module, includes):
    """A header counts as one with the C file of its name."""
    files = [file for file in includes if module_of(file) == module]
    unit = {file: file.with_suffix("") for file in files}
    for header in (file for file in files if file.parts[0] == "include"):
        named = [file for file in files if file.name == f"{header.stem}.c"]
        unit[header] = next((unit[file] for file in named if header in includes[file]), header)
    edges = [(unit[file], unit[h]) for file in files for h in includes[file] if h in unit]
    assert len(edges) > len(files)
    assert find_cycle(edges) is None


def symbols(object_file, option):
    listed = subprocess.check_output(["nm", "--extern-only", "-j", option, object_file], text=True)
    return listed.split()


@pytest.mark.parametrize("module", ["dataflow", "engine"])
def test_files_do_not_call_each_other_in_a_cycle(module, checkout, build):
    """A header that several files share could hide such a cycle from the test above."""
    sources = (path.relative_to(checkout) for path in (checkout / "src" / module).rglob("*.c"))
    objects = {path: build / path.with_suffix(".o") for path in sources}
    home = {name: path for path, o in objects.items() for name in symbols(o, "--defined-only")}
    calls = [
        (path, home[name])
        for path, o in objects.items()
        for name in symbols(o, "--undefined-only")
        if name in home
    ]
    assert len(calls) > len(objects)
    assert find_cycle(calls) is None


def test_no_folder_has_too_many_files(checkout):
    sizes = defaultdict(int)
    for top in ("src", "tests", "bench"):
        for pattern, limit in (("*.c", MAX_C_FILES), ("test_*.py", MAX_TEST_FILES)):
            for file in (checkout / top).rglob(pattern):
                sizes[file.parent.relative_to(checkout), limit] += 1
    assert sizes[Path("src/base"), MAX_C_FILES] > 0
    assert [(folder, size) for (folder, limit), size in sizes.items() if size > limit] == []
