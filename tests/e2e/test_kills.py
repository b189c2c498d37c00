"""SIGKILL at any moment loses nothing, and files reach the disk in a safe order."""

import os
import random
import re
import shutil
import signal
import subprocess
import time
from collections import Counter

import numpy as np
import pytest

from helpers import Keel, read_safetensors, write_table
from reports import page_above_the_plan, read_events

IS_LONG = bool(os.environ.get("KEEL_LONG_TESTS"))
RECIPE = """
layers: [{dense: WIDTH}, batch_norm, relu, {dropout: 0.25}, {dense: WIDTH}, relu]
data: train.csv
val: val.csv
batch: 50
lr: 0.02
"""
STEPS_PER_EPOCH = 8
COMMAND = ["train", "net.yaml", "--out", "run", "--resume", "--threads", 1]


def write_job(folder, width, val_rows, epochs):
    (folder / "net.yaml").write_text(RECIPE.replace("WIDTH", str(width)) + f"epochs: {epochs}\n")
    write_table(folder / "train.csv", rows=50 * STEPS_PER_EPOCH, classes=0)
    write_table(folder / "val.csv", rows=val_rows, classes=0, seed=1)


def take_ending(keel):
    """Resumes the run to its end, and removes it. Returns what no kill may change."""
    result = keel.json(*COMMAND)
    run = keel.folder / "run"
    assert not list(run.glob("*.partial"))
    epochs = [row.split(",")[0] for row in (run / "metrics.csv").read_text().splitlines()[1:]]
    assert epochs == [str(1 + done) for done in range(result["steps"] // STEPS_PER_EPOCH)]
    names = ["weights.safetensors", "best.safetensors", "recipe.yaml", "metrics.csv"]
    names += [f"checkpoint-{result['steps']}.safetensors"]
    ending = {name: (run / name).read_bytes() for name in names}
    ending |= {key: result[key] for key in ["loss", "best_metrics", "batches_fingerprint"]}
    ending |= {"events": read_events(run), "page": page_above_the_plan(run)}
    shutil.rmtree(run)
    return ending


# ---- At random times ----

PHASES = ["start-up", "step", "validation", "saving"]


def step_in(line):
    return int(match[1]) if (match := re.match(r"step (\d+):", line)) else None


def read_log(run):
    return (run / "log.txt").read_text() if (run / "log.txt").exists() else ""


def weights_are_those_of_a_checkpoint(run):
    latest = read_safetensors(run / "weights.safetensors")[0]["fc1.bias"]
    saved = [read_safetensors(path)[0]["fc1.bias"] for path in run.glob("checkpoint-*")]
    return any(np.array_equal(latest, bias) for bias in saved)


def phase_of_death(run, log_before):
    """Told by what is on the disk, and not by the aim. None for the moments in between."""
    news = read_log(run).removeprefix(log_before).splitlines()
    if not news:
        return "start-up"
    step = step_in(news[-1])
    if step and list(run.glob("*.safetensors.partial")):
        return "saving"
    if step and step % STEPS_PER_EPOCH:
        return "step"
    is_unsaved = step and not (run / f"checkpoint-{step}.safetensors").exists()
    return "validation" if is_unsaved and weights_are_those_of_a_checkpoint(run) else None


def measure_phases(keel):
    """About how many seconds each lasts."""
    start, times = time.monotonic(), {}
    with keel.start(*COMMAND, "--log-every", 1) as process:
        for line in process.stderr:
            times[line.split(":")[0].split("/")[0]] = time.monotonic() - start
    last = times[f"step {STEPS_PER_EPOCH}"]
    step = (last - times["step 1"]) / STEPS_PER_EPOCH
    checking = times["epoch 1"] - last
    return dict(zip(PHASES, [times["step 1"], step, checking, step], strict=True))


def wait_for(phase, process, run, dice):
    if phase == "start-up":
        return
    place = dice.randrange(1, STEPS_PER_EPOCH) if phase == "step" else 0
    for line in process.stderr:
        if (step := step_in(line)) and step % STEPS_PER_EPOCH == place and dice.random() < 0.5:
            break
    name = dice.choice(["weights", "checkpoint", "best"])
    while phase == "saving" and process.poll() is None and not any(run.glob(f"{name}*.partial")):
        time.sleep(0)


def test_kills_at_random_times(keel):
    write_job(keel.folder, width=256, val_rows=4000, epochs=6)
    seconds = measure_phases(keel)
    wanted = take_ending(keel)
    run, dice, landed = keel.folder / "run", random.Random(1), Counter()
    each = 25 if IS_LONG else 1
    for _ in range(400 + 40 * each):  # a busy machine makes many miss
        if not (lacking := [phase for phase in PHASES if landed[phase] < each]):
            break
        phase, log_before = dice.choice(lacking), read_log(run)
        with keel.start(*COMMAND, "--log-every", 1) as process:
            wait_for(phase, process, run, dice)
            time.sleep(dice.uniform(0, seconds[phase]))
            process.kill()
        if process.returncode == -signal.SIGKILL:
            landed[phase_of_death(run, log_before)] += 1
        else:
            assert process.returncode == 0
        if (run / f"checkpoint-{6 * STEPS_PER_EPOCH}.safetensors").exists():
            assert take_ending(keel) == wanted
    assert take_ending(keel) == wanted
    print(f"{landed.total()} kills: {dict(landed)}")
    assert not lacking


# ---- At each call that changes the disk ----

CALLS = "/^(mkdir|open|write|fsync|ftruncate|rename|unlink)"


def under_strace(keel, *options):
    """The leak checker cannot work in a process that is traced."""
    strace = ["strace", "-qq", "-y", "-o", "calls.txt", "-e", f"trace={CALLS}", *options]
    return Keel(["env", "ASAN_OPTIONS=detect_leaks=0", *strace, *keel.program], keel.folder)


@pytest.fixture
def calls(keel):
    """The system calls of a whole run: each one's name, its number among those, and its line."""
    if not shutil.which("strace") or subprocess.call(["strace", "-o", os.devnull, "true"]):
        pytest.skip("strace is not installed, or may not trace here")
    write_job(keel.folder, width=4, val_rows=20, epochs=3)
    under_strace(keel).run(*COMMAND)
    counts, found = Counter(), []
    for line in (keel.folder / "calls.txt").read_text().splitlines():
        name = line.split("(")[0]
        counts[name] += 1
        found.append((name, counts[name], line))
    return found


def test_kills_between_system_calls(keel, calls):
    wanted = take_ending(keel)
    moments = [
        (name, number, line)
        for name, number, line in calls
        if re.search(r'["/]run\b', line) and name != "fsync" and "O_RDONLY" not in line
    ]
    assert len(moments) > 40
    last_best = [moment for moment in moments if "best.safetensors" in moment[2]][-1]
    chosen = moments if IS_LONG else [last_best, *random.Random(2).sample(moments, 7)]
    for name, number, line in chosen:
        doomed = under_strace(keel, "-e", f"inject={name}:signal=KILL:when={number}")
        doomed.run(*COMMAND, code=-signal.SIGKILL)
        assert take_ending(keel) == wanted, f"after a kill at {line}"
    print(f"{len(moments)} moments")


def test_bytes_are_synced_before_their_name_and_names_before_anything_goes(keel, calls):
    top = keel.folder.resolve()
    dirty, renamed, removed = set(), set(), 0
    pages = [call for call in calls if call[0].startswith("rename") and "report.html" in call[2]]
    for name, number, line in calls:
        if (name, number, line) in pages[:-1]:
            continue  # a resume makes the page anew, so only the last must outlast a power cut
        descriptor = re.match(r"\w+\(\d+<([^>]*)>", line)
        paths = re.findall(r'"(run[^"]*)"', line)
        if name == "write":
            dirty.add(descriptor[1])
        elif name == "fsync":
            dirty.discard(descriptor[1])
        elif name.startswith("mkdir") and paths:
            dirty.add(str((top / paths[0]).parent))
        elif name.startswith("rename"):
            assert paths[0] == paths[1] + ".partial"
            assert not dirty & {str(top / paths[0]), str(top / "run"), str(top)}, line
            assert "checkpoint" not in line or str(top / "run/metrics.csv") not in dirty, line
            dirty.add(str(top / "run"))
            renamed.add(paths[1])
        elif name.startswith("unlink"):
            assert str(top / "run") not in dirty, line
            removed += 1
    assert str(top / "run") not in dirty
    assert removed > 0
    assert renamed >= {f"run/{path.name}" for path in top.glob("run/*.safetensors")}


def test_the_best_weights_never_run_ahead_of_the_checkpoint(calls):
    """If they did, a run that is killed and made longer could keep weights that it never had."""
    renames = "".join(line for name, _, line in calls if name.startswith("rename"))
    order = " ".join(re.findall(r'"run/(weights|checkpoint|best)[^".]*\.safetensors"', renames))
    assert re.fullmatch(r"checkpoint weights( weights checkpoint( best)?){3}", order)
    assert "best" in order
