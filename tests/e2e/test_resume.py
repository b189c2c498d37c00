"""However a run is interrupted, --resume ends it with the same files."""

import signal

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


def test_after_kills(keel, wanted_long):
    for step in [1, 27, 54, 200, 541, 1000]:
        interrupt(keel, signal.SIGKILL, step)
    assert ending(keel, *RESUME) == wanted_long
    assert not list((keel.folder / "run").glob("*.partial"))


@pytest.mark.parametrize("kept", [[], ["recipe.yaml"], ["recipe.yaml", "checkpoint-0.safetensors"]])
def test_after_a_kill_before_the_first_step(keel, wanted, kept):
    keel.run(*COMMAND, "--steps", 1)
    for file in (keel.folder / "run").iterdir():
        if file.name not in kept:
            file.unlink()
    if not kept:
        assert "holds no run to resume" in keel.run(*RESUME, code=2).stderr
    assert ending(keel, *(RESUME if kept else [*COMMAND, "--resume"])) == wanted


def test_a_folder_in_use_is_refused(keel):
    with keel.start(*COMMAND, *LONG, "--log-every", 1, pipesize=4096) as process:
        assert any(line.startswith("step ") for line in process.stderr)
        message = keel.run(*RESUME, code=2).stderr
        process.kill()
    assert "run is in use" in message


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


def test_with_no_whole_checkpoint_the_weights_are_left_alone(keel):
    keel.run(*COMMAND, "--steps", 14)
    weights = keel.folder / "run/weights.safetensors"
    before = weights.read_bytes()
    checkpoints = list((keel.folder / "run").glob("checkpoint-*"))
    for file in checkpoints:
        file.write_bytes(b"")
    assert "every checkpoint in run is damaged" in keel.run(*RESUME, code=2).stderr
    for file in checkpoints:
        file.unlink()
    assert "weights but no checkpoint" in keel.run(*COMMAND, "--resume", code=2).stderr
    assert weights.read_bytes() == before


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


def test_changed_data_is_refused(keel):
    keel.run(*COMMAND, "--steps", 8)
    table = keel.folder / "train.csv"
    header, first, *rest = table.read_text().splitlines(keepends=True)
    table.write_text("".join([header, "0.5" + first[first.index(",") :], *rest]))
    message = keel.run(*RESUME, code=2).stderr
    assert "the data has changed" in message
    assert "train.csv" in message


@pytest.mark.parametrize(("key", "value"), [("lr", 0.5), ("seed", 9), ("batch", 10), ("epochs", 3)])
def test_a_changed_setting_is_refused_by_name(keel, key, value):
    keel.run(*COMMAND, "--steps", 8)
    assert f"another {key}:" in keel.run(*RESUME, f"--{key}", value, code=2).stderr
    recipe = keel.folder / "run/recipe.yaml"
    lines = [line for line in recipe.read_text().splitlines() if not line.startswith(f"{key}:")]
    recipe.write_text("\n".join([*lines, f"{key}: {value}"]))
    assert f"another {key}:" in keel.run(*RESUME, code=2).stderr


@pytest.mark.parametrize("stop", [8, 24])
def test_a_longer_run_is_reproduced_by_its_recipe(keel, stop):
    keel.run(*COMMAND, "--steps", stop)
    longer = keel.json(*RESUME, "--epochs", 6)
    assert longer["steps"] == 6 * STEPS_PER_EPOCH
    assert keel.json("train", "run/recipe.yaml")["fingerprint"] == longer["fingerprint"]
    planned_so = keel.json(*COMMAND[:-2], "--epochs", 6)
    assert planned_so["fingerprint"] != longer["fingerprint"]


def test_weights_hold_nothing_of_the_run(keel):
    keel.run(*COMMAND, "--steps", 1)
    arrays, metadata = read_safetensors(keel.folder / "run/weights.safetensors")
    assert set(metadata) == {"keel.checksum", "keel.version", "keel.model", "keel.data"}
    assert not any("/" in name for name in arrays)
    assert "train.csv" not in str(metadata)
