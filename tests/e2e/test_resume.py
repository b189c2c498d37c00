"""However a run is interrupted, --resume ends it with the same files."""

import fcntl
import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess

import pytest

from helpers import Keel, read_safetensors, write_table

RECIPE = "layers: [{dense: 8}, batch_norm, relu, {dropout: 0.25}, dense]\nbatch: 20\nepochs: 4\n"
COMMAND = ["train", "net.yaml", "--data", "train.csv", "--out", "run"]
RESUME = ["train", "--resume", "--out", "run"]
STEPS_PER_EPOCH = 6


def write_inputs(folder):
    (folder / "net.yaml").write_text(RECIPE)
    write_table(folder / "train.csv", rows=120)


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    write_inputs(tmp_path)


def ending(keel, *arguments):
    """What a run must end with, whatever happened to it."""
    result = keel.json(*arguments)
    keys = ["steps", "loss", "metrics", "best_metrics", "fingerprint"]
    files = ["weights.safetensors", "best.safetensors"]
    return [result[key] for key in keys], [(keel.folder / "run" / f).read_bytes() for f in files]


def uninterrupted(keel_path, tmp_path_factory, *options):
    folder = tmp_path_factory.mktemp("uninterrupted")
    write_inputs(folder)
    return ending(Keel([str(keel_path)], folder), *COMMAND, *options)


@pytest.fixture(scope="module")
def wanted(keel_path, tmp_path_factory):
    return uninterrupted(keel_path, tmp_path_factory)


def checkpoint(keel, step):
    return keel.folder / f"run/checkpoint-{step}.safetensors"


def contents(keel):
    return {path.name: path.read_bytes() for path in (keel.folder / "run").iterdir()}


@pytest.mark.parametrize("stops", [[1], [6], [23], [3, 3, 7, 12, 2, 13]])
def test_after_steps(keel, wanted, stops):
    for count, stop in enumerate(stops, 1):
        result = keel.json(*COMMAND, "--resume", "--steps", stop)
        assert result["steps"] == max(stops[:count])
        assert "accuracy" in result["metrics"]
    assert ending(keel, *RESUME, "--threads", 3) == wanted


LONG = ["--batch", 4, "--group", 4, "--epochs", 80]


@pytest.fixture(scope="module")
def wanted_long(keel_path, tmp_path_factory):
    return uninterrupted(keel_path, tmp_path_factory, *LONG)


def interrupt(keel, number, step):
    """Sends a signal once a step has been logged. The pipe fills long before the run could end."""
    arguments = [*COMMAND, *LONG, "--resume", "--log-every", 1]
    with keel.start(*arguments, pipesize=4096) as process:
        for line in process.stderr:
            if line.startswith("step ") and int(line.split()[1].rstrip(":")) >= step:
                break
        process.send_signal(number)
        rest = process.stderr.read()
    assert process.returncode == -number
    return rest


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_after_a_signal(keel, wanted_long, number):
    message = interrupt(keel, number, 40)
    step = int(message.split("stopped and saved after step ")[1].split()[0])
    assert checkpoint(keel, step).exists()
    assert "keel train --resume --out run" in message
    assert ending(keel, *RESUME) == wanted_long


def test_half_written_files_are_removed_if_they_are_the_runs_own(keel):
    keel.run(*COMMAND)
    own = ["recipe.yaml", "best.safetensors", "epoch-2.safetensors", "checkpoint-5.safetensors"]
    for name in [*own, "trace.json", "download.zip", "recipe.yaml.old"]:
        (keel.folder / f"run/{name}.partial").write_text("half")
    keel.run(*RESUME)
    left = sorted(path.stem for path in keel.folder.glob("run/*.partial"))
    assert left == ["download.zip", "recipe.yaml.old"]


@pytest.mark.parametrize("kept", [[], ["recipe.yaml"], ["recipe.yaml", "checkpoint-0.safetensors"]])
def test_after_a_kill_before_the_first_step(keel, wanted, kept):
    keel.run(*COMMAND, "--steps", 1)
    for file in (keel.folder / "run").iterdir():
        if file.name not in kept:
            file.unlink()
    if not kept:
        assert "holds no run to resume" in keel.run(*RESUME, code=2).stderr
    assert ending(keel, *(RESUME if kept else [*COMMAND, "--resume"])) == wanted


# ---- One run to a folder ----


@pytest.mark.parametrize("is_resumed", [False, True])
def test_a_folder_is_in_use_until_its_run_is_killed(keel, wanted_long, is_resumed):
    if is_resumed:
        keel.run(*COMMAND, *LONG, "--steps", 1)
    first = RESUME if is_resumed else [*COMMAND, *LONG]
    (keel.folder / "link").symlink_to("run")
    with keel.start(*first, "--log-every", 1, pipesize=4096) as process:
        assert any(line.startswith("step ") for line in process.stderr)
        for second in [RESUME, COMMAND, [*RESUME[:-1], "link"]]:
            assert f"{second[-1]} is in use" in keel.run(*second, code=2).stderr
        process.kill()
    assert ending(keel, *RESUME) == wanted_long


def test_a_lock_on_the_log_keeps_a_run_out(keel):
    """It is all that a network file system shows of a run on another machine."""
    keel.run(*COMMAND, "--steps", 8)
    before = contents(keel)
    with (keel.folder / "run/log.txt").open("a") as log:
        fcntl.lockf(log, fcntl.LOCK_EX)
        assert "in use by a run on another machine" in keel.run(*RESUME, code=2).stderr
    assert contents(keel) == before


# ---- Disks that fail ----


def assert_nothing_is_lost(keel, wanted, before):
    now = contents(keel)
    assert not [name for name in now if name.endswith(".partial")]
    assert all(now[name] == before[name] for name in before if name.startswith("checkpoint-"))
    assert ending(keel, *RESUME) == wanted


WIDE = ["--set", "layers=[{dense: 2000}, relu]"]  # its weights are larger than its report


@pytest.fixture(scope="module")
def wanted_wide(keel_path, tmp_path_factory):
    return uninterrupted(keel_path, tmp_path_factory, *WIDE)


@pytest.mark.parametrize("too_large", ["report", "weights", "checkpoint-12"])
def test_a_limit_on_the_size_of_files(keel, wanted_wide, too_large):
    keel.run(*COMMAND, *WIDE, "--steps", 8)
    before = contents(keel)
    most = len(before["weights.safetensors"]) - (too_large == "weights")
    most = len(before["report.html"]) // 2 if too_large == "report" else most
    message = keel.run(
        *RESUME, code=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
    ).stderr
    assert re.search(rf"cannot write run/{too_large}\.\w+: File too large\n", message)
    assert "keel train --resume --out run" in message
    assert_nothing_is_lost(keel, wanted_wide, before)


# The run moves to a small disk that only this script sees, and back.
ON_A_FULL_DISK = """
mount -t tmpfs -o size=1m tmpfs disk && cp -r run disk && cd disk || exit 77
head -c SPARE /dev/zero >spare; cat /dev/zero >ballast 2>/dev/null; rm spare
"$@"; code=$?
rm -r ../run; cp -r run ..; exit $code
"""


@pytest.mark.parametrize("pages", [0, 1])
def test_a_full_disk(keel, wanted, pages):
    private = ["unshare", "--map-root-user", "--mount"]
    (keel.folder / "disk").mkdir()
    if subprocess.call([*private, "mount", "-t", "tmpfs", "tmpfs", keel.folder / "disk"]):
        pytest.skip("this system gives a test no file system of its own")
    keel.run(*COMMAND, "--steps", 8)
    before = contents(keel)
    script = ON_A_FULL_DISK.replace("SPARE", str(pages * 4096))
    cramped = Keel([*private, "sh", "-c", script, "sh", *keel.program], keel.folder)
    message = cramped.run(*RESUME, code=1).stderr
    assert re.search(r"cannot write run/\S+: No space left on device\n", message)
    assert_nothing_is_lost(keel, wanted, before)


def unprivileged(keel):
    """Root obeys permissions once it has given up its right to override them."""
    if os.geteuid() != 0:
        return keel
    lesser = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"]
    return Keel([*lesser, *keel.program], keel.folder)


def test_a_folder_that_cannot_be_written(keel, wanted):
    run = keel.folder / "run"
    keel.run(*COMMAND, "--steps", 8)
    before = contents(keel)
    run.chmod(0o555)
    resumed = unprivileged(keel).run(*RESUME, code=1).stderr
    inside = unprivileged(keel).run(*COMMAND[:-1], "run/new", code=1).stderr
    run.chmod(0o755)
    assert re.search(r"cannot write run/\S+: Permission denied", resumed)
    assert "cannot make the folder run/new: Permission denied" in inside
    assert_nothing_is_lost(keel, wanted, before)


def test_a_folder_that_becomes_unwritable(keel, wanted_long):
    run = keel.folder / "run"
    with unprivileged(keel).start(*COMMAND, *LONG, "--log-every", 1, pipesize=4096) as process:
        assert any(line.startswith("epoch 2/") for line in process.stderr)
        run.chmod(0o555)
        message = process.stderr.read()
    run.chmod(0o755)
    assert process.returncode == 1
    assert re.search(r"cannot \w+ run/\S+: Permission denied", message)
    assert ending(keel, *RESUME) == wanted_long


def test_an_unreadable_checkpoint_is_not_taken_for_a_damaged_one(keel):
    keel.run(*COMMAND, "--steps", 14)
    checkpoint(keel, 14).chmod(0)
    message = unprivileged(keel).run(*RESUME, code=1).stderr
    assert "checkpoint-14.safetensors: Permission denied" in message
    assert "move this one away" in message


# ---- Damage ----

DAMAGE = {
    "a flipped bit": lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
    "another step": lambda data: data.replace(b'"keel.steps":"14"', b'"keel.steps":"15"'),
    "no checksum": lambda data: data.replace(b"keel.checksum", b"keel.checksun"),
    "truncated": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(keel, wanted, damage):
    keel.run(*COMMAND, "--steps", 14)
    newest = checkpoint(keel, 14)
    newest.write_bytes(DAMAGE[damage](newest.read_bytes()))
    message = keel.run(*RESUME, "--steps", 13).stderr
    assert "checkpoint-14.safetensors is" in message
    assert "resuming after step 12" in message
    assert ending(keel, *RESUME) == wanted


def test_a_bit_flipped_anywhere_is_noticed(keel):
    keel.run(*COMMAND, "--steps", 14)
    whole, dice = checkpoint(keel, 14).read_bytes(), random.Random(3)
    start = 8 + int.from_bytes(whole[:8], "little")
    places = [0, 7, 8, whole.index(b"keel.checksum") + 20, start - 1, start, len(whole) - 1]
    for place in places + dice.sample(range(len(whole)), 12):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << dice.randrange(8)
        checkpoint(keel, 14).write_bytes(damaged)
        message = keel.run(*RESUME, "--steps", 12).stderr
        assert re.search(r"checkpoint-14.safetensors.*; using the checkpoint before it", message)
        assert "resuming after step 12" in message


def test_a_missing_checkpoint_gives_way_to_the_one_before(keel, wanted):
    keel.run(*COMMAND, "--steps", 13)
    assert "is missing" not in keel.run(*RESUME, "--steps", 14).stderr
    checkpoint(keel, 14).unlink()
    message = keel.run(*RESUME).stderr
    assert "is missing; using the one before it, run/checkpoint-13.safetensors" in message
    assert ending(keel, *RESUME) == wanted


def test_with_no_whole_checkpoint_the_folder_is_left_alone(keel):
    keel.run(*COMMAND, "--steps", 14)
    checkpoints = list((keel.folder / "run").glob("checkpoint-*"))
    for file in checkpoints:
        file.write_bytes(file.read_bytes()[:-1])
    before = contents(keel)
    assert "every checkpoint in run is damaged" in keel.run(*COMMAND, "--resume", code=2).stderr
    assert contents(keel) == before
    for file in checkpoints:
        file.unlink()
    before = contents(keel)
    assert "weights but no checkpoint" in keel.run(*COMMAND, "--resume", code=2).stderr
    assert contents(keel) == before


# ---- What may change, and what may not ----


def test_a_finished_run_stays_as_it_is(keel, wanted):
    keel.run(*COMMAND)
    assert "run is finished" in keel.run(*RESUME).stderr
    assert ending(keel, *COMMAND, "--resume") == wanted


def test_data_is_known_by_content(keel, wanted):
    keel.run(*COMMAND, "--steps", 8)
    table = keel.folder / "train.csv"
    (keel.folder / "moved.csv").write_text(table.read_text().replace(",", ";"))
    table.unlink()
    assert "--data" in keel.run(*RESUME, code=2).stderr
    keel.run(*RESUME, "--data", "moved.csv", "--steps", 9)
    assert ending(keel, *RESUME) == wanted


CHANGES = {
    "train.csv: the training samples": lambda rows: [
        "0.5" + rows[0][rows[0].index(",") :],
        *rows[1:],
    ],
    "train.csv: the training samples are as many": lambda rows: rows[::-1],
    "train.csv: there are 119 training and 30 validation samples, and the run began with 120 and": (
        lambda rows: rows[1:]
    ),
    "val.csv: the validation samples": lambda rows: [row.replace("ss1", "ss2") for row in rows],
}


@pytest.mark.parametrize("words", CHANGES)
def test_changed_data_is_refused(keel, words):
    write_table(keel.folder / "val.csv", rows=30, seed=1)
    keel.run(*COMMAND, "--val", "val.csv", "--steps", 8)
    before = contents(keel)
    table = keel.folder / words.split(":")[0]
    header, *rows = table.read_text().splitlines(keepends=True)
    table.write_text("".join([header, *CHANGES[words](rows)]))
    message = keel.run(*RESUME, code=2).stderr
    assert "the data has changed" in message
    assert words in message
    assert contents(keel) == before


# Other keys are switches or numbers.
OTHER_VALUES = {
    "model": "mlp",
    "hidden": "[3]",
    "priors": "[{min: 0.3}]",
    "layers": "[{dense: 9}]",
    "weights": "pretrained",
    "freeze": "[fc1]",
    "val": "0.2",
    "label": "x1",
    "task": "regress",
    "drop": "[x1]",
    "categorical": "[x1]",
    "classes": "net.yaml",
    "ignore": "none",
    "header": "no",
    "decimal": "comma",
    "filter": "lanczos",
    "channel_order": "bgr",
    "mean": "[0.5]",
    "scale": "[0.5]",
    "expand": "3",
    "crop_area": "[0.5, 1]",
    "crop_aspect": "[0.5, 1]",
    "crop_overlap": "[0.5, 1]",
    "precision": "bf16",
    "engine": "vendor",
    "optimizer": "sgd",
    "lr_factors": "{fc1: 0.5}",
    "schedule": "constant",
    "milestones": "[2]",
    "milestone_factors": "[0.5]",
    "extensions": "[{step: 2, epochs: 3}]",
}


def other_value(key, value):
    if key in OTHER_VALUES:
        return OTHER_VALUES[key]
    return {bool: str(not value).lower(), int: "3", float: "0.125"}[type(value)]


def test_every_changed_setting_is_refused_by_name(keel):
    """On the command line, and in the run's own recipe. Only the samples' place may change."""
    keel.run(*COMMAND, "--steps", 8)
    recipe, before = keel.folder / "run/recipe.yaml", contents(keel)
    text = recipe.read_text()
    settings = json.loads(read_safetensors(checkpoint(keel, 8))[1]["keel.settings"])
    entries = list(re.finditer(r"^(\w+): .*\n(  - .*\n)*", text, re.MULTILINE))
    assert {entry[1] for entry in entries} > set(OTHER_VALUES)
    for entry in entries:
        if (key := entry[1]) in ["data", "root"]:
            continue
        value = other_value(key, settings[key])
        message = keel.run(*RESUME, "--set", f"{key}={value}", code=2).stderr
        assert f"cannot resume with another {key}: the run's is " in message
        recipe.write_text(text.replace(entry[0], f"{key}: {value}\n"))
        message = keel.run(*RESUME, code=2).stderr
        assert ("beside `model: mlp`" if key == "model" else f"with another {key}: ") in message
        recipe.write_text(text)
    assert contents(keel) == before


STARTING = ["--weights", "first", "--classes", "names.txt"]


@pytest.fixture
def started(keel):
    """A stopped run from first and names.txt, beside other and other.txt, which differ."""
    keel.run(*COMMAND[:-1], "first", "--steps", 1)
    keel.run(*COMMAND[:-1], "other", "--steps", 2)
    (keel.folder / "names.txt").write_text("class2\nclass0\nclass1\n")
    (keel.folder / "other.txt").write_text("class0\nclass1\nclass2\n")
    keel.run(*COMMAND, *STARTING, "--steps", 8)


def edit_paths(keel, **names):
    recipe = keel.folder / "run/recipe.yaml"
    text = recipe.read_text()
    for key, name in names.items():
        text = re.sub(rf"^{key}: .*", f"{key}: {keel.folder / name}", text, flags=re.MULTILINE)
    recipe.write_text(text)


@pytest.mark.usefixtures("started")
def test_other_starting_files_are_refused_by_name(keel):
    """Also when the file of the other key has only moved."""
    shutil.copytree(keel.folder / "first", keel.folder / "copy")
    shutil.copy(keel.folder / "names.txt", keel.folder / "copy.txt")
    before = contents(keel)
    for key, paths in [
        ("weights", {"weights": "other"}),
        ("classes", {"classes": "other.txt"}),
        ("weights", {"weights": "other", "classes": "copy.txt"}),
        ("classes", {"weights": "copy", "classes": "other.txt"}),
    ]:
        words = rf"another {key}: \S*{paths[key]} does not give the start"
        options = [f"--{name}={path}" for name, path in paths.items()]
        assert re.search(words, keel.run(*RESUME, *options, code=2).stderr)
        edit_paths(keel, **paths)
        assert re.search(words, keel.run(*RESUME, code=2).stderr)
        edit_paths(keel, weights="nowhere")
        assert "a path of theirs has changed" in keel.run(*RESUME, code=2).stderr
        (keel.folder / "run/recipe.yaml").write_bytes(before["recipe.yaml"])
    assert contents(keel) == before


@pytest.mark.usefixtures("started")
def test_changed_data_is_not_blamed_on_starting_files_that_moved(keel):
    shutil.move(keel.folder / "first", keel.folder / "moved")
    write_table(keel.folder / "train.csv", rows=120, seed=1)
    assert "the data has changed" in keel.run(*RESUME, "--weights", "moved", code=2).stderr


@pytest.mark.usefixtures("started")
@pytest.mark.parametrize("is_edited", [False, True])
def test_starting_files_may_move_and_are_then_not_needed(keel, is_edited):
    whole = keel.json(*COMMAND[:-1], "whole", *STARTING)["fingerprint"]
    shutil.move(keel.folder / "first", keel.folder / "moved")
    shutil.move(keel.folder / "names.txt", keel.folder / "moved.txt")
    keel.run(*RESUME, "--steps", 9)
    if is_edited:
        edit_paths(keel, weights="moved", classes="moved.txt")
    options = [] if is_edited else ["--weights", "moved", "--classes", "moved.txt"]
    keel.run(*RESUME, *options, "--steps", 9)
    assert keel.json("train", "run/recipe.yaml")["fingerprint"] == whole
    shutil.rmtree(keel.folder / "moved")
    (keel.folder / "moved.txt").unlink()
    assert keel.json(*RESUME)["fingerprint"] == whole


@pytest.mark.parametrize("stop", [8, 24])
def test_a_longer_run_is_reproduced_by_its_recipe(keel, stop):
    keel.run(*COMMAND, "--steps", stop)
    longer = keel.json(*RESUME, "--epochs", 6)
    assert longer["steps"] == 6 * STEPS_PER_EPOCH
    assert keel.json("train", "run/recipe.yaml")["fingerprint"] == longer["fingerprint"]
    planned_so = keel.json(*COMMAND[:-2], "--epochs", 6)
    assert planned_so["fingerprint"] != longer["fingerprint"]


def test_the_lengths_that_a_run_has_had_cannot_be_rewritten(keel):
    keel.run(*COMMAND, "--steps", 8)
    keel.run(*RESUME, "--epochs", 6, "--steps", 14)
    recipe = keel.folder / "run/recipe.yaml"
    text = recipe.read_text()
    assert "extensions: [{step: 8, epochs: 4}]" in text
    for forged in ["[]", "[{step: 9, epochs: 4}]", "[{step: 8, epochs: 5}]"]:
        recipe.write_text(text.replace("[{step: 8, epochs: 4}]", forged))
        assert "another extensions" in keel.run(*RESUME, code=2).stderr


def test_weights_hold_nothing_of_the_run(keel):
    keel.run(*COMMAND, "--steps", 1)
    arrays, metadata = read_safetensors(keel.folder / "run/weights.safetensors")
    assert set(metadata) == {"keel.checksum", "keel.version", "keel.model", "keel.data"}
    assert not any("/" in name for name in arrays)
    assert "train.csv" not in str(metadata)
