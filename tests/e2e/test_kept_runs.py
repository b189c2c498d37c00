"""Files of every format version must load for ever. If these fail, mend Keel and not the files."""

import ctypes
import json
import shutil

import pytest

from helpers import read_safetensors, write_table
from kept_runs import KEPT, RUNS, SAVED_STEP, answers, ending

RESUME = ["train", "--resume", "--out", "run"]


def assert_has(found, recorded, tolerance):
    """Another release may round differently, and have more metrics."""
    assert {key: found[key] for key in recorded} == pytest.approx(recorded, rel=tolerance)


@pytest.mark.parametrize("kept", sorted(KEPT.glob("*/*")), ids=lambda p: str(p.relative_to(KEPT)))
def test_a_kept_run_predicts_resumes_and_starts_again(keel, kept):
    shutil.copytree(kept, keel.folder, dirs_exist_ok=True)
    recorded = json.loads((kept / "recorded.json").read_text())
    assert_has(answers(keel), recorded["answers"], 1e-4)
    assert keel.json("train", "run/recipe.yaml", "--weights", "run", "--steps", 1)["steps"] == 1
    assert_has(ending(keel), recorded["ending"], 1e-3)
    assert f"resuming after step {SAVED_STEP}\n" in (keel.folder / "run/log.txt").read_text()
    rows = (keel.folder / "run/metrics.csv").read_text().splitlines()
    assert rows[:2] == (kept / "run/metrics.csv").read_text().splitlines()
    assert [row.split(",")[0] for row in rows] == ["epoch", "1", "2", "3"]


@pytest.fixture
def checkpoint(keel):
    write_table(keel.folder / "train.csv", rows=40)
    options = ["--model", "mlp", "--set", "hidden=[2]", "--data", "train.csv"]
    keel.run("train", *options, "--out", "run", "--steps", 1)
    return keel.folder / "run/checkpoint-1.safetensors"


def test_every_version_up_to_this_one_is_kept(checkpoint):
    current = int(read_safetensors(checkpoint)[1]["keel.version"])
    for version in range(1, current + 1):
        files = list(KEPT.glob(f"{version}/*/run/checkpoint-*"))
        assert files, f"version {version} has no test data; tests/e2e/kept_runs.py makes it"
        assert {read_safetensors(file)[1]["keel.version"] for file in files} == {str(version)}
    assert {run.name for run in (KEPT / str(current)).iterdir()} == set(RUNS)


def rewrite(path, key, value):
    """Sets a note, and the checksum by the rule in docs/formats.md."""
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    header["__metadata__"] |= {key: value, "keel.checksum": "0" * 16}
    text = json.dumps(header, separators=(",", ":")).encode()
    data = len(text).to_bytes(8, "little") + text + data[start:]
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.argtypes, xxh3.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64
    path.write_bytes(data.replace(b"0" * 16, b"%016x" % xxh3(data, len(data)), 1))


def test_a_newer_version_is_refused_by_name_and_not_taken_for_damage(keel, checkpoint):
    newer = int(read_safetensors(checkpoint)[1]["keel.version"]) + 1
    rewrite(checkpoint, "keel.version", str(newer))
    for command in [RESUME, ["predict", checkpoint, "train.csv"]]:
        message = keel.run(*command, code=2).stderr
        assert f"checkpoint-1.safetensors has format version {newer}" in message
        assert "use a newer Keel" in message


def test_a_checkpoint_of_another_release_resumes_with_a_notice(keel, checkpoint):
    rewrite(checkpoint, "keel.release", "0.0.7")
    assert "is from Keel 0.0.7" in keel.run(*RESUME, "--steps", 2).stderr
    assert "is from Keel" not in keel.run(*RESUME, "--steps", 3).stderr
