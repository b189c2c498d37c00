"""--weights: starting from a run, or from another program's file."""

import json
import os

import numpy as np
import pytest

from helpers import read_safetensors, table_rows, write_idx_folder, write_safetensors, write_table

MLP = ["--model", "mlp", "--set", "hidden=[16]"]
# A rate too small to move a weight, so that the run ends with what it loaded.
STILL = ["--optimizer", "sgd", "--lr", "1e-30", "--steps", 1, "--out", "new"]


@pytest.fixture(autouse=True)
def table(tmp_path):
    write_table(tmp_path / "train.csv")


@pytest.fixture
def old(keel, tmp_path):
    keel.run("train", *MLP, "--data", "train.csv", "--epochs", 3, "--lr", 0.05, "--out", "old")
    return read_safetensors(tmp_path / "old/best.safetensors")


def start_from(keel, source, *options, data="train.csv"):
    message = keel.run("train", "--weights", source, "--data", data, *STILL, *options).stderr
    return message, *read_safetensors(keel.folder / "new/weights.safetensors")


def unchanged(before, after):
    return {name for name in after if name in before and np.array_equal(before[name], after[name])}


def foreign_arrays(dtype=np.float32, hidden=16, classes=3):
    shapes = {"fc1.weight": (hidden, 4), "fc1.bias": (hidden,)}
    shapes |= {"fc2.weight": (classes, hidden), "fc2.bias": (classes,)}
    random = np.random.RandomState(0)
    return {name: random.normal(size=shape).astype(dtype) for name, shape in shapes.items()}


def test_a_run_brings_its_model_preprocessing_and_classes(keel, tmp_path, old):
    """The new table has other statistics, another column order, and only two of the classes."""
    rows = [row for row in table_rows(seed=5) if row[-1] != "class0"]
    (tmp_path / "more.csv").write_text("".join(",".join([*r[3::-1], r[4]]) + "\n" for r in rows))
    start_from(keel, "old", data="more.csv")
    assert (tmp_path / "new/weights.safetensors").read_bytes() == (
        tmp_path / "old/best.safetensors"
    ).read_bytes()


def survey(seed, header, order=range(6)):
    """Nothing about it is guessed right: the label is first and a quantity of few values, the
    second column is to be dropped, and the third holds categories."""
    rows = [
        [str(i % 3), str(i * i), str(i % 4), *r[:3]] for i, r in enumerate(table_rows(seed=seed))
    ]
    rows[0] = ["grade", "serial", "zone", "x1", "x2", "x3"]
    return "".join(",".join(row[i] for i in order) + "\n" for row in rows[not header :])


@pytest.mark.parametrize(
    ("header", "order", "options"),
    [
        (False, range(6), []),
        (False, [2, 3, 4, 5, 0], []),
        (False, [2, 3, 0, 4, 5], ["--label", 3]),
        (True, range(6), []),
        (True, [5, 2, 0, 4, 3], []),
    ],
)
def test_a_run_brings_the_roles_of_its_columns(keel, tmp_path, header, order, options):
    (tmp_path / "first.csv").write_text(survey(0, header))
    roles = ["--label", 1, "--task", "regress", "--drop", 2, "--categorical", 3]
    keel.run("train", *MLP, "--data", "first.csv", *roles, "--epochs", 1, "--out", "old")
    (tmp_path / "more.csv").write_text(survey(1, header, order))
    message, *_ = start_from(keel, "old", *options, data="more.csv")
    assert "warning" not in message
    (tmp_path / "same.csv").write_text(survey(1, header))
    scores = keel.json("eval", "old", "--data", "same.csv")
    assert keel.json("eval", "new", "--data", "more.csv") == scores

    command = ["train", "--weights", "old", "--data", "more.csv", *options, "--epochs", 2]
    keel.run(*command, "--steps", 1, "--out", "run")
    resumed = keel.json("train", "--resume", "--out", "run")
    assert resumed["fingerprint"] == keel.json(*command)["fingerprint"]


@pytest.mark.usefixtures("old")
def test_data_for_a_run_may_come_through_a_pipe(keel, tmp_path):
    command = ["train", "--weights", "old", "--epochs", 1, "--data"]
    more = write_table(tmp_path / "more.csv", seed=5)
    reading, writing = os.pipe()
    os.write(writing, more.read_bytes())
    os.close(writing)
    piped = keel.json(*command, "/dev/stdin", stdin=reading)
    os.close(reading)
    assert piped["fingerprint"] == keel.json(*command, more)["fingerprint"]


@pytest.mark.usefixtures("old")
def test_other_inputs_get_their_own_preprocessing(keel, tmp_path):
    table = write_table(tmp_path / "other.csv")
    table.write_text(table.read_text().replace("x", "y"))
    message, _, metadata = start_from(keel, "old", data=table)
    assert "learned anew" in message
    assert '"y1"' in metadata["keel.data"]


def test_images_keep_their_scaling_and_classes(keel, tmp_path):
    write_idx_folder(tmp_path / "first", size=4)
    write_idx_folder(tmp_path / "more", size=4, classes=2, seed=1)
    keel.run("train", *MLP, "--data", "first", "--steps", 1, "--out", "old")
    *_, metadata = start_from(keel, "old", data="more")
    assert metadata == read_safetensors(tmp_path / "old/weights.safetensors")[1]


@pytest.mark.parametrize(
    ("classes", "words"), [(5, "[3] in old/best.safetensors, and [5]"), (3, "other classes")]
)
def test_a_head_for_other_classes_starts_anew(keel, tmp_path, old, classes, words):
    table = write_table(tmp_path / "other.csv", classes=classes)
    table.write_text(table.read_text().replace("class", "kind"))
    message, arrays, metadata = start_from(keel, "old", data=table)
    assert "the head, fc2, starts anew" in message
    assert words in message
    assert unchanged(old[0], arrays) == {"fc1.weight", "fc1.bias"}
    assert json.loads(metadata["keel.data"])["classes"] == [f"kind{i}" for i in range(classes)]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_another_programs_file_is_matched_by_name(keel, tmp_path, dtype):
    theirs = foreign_arrays(dtype) | {
        "extra.weight": np.ones(2, dtype),
        "bn.num_batches_tracked": np.array(7),
    }
    del theirs["fc1.bias"]
    message, arrays, _ = start_from(keel, write_safetensors(tmp_path / "theirs", theirs), *MLP)
    assert unchanged(theirs, arrays) == {"fc1.weight", "fc2.weight", "fc2.bias"}
    assert "1 tensor starts anew" in message and "lacks it: fc1.bias\n" in message
    assert "is not in the model: extra.weight\n" in message


def test_bf16_is_widened_exactly(keel, tmp_path):
    upper_halves = {k: (v.view("<u4") >> 16).astype("<u2") for k, v in foreign_arrays().items()}
    path = write_safetensors(tmp_path / "theirs", upper_halves)
    wanted = {k: (v.astype("<u4") << 16).view("<f4") for k, v in upper_halves.items()}
    assert unchanged(wanted, start_from(keel, path, *MLP)[1]) == wanted.keys()


@pytest.mark.parametrize("prefix", ["module.", "model._orig_mod."])
def test_a_wrappers_prefix_is_dropped(keel, tmp_path, prefix):
    theirs = foreign_arrays()
    wrapped = {prefix + name: array for name, array in theirs.items()}
    path = write_safetensors(tmp_path / "theirs", wrapped | {"fc1.bias": np.ones(1, np.float32)})
    message, arrays, _ = start_from(keel, path, *MLP)
    assert f"names start with '{prefix}'" in message
    assert unchanged(theirs, arrays) == theirs.keys()


def test_another_programs_head_for_more_classes_starts_anew(keel, tmp_path):
    theirs = foreign_arrays(classes=1000)
    message, arrays, _ = start_from(keel, write_safetensors(tmp_path / "theirs", theirs), *MLP)
    assert "the head, fc2, starts anew: fc2.bias is [1000]" in message
    assert unchanged(theirs, arrays) == {"fc1.weight", "fc1.bias"}


@pytest.mark.parametrize("kept", [0, 5, 40, -1])
def test_truncated_weights_are_named(keel, tmp_path, kept):
    path = write_safetensors(tmp_path / "theirs", foreign_arrays())
    path.write_bytes(path.read_bytes()[:kept])
    command = ["train", *MLP, "--data", "train.csv", "--weights", "theirs"]
    assert "theirs is truncated" in keel.run(*command, code=2).stderr


def test_a_frozen_body_keeps_its_weights_and_statistics(keel, tmp_path):
    write_idx_folder(tmp_path / "images", train=16, val=0, size=8)
    stages = "conv: 4, batch_norm, residual: {filters: 4, stride: 2}, bottleneck: 2, separable: 4"
    command = ["train", "--data", "images", "--val", "none", "--epochs", 2, "--optimizer", "adamw"]
    keel.run(*command, "--set", f"layers=[{stages}]", "--out", "old")
    command += ["--set", "weight_decay=0.1", "--weights", "old"]
    keel.run(*command, "--freeze", "body", "--out", "frozen")
    keel.run(*command, "--out", "free")
    old, frozen, free = (
        read_safetensors(tmp_path / run / "weights.safetensors")[0]
        for run in ("old", "frozen", "free")
    )
    assert old.keys() - unchanged(old, frozen) == {"fc1.weight", "fc1.bias"}
    assert not unchanged(old, free)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        (foreign_arrays(hidden=8), "fc1.bias is [8], and the model needs [16]"),
        ({"net.0.weight": np.ones(2, np.float32)}, "nothing in theirs matches the model"),
        (
            {f"{net}.{k}": v for net in ("ema", "model") for k, v in foreign_arrays().items()},
            "both after 'ema.' and after 'model.'",
        ),
        (foreign_arrays() | {"fc2.bias": np.full(3, np.nan, np.float32)}, "fc2.bias holds a NaN"),
    ],
)
def test_unfit_weights_are_named(keel, tmp_path, arrays, words):
    write_safetensors(tmp_path / "theirs", arrays)
    command = ["train", *MLP, "--data", "train.csv", "--weights", "theirs"]
    assert words in keel.run(*command, code=2).stderr
    assert not (tmp_path / "runs").exists()


def test_a_resume_does_not_need_the_starting_weights(keel, tmp_path):
    theirs = write_safetensors(tmp_path / "theirs", foreign_arrays())
    command = ["train", *MLP, "--data", "train.csv", "--weights", theirs, "--epochs", 3]
    whole = keel.json(*command)
    keel.run(*command, "--steps", 1, "--out", "run")
    theirs.unlink()
    assert keel.json("train", "--resume", "--out", "run")["fingerprint"] == whole["fingerprint"]


@pytest.mark.usefixtures("old")
def test_files_that_cannot_predict_say_why(keel, tmp_path):
    good = (tmp_path / "old/best.safetensors").read_bytes()
    newer = good.replace(b'"keel.version":"1"', b'"keel.version":"2"')
    cases = {
        "is truncated": good[:-1],
        "checksum is wrong": good[:-1] + bytes([good[-1] ^ 1]),
        "has format version 2": newer.replace(b"keel.checksum", b"some.checksum"),
        "does not say which model": write_safetensors(
            tmp_path / "x", foreign_arrays()
        ).read_bytes(),
        "is not a safetensors file": (tmp_path / "train.csv").read_bytes(),
    }
    for words, data in cases.items():
        (tmp_path / "file").write_bytes(data)
        assert words in keel.run("predict", "file", "train.csv", code=2).stderr
    assert "is not a run" in keel.run("eval", ".", "--data", "train.csv", code=2).stderr


def test_a_fault_in_the_first_step_is_not_blamed_on_the_rate(keel, tmp_path):
    huge = {name: array * np.float32(1e30) for name, array in foreign_arrays().items()}
    theirs = write_safetensors(tmp_path / "theirs", huge)
    message = keel.run("train", *MLP, "--data", "train.csv", "--weights", theirs, code=4).stderr
    assert "step 1: layer fc2" in message
    assert "the rate is not the cause" in message
