"""Each folder of src includes only those above it in the architecture's table, and base alone calls
the system."""

import re

from helpers import ROOT

PROGRAMS = {"cli", "manual"}  # which are not in the library
SYSTEM = re.compile(
    r"#include <(sys/\w+|dirent|dlfcn|fcntl|poll|pthread|sched|signal|spawn|time|unistd)\.h>"
    r"|\b(fopen|f(read|write|gets|puts|printf|flush|seeko?)|getenv|remove|rename|system)\("
)


def sources():
    for path in sorted((ROOT / "src").rglob("*.[ch]")):
        yield path.relative_to(ROOT / "src"), path.read_text()


def folders_in_order():
    page = (ROOT / "docs" / "architecture.md").read_text()
    cells = "".join(re.findall(r"^\| `src/[^|]*", page, re.MULTILINE))
    return list(dict.fromkeys(re.findall(r"`src/(\w+)/", cells)))


def test_the_table_has_every_folder():
    assert set(folders_in_order()) == {path.parts[0] for path, _ in sources()}


def test_no_include_runs_down_the_table():
    order = ["keel", *folders_in_order()]
    allowed = {folder: order[: rank + 1] for rank, folder in enumerate(order)} | {"cli": ["keel"]}
    includes = [
        (path, other) for path, text in sources() for other in re.findall(r'#include "(\w+)/', text)
    ]
    assert includes
    assert [(path, other) for path, other in includes if other not in allowed[path.parts[0]]] == []


def test_the_library_calls_the_system_only_in_base():
    callers = {path.parts[0] for path, text in sources() if SYSTEM.search(text)}
    assert callers - PROGRAMS == {"base"}
