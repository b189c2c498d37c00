"""Under mpirun, a job ends together: with one message, the right exit code, and its work saved."""

import json
import os
import re
import resource
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

from helpers import read_safetensors, write_table
from launchers import Ranks

RECIPE = "layers: [{dense: 8}, batch_norm, relu, {dropout: 0.25}, dense]\nbatch: 24\ngroup: 4\n"
JOB = ["net.yaml", "--data", "train.csv", "--val", "0.1"]
TRAIN = ["train", *JOB, "--out", "run"]
ENDLESS = [*TRAIN, "--epochs", 1_000_000, "--log-every", 7]
RESUME = ["train", "--resume", "--out", "run"]


@pytest.fixture
def ranks(keel, tmp_path):
    (tmp_path / "net.yaml").write_text(RECIPE)
    write_table(tmp_path / "train.csv", rows=300)
    return Ranks(keel)


def own_machine(ranks, rank):
    """Gives a rank a folder with copies of the inputs, and nothing else."""
    folder = ranks.folders[rank] = ranks.keel.folder / f"machine{rank}"
    folder.mkdir()
    for name in ["net.yaml", "train.csv"]:
        shutil.copy(ranks.keel.folder / name, folder)
    return folder


def the_message(stderr):
    [message] = re.findall(r"^keel: (.*)", stderr, re.MULTILINE)
    return re.sub(r" on [\w.-]+(?=[:,])", "", message, count=1)


def assert_resumes(keel):
    """The run goes on from its newest checkpoint as if nothing had happened."""
    newest = max(int(path.stem[11:]) for path in keel.folder.glob("run/checkpoint-*.safetensors"))
    resumed = keel.json(*RESUME, "--steps", newest + 3)
    unbroken = keel.json(*ENDLESS, "--out", "unbroken", "--steps", newest + 3)
    assert resumed["fingerprint"] == unbroken["fingerprint"]
    return newest


def test_only_rank_0_needs_the_folder(ranks, keel):
    wanted = keel.json(*TRAIN, "--out", "alone", "--epochs", 1, "--steps", 5)
    keel.run(*RESUME, "--out", "alone", "--epochs", 2)
    other = own_machine(ranks, 1)
    first = ranks.run([[*TRAIN, "--epochs", 1, "--steps", 5, "--json"]] * 2)
    assert json.loads(first.stdout)["fingerprint"] == wanted["fingerprint"]
    (other / "train.csv").rename(other / "moved.csv")
    longer = [*RESUME, "--epochs", 2]
    second = ranks.run([longer, [*longer, "--data", "moved.csv"], longer])
    assert second.stderr.count("resuming after step 5") == 1
    files = [(keel.folder / run / "weights.safetensors").read_bytes() for run in ["run", "alone"]]
    assert files[0] == files[1]
    assert sorted(path.name for path in other.iterdir()) == ["moved.csv", "net.yaml"]


# ---- Refusing to start ----


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (["--epoch", 1], 2, "unknown option --epoch"),
        (["--label", "nothing"], 2, "nothing"),
        (["--memory", "1M"], 3, "this needs"),
    ],
)
def test_a_failure_of_all_is_told_once(ranks, options, code, words):
    message = the_message(ranks.run([[*TRAIN, *options]] * 3, code=code).stderr)
    assert words in message
    assert "rank" not in message


def assert_refused(ranks, commands, start):
    assert the_message(ranks.run(commands, code=2).stderr).startswith(start)
    assert not (ranks.keel.folder / "run").exists()


@pytest.mark.parametrize(
    ("options", "start"),
    [
        (["--seed", 9], "rank 2: its seed is 9, and rank 0's is "),
        (["--steps", 2], "rank 2: its --steps is 2, and rank 0's is null"),
        (["--val", 0.2], "rank 2: its number of training samples is 240, and rank 0's is 270"),
        (["--data", "absent.csv"], "rank 2: cannot open absent.csv"),
        (["--device", "abacus"], 'rank 2: there is no device "abacus"'),
    ],
)
def test_one_rank_has_another_command(ranks, options, start):
    assert_refused(ranks, [TRAIN, TRAIN, [*TRAIN, *options]], start)


def test_one_rank_has_another_cell(ranks):
    table = own_machine(ranks, 1) / "train.csv"
    header, first, rest = table.read_text().split("\n", 2)
    table.write_text(f"{header}\n0.5,{first.split(',', 1)[1]}\n{rest}")
    assert_refused(ranks, [TRAIN] * 2, "rank 1: its checksum of the data is")


def test_one_rank_has_other_starting_weights(ranks, keel):
    for steps in [1, 2]:
        keel.run(*TRAIN, "--out", f"start{steps}", "--steps", steps)
    commands = [[*TRAIN, "--weights", start] for start in ["start1", "start2"]]
    assert_refused(ranks, commands, "rank 1: its fingerprint before the first step is")


def test_one_rank_has_another_release(ranks, keel):
    release = keel.run("--version").stdout.split()[1]
    other = "9" + release[1:]
    program = Path(shutil.copy(keel.program[0], keel.folder / "newer"))
    program.write_bytes(
        program.read_bytes().replace(f"{release}\0".encode(), f"{other}\0".encode())
    )
    ranks.programs[1] = [program]
    assert_refused(ranks, [TRAIN] * 2, f"rank 1: its release is {other}, and rank 0's is {release}")


# ---- Ending early ----


def test_a_nan_is_told_as_by_one_process(ranks, keel):
    command = [*TRAIN, "--optimizer", "sgd", "--lr", 1e30]
    alone = keel.run(*command, code=4).stderr
    shutil.rmtree(keel.folder / "run")
    together = ranks.run([command] * 3, code=4).stderr
    assert the_message(together).startswith("step 2: layer ")
    assert alone[alone.index("keel: ") :] in together
    weights = read_safetensors(keel.folder / "run/weights.safetensors")[0]
    assert all(np.isfinite(array).all() for array in weights.values())


def test_a_signal_to_one_rank_stops_all(ranks, keel):
    with ranks.training([ENDLESS] * 3) as mpirun:
        os.kill(ranks.pid(2), signal.SIGTERM)
        message = the_message(mpirun.communicate()[1])
    assert mpirun.returncode != 0
    assert message == f"stopped and saved after step {assert_resumes(keel)}"


def test_a_signal_to_mpirun_stops_all(ranks, keel):
    with ranks.training([ENDLESS] * 2, env={"OMPI_MCA_odls_base_sigkill_timeout": "3"}) as mpirun:
        mpirun.send_signal(signal.SIGINT)
        mpirun.communicate()
    log = (keel.folder / "run/log.txt").read_text()
    assert f"stopped and saved after step {assert_resumes(keel)}\n" in log


@pytest.mark.parametrize("rank", [0, 2])
def test_a_killed_rank(ranks, keel, rank):
    with ranks.training([ENDLESS] * 3) as mpirun:
        os.kill(ranks.pid(rank), signal.SIGKILL)
        stderr = mpirun.communicate()[1]
    assert mpirun.returncode == 128 + signal.SIGKILL
    assert f"rank {rank} " in stderr
    assert_resumes(keel)


@pytest.mark.parametrize("rank", [0, 2])
def test_a_rank_that_stops_answering(ranks, keel, rank):
    with ranks.training([ENDLESS] * 3, env={"KEEL_RANK_TIMEOUT": "3"}) as mpirun:
        os.kill(ranks.pid(rank), signal.SIGSTOP)
        stderr = mpirun.communicate()[1]
    assert mpirun.returncode == 1
    assert f"keel: no answer from rank {rank} for 3 seconds; KEEL_RANK_TIMEOUT" in stderr
    assert_resumes(keel)


def test_ranks_resume_from_starting_weights_that_have_moved(ranks, keel):
    keel.run("train", *JOB, "--steps", 1, "--out", "start")
    whole = keel.json("train", *JOB, "--weights", "start", "--steps", 4)
    keel.run(*TRAIN, "--weights", "start", "--steps", 2)
    shutil.move(keel.folder / "start", keel.folder / "moved")
    resumed = ranks.run([[*RESUME, "--weights", "moved", "--steps", 4, "--json"]] * 2)
    assert json.loads(resumed.stdout)["fingerprint"] == whole["fingerprint"]


def test_rank_0_cannot_write(ranks, keel):
    with ranks.training([ENDLESS] * 3) as mpirun:
        resource.prlimit(ranks.pid(0), resource.RLIMIT_FSIZE, (100, 100))
        message = the_message(mpirun.communicate()[1])
    assert mpirun.returncode == 1
    assert message.startswith("rank 0: cannot write ")
    assert_resumes(keel)


# ---- Cores, and other verbs ----


def threads_in(text):
    return int(re.search(r"(\d+) threads?\)", text)[1])


def test_ranks_share_the_cores(ranks, keel):
    plan = ["plan", *JOB, "--device", "cpu"]
    cores = threads_in(keel.run(*plan).stdout)
    unbound = ranks.run([plan] * 2, mpirun=["--bind-to", "none"])
    assert unbound.stdout.count("\ntotal ") == 2  # one plan: its layers, and its memory
    assert threads_in(unbound.stdout) == max(cores // 2, 1)
    assert "idle" not in unbound.stderr
    ranks.programs = dict.fromkeys(
        [0, 1], ("taskset", "-c", min(os.sched_getaffinity(0)), *keel.program)
    )
    bound = ranks.run([plan] * 2, mpirun=["--bind-to", "none"])
    assert threads_in(bound.stdout) == 1
    assert (f"binding leaves {cores - 1} core" in bound.stderr) == (cores > 1)


def test_other_verbs_run_once(ranks, keel):
    keel.run(*TRAIN, "--steps", 1)
    for command in [["predict", "run", "train.csv"], ["train", "--help"]]:
        assert ranks.run([command] * 2).stdout == keel.run(*command).stdout
