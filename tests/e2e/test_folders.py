"""Each folder of src depends only on those above it, and base alone calls the system."""

import re

from helpers import ROOT

# Folders in one row may use each other.
ROWS = ["keel", "base", "kernels", "device", "graph ops", "compile", "run"]
ROWS += ["boxes", "image", "formats", "data", "models tasks", "train", "api"]
RANKS = {folder: rank for rank, row in enumerate(ROWS) for folder in row.split()}
SYSTEM = re.compile(
    r"#include <(sys/\w+|dirent|dlfcn|fcntl|pthread|sched|signal|time|unistd)\.h>"
    r"|\b(fopen|fread|fseeko?|fwrite|fputs|fprintf|getenv|rename|system)\("
)


def sources():
    for path in sorted((ROOT / "src").rglob("*.[ch]")):
        yield path.relative_to(ROOT / "src"), path.read_text()


def may_include(folder, other):
    return other == "keel" if folder == "cli" else RANKS[other] <= RANKS[folder]


def test_no_include_runs_down_the_list():
    includes = [
        (path, other) for path, text in sources() for other in re.findall(r'#include "(\w+)/', text)
    ]
    assert includes
    assert [
        (path, other) for path, other in includes if not may_include(path.parts[0], other)
    ] == []


def test_only_base_and_the_front_call_the_system():
    assert {path.parts[0] for path, text in sources() if SYSTEM.search(text)} == {"base", "cli"}
