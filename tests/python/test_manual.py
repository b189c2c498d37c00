"""The README and docs/ name only what exists, and their examples run."""

import functools
import re
import shutil
import sys

import numpy as np
import pytest

from helpers import ROOT, Keel, table_rows, write_idx_folder, write_safetensors
from photo_sets import write_photos
from region_sets import CLASSES, write_regions
from shape_sets import write_shapes

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCE_FOLDERS = ["bench", "cmake", "examples", "include", "python", "scripts", "src", "tests"]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# ---- What the pages name ----


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    """Those that GitHub gives the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The relative ones, each as the path that it leads to and its anchor."""
    targets = re.findall(r'(?:\]\(|<img src=")(?!\w+:)([^)#"]*)#?([^)"]*)', prose(page))
    return [((page.parent / path).resolve() if path else page, name) for path, name in targets]


def dead_links(page):
    return [
        f"{path.name}#{name}"
        for path, name in links(page)
        if not path.exists() or (name and name not in anchors(path))
    ]


@functools.cache
def sources():
    files = [path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*")]
    code = [path for path in files if path.suffix in (".c", ".h", ".py", ".sh", ".cmake")]
    return {path: path.read_text() for path in code}


@functools.cache
def names_of_tests():
    """Of the suites, with and without their suffix, and of their cases."""
    suites = [path for path in sources() if path.name.startswith("test_")]
    cases = [re.findall(r"(?:def|void) (test_\w+)", sources()[path]) for path in suites]
    return {name for path in suites for name in (path.name, path.stem)}.union(*cases)


def dead_paths(page):
    """A path with a word in capitals, like tests/AREA, is a pattern."""
    text = page.read_text()
    paths = re.findall(rf"(?<![\w/.-])(?:{'|'.join(SOURCE_FOLDERS)}|\.ci)/[\w./-]*\w", text)
    dead = [path for path in paths if not ((ROOT / path).exists() or re.search("[A-Z]{4}", path))]
    tests = re.findall(r"`(test_\w+(?:\.py)?)`", text)
    return dead + [name for name in tests if name not in names_of_tests()]


def unknown_options(page, keel):
    """In any command line of keel, also one that is not run."""
    verbs = "|".join(re.findall(r"^  ([a-z]+)  ", keel.run("--help").stdout, re.MULTILINE))
    lines = re.findall(rf"\bkeel ({verbs}) ([^`#\n]*)", page.read_text().replace("\\\n", ""))
    helps = {verb: keel.run(verb, "--help").stdout for verb in {verb for verb, _ in lines}}
    return [
        f"{verb} {option}"
        for verb, rest in lines
        for option in re.findall(r"--(?!help\b)[\w-]+", rest)
        if not re.search(rf"^  {option}\s", helps[verb], re.MULTILINE)
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_names_only_what_exists(page, keel_command):
    assert dead_links(page) == []
    assert dead_paths(page) == []
    assert unknown_options(page, keel_command) == []


def test_those_checks_find_a_stale_page(keel_command, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# NaN, and `--set`\n[a](#nan-and---set) [b](#gone) [c](page.md#nan) ![d](gone.png)\n"
        '<img src="gone.jpg" alt="">\n'
        "`src/base/error.h`, src/gone.c. `test_manual.py` `test_gone`\n"
        "    keel eval run --data a.csv \\\n        --top 2\n"
    )
    assert dead_links(page) == ["page.md#gone", "page.md#nan", "gone.png#", "gone.jpg#"]
    assert dead_paths(page) == ["src/gone.c", "test_gone"]
    assert unknown_options(page, keel_command) == ["eval --top"]


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {path for path, _ in links(PAGES[0])} == set()


def test_the_code_names_only_pages_that_exist():
    named = {name for text in sources().values() for name in re.findall(r"docs/[\w-]+\.md", text)}
    assert named and [name for name in named if not (ROOT / name).exists()] == []


# ---- The examples ----

# Large models take seconds to make and to save, however little data they have. So a command that
# trains one is planned as it is written, and then trains a tiny relative, but for `make test-long`.
COMMANDS = """
set -euo pipefail
command=$1 python=$2
brief='--size 32 --steps 1'
stem='conv: {filters: 64, size: 7, stride: 4, padding: 3, bias: false}'
keel() {
    local tiny=()
    case $* in
    train*resnet18-ssd*) tiny=(--set "layers=[$stem, ssd: {priors: [{min: 0.4}]}]") ;;
    train*resnet18-unet*) tiny=(--set "layers=[$stem, decoder]") ;;
    train*resnet18*) tiny=(--set "layers=[$stem, global_pool]") ;;
    train*'--model mlp'*) tiny=(--set hidden=8) ;;
    esac
    [[ ${tiny-} ]] && "$command" plan "${@:2}" >&2
    [[ $* == train*resnet* ]] && set -- "${@/#pretrained/hf:timm/resnet18.a1_in1k}" $brief
    [[ ${KEEL_LONG_TESTS-} ]] && tiny=()
    "$command" "$@" "${tiny[@]}"
}
keel-paddle() { "$python" -m keel._launcher "$@"; }
"""


def blocks(page, language):
    return [text for kind, text in FENCED.findall(page.read_text()) if kind == language]


def shell_examples(page):
    return "".join(text for text in blocks(page, "sh") if text.startswith("keel"))


def python_examples(page):
    text = "".join(blocks(page, "python"))
    return text if text.startswith("import keel\n") else ""


def write_tables(folder, name, header, rows):
    """To train on, to score, and, without the label, to predict."""
    unlabelled = [row[:-1] for row in [header, *rows[:3]]]
    tables = {"": [header, *rows[20:]], "more-": [header, *rows[:20]], "new-": unlabelled}
    for prefix, table in tables.items():
        (folder / f"{prefix}{name}.csv").write_text("".join(",".join(r) + "\n" for r in table))


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """The data that the examples speak of."""
    folder = tmp_path_factory.mktemp("samples")
    write_tables(folder, "flowers", ["a", "b", "c", "d", "species"], table_rows(60)[1:])
    houses = [
        [str(index), area, rooms, str(10115 + index % 3), ["gas", "district"][index % 2], price]
        for index, (area, rooms, price) in enumerate(table_rows(60, features=2, classes=0)[1:])
    ]
    write_tables(folder, "houses", ["id", "area", "rooms", "zip", "heating", "price"], houses)
    write_idx_folder(folder / "digits", train=16, val=4, size=8)
    for seed, (name, each) in enumerate([("photos", 3), ("more-photos", 1), ("new-photos", 1)]):
        write_photos(folder / name, each, seed=seed)
    for seed, (split, count) in enumerate([("train", 4), ("val", 2)]):
        write_regions(folder / "roads", split, count, seed)
    (folder / "roads/labels.txt").write_text("\n".join(CLASSES))
    write_shapes(folder / "cells", 6)
    write_shapes(folder / "more-cells", 2, seed=1)

    published = folder / "hub/models--timm--resnet18.a1_in1k"
    snapshot = published / "snapshots" / ("0" * 40)
    for place in (snapshot, published / "refs"):
        place.mkdir(parents=True)
    (published / "refs/main").write_text(snapshot.name)
    (snapshot / "config.json").write_text('{"architecture": "resnet18"}')
    stem = np.random.RandomState(0).normal(size=(64, 3, 7, 7)).astype(np.float32)
    write_safetensors(snapshot / "model.safetensors", {"conv1.weight": stem})
    return folder


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if shell_examples(page) or python_examples(page)],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, samples, keel_command, tmp_path):
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for recipe in blocks(page, "yaml"):
        if name := re.match(r"# (\S+\.yaml)\n", recipe):
            (tmp_path / name[1]).write_text(recipe)
    env = {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}

    script = [COMMANDS + shell_examples(page), page.name, *keel_command.program, sys.executable]
    output = Keel(["bash", "-c"], tmp_path).run(*script, env=env).stdout
    if code := python_examples(page):
        Keel([sys.executable, "-c"], tmp_path).run(code, env=env)

    output += "".join(path.read_text() for path in tmp_path.glob("predictions.csv"))
    for table in blocks(page, "csv"):
        assert table.splitlines()[0] in output.splitlines()
