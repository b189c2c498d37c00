"""Devices and ranks change how long a run takes, and no bit of its result."""

import json
import re
import tempfile
from pathlib import Path

import pytest

from helpers import Keel, read_safetensors, write_idx_folder, write_table
from launchers import FOUR_DEVICES, Ranks, need_pocl

# An epoch is two batches of seven uneven groups, and one of two groups, which leaves devices idle.
SETTINGS = "--batch 100 --group 16 --epochs 2"
MODELS = {
    "mlp": "--model mlp --data table.csv --val other.csv --set hidden=[50,21]",
    "cnn": "--model cnn --data images",
}


def opencl(count):
    return ",".join(f"opencl:{index}" for index in range(count))


class Job:
    """One small training job. A team is a --device list, or one for each rank in a tuple."""

    def __init__(self, keel_path, folder, model):
        write_table(folder / "table.csv", rows=230, features=19, classes=5)
        write_table(folder / "other.csv", rows=45, features=19, classes=5, seed=1)
        write_idx_folder(folder / "images", train=230, val=45, size=8, classes=5)
        self.keel = Keel([str(keel_path)], folder)
        self.options = [*MODELS[model].split(), *SETTINGS.split()]
        self.baseline = self.new_folder()
        self.wanted = self.ending(self.baseline, self.train("cpu", self.baseline))

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.keel.folder))

    def run(self, team, *arguments):
        if "opencl" in str(team):
            need_pocl(self.keel)
        if isinstance(team, str):
            return self.keel.run(*arguments, "--device", team, env=FOUR_DEVICES)
        commands = [[*arguments, "--device", devices] for devices in team]
        return Ranks(self.keel).run(commands, env=FOUR_DEVICES)

    def train(self, team, out, *more):
        return self.run(team, "train", *self.options, "--out", out, "--json", *more)

    @staticmethod
    def ending(out, process):
        result = json.loads(process.stdout)
        figures = [result[key] for key in ["loss", "metrics", "best_metrics", "fingerprint"]]
        return figures, [(out / f"{name}.safetensors").read_bytes() for name in ["weights", "best"]]


@pytest.fixture(scope="module", params=MODELS)
def job(request, keel_path, tmp_path_factory):
    return Job(keel_path, tmp_path_factory.mktemp(request.param), request.param)


@pytest.mark.parametrize("devices", ["cpu,cpu", *map(opencl, [1, 2, 3, 4]), "cpu,opencl:0"])
def test_any_devices(job, devices):
    out = job.new_folder()
    process = job.train(devices, out)
    assert job.ending(out, process) == job.wanted
    used = re.search(r" planned, on (.*)", process.stderr)[1]
    assert re.findall(r"(?:^|, )([\w:]+) \(", used) == devices.split(",")


@pytest.mark.parametrize(
    "team", [*[("cpu",) * count for count in [1, 2, 3, 4]], ("cpu,cpu,cpu", "opencl:0", "cpu,cpu")]
)
def test_any_ranks(job, team):
    out = job.new_folder()
    process = job.train(team, out)
    assert job.ending(out, process) == job.wanted
    assert process.stderr.count("epoch 2/2: train") == 1
    members = ",".join(team).count(",") + 1
    assert (f"{len(team)} ranks have {members} devices" in process.stderr) == (len(team) > 1)


@pytest.mark.parametrize(
    "teams",
    [
        ["cpu", ("cpu",) * 4, ("cpu,cpu", "cpu"), "cpu,cpu"],
        [opencl(4), ("cpu",) * 3, "cpu,opencl:0", opencl(1)],
    ],
    ids=["ranks", "opencl"],
)
def test_a_run_moves_at_each_resume(job, teams):
    out = job.new_folder()
    job.train(teams[0], out, "--steps", 1)
    for team, steps in zip(teams[1:], [3, 4, 6], strict=True):
        process = job.run(team, "train", "--resume", "--out", out, "--steps", steps, "--json")
        assert "resuming after step" in process.stderr
    assert job.ending(out, process) == job.wanted


@pytest.mark.parametrize("ranks", [2, 4])
def test_traffic_is_what_the_manual_calculates(job, ranks):
    log = job.train(("cpu",) * ranks, job.new_folder(), "--group", 25, "--steps", 1).stderr
    sent = int(re.search(r"sent per step: (\d+) bytes by the busiest rank", log)[1])
    weights = read_safetensors(job.baseline / "weights.safetensors")[0].values()
    least = 2 * (ranks - 1) / ranks * sum(array.nbytes for array in weights)
    assert least <= sent < least + 2000  # the totals are padded, and hold the loss too


def test_eval_and_predict_on_several_devices(job):
    many = job.keel.folder / "many"
    if "cnn" in job.options:
        data = write_idx_folder(many, train=700, val=0, size=8, classes=5)
        inputs = data / "train-images-idx3-ubyte"
    else:
        data = inputs = write_table(many, rows=700, features=19, classes=5)
    for command in [["eval", job.baseline, "--data", data], ["predict", job.baseline, inputs]]:
        wanted = job.run("cpu", *command, "--json").stdout
        assert "700" in wanted
        assert job.run("cpu,cpu,cpu", *command, "--json").stdout == wanted


def test_more_devices_than_groups(job):
    four = "cpu,cpu,cpu,cpu"
    plan = job.run(four, "plan", *job.options, "--group", 64)
    assert "it can use up to 2 devices" in plan.stdout
    assert "2 of the 4 devices will be idle" in plan.stderr
    cure = re.search(r"--group (\d+) would use them all", plan.stderr)[1]
    assert "idle" not in job.run(four, "plan", *job.options, "--group", cure).stderr


@pytest.mark.parametrize(
    ("devices", "compared"),
    [("cpu", ["cpu", "ref"]), ("opencl:1", ["cpu", "opencl:1"]), ("cpu,cpu,cpu", ["cpu"] * 3)],
)
def test_verify_gives_the_fingerprint_of_training(job, devices, compared):
    trained = json.loads(job.train("cpu", job.new_folder(), "--steps", 1).stdout)
    before = sorted(job.keel.folder.rglob("*"))
    result = json.loads(job.run(devices, "verify", *job.options, "--steps", 1, "--json").stdout)
    each = [{"name": name, "fingerprint": trained["fingerprint"]} for name in compared]
    assert result == {"same": True, "devices": each, "difference": None}
    assert sorted(job.keel.folder.rglob("*")) == before


def test_verify_compares_up_to_a_nan(keel, tmp_path):
    write_table(tmp_path / "table.csv")
    options = ["--model", "mlp", "--data", "table.csv", "--set", "hidden=[9,9]"]
    process = keel.run("verify", *options, "--optimizer", "sgd", "--lr", 1e30)
    assert process.stderr.count("the comparison ends there") == 1
    assert "of 2 steps are the same" in process.stdout


def test_devices_says_why_a_driver_is_absent(keel, tmp_path):
    env = {"OCL_ICD_VENDORS": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    survey = keel.json("devices", env=env)
    [cpu] = survey["devices"]
    assert (cpu["name"], cpu["exact"], cpu["auto"]) == ("cpu", True, True)
    assert cpu["free_bytes"] > 0
    text = keel.run("devices", env=env).stdout
    for driver in ["opencl", "cuda"]:
        assert f"{driver} is absent: {survey['absent'][driver]}\n" in text
    assert "one argument too many" in keel.run("devices", "cpu", code=2).stderr


def test_a_cap_for_gpus_leaves_the_host_alone(job):
    job.keel.run("plan", *job.options, "--device", "cpu", "--memory", "gpu=1K")
    refusal = job.keel.run("plan", *job.options, "--memory", "gpu=1T,host=1K", code=3)
    assert "on the host, and --memory allows 1.0 KiB" in refusal.stderr
