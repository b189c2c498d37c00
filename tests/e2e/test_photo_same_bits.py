"""On augmented photos, the weights are one file under every budget, thread count and device."""

import re
import shutil

import pytest
from PIL import Image

from helpers import Keel, long
from launchers import Ranks
from photo_sets import write_photo_job
from same_runs import JOB, Job


@pytest.fixture(scope="module")
def job(keel_path, tmp_path_factory):
    return Job(keel_path, tmp_path_factory.mktemp("photos"), write_photo_job)


@pytest.mark.parametrize("threads", [1, 3, 7])
def test_any_number_of_threads(job, threads):
    assert job.train("--threads", threads, says=f"{threads} thread") == job.baseline


@pytest.mark.parametrize("devices", ["ref", "cpu,cpu", "cpu,ref,cpu,cpu"])
def test_any_devices(job, devices):
    says = "planned, on " + ".*".join(devices.split(","))
    assert job.train("--device", devices, says=says) == job.baseline


@pytest.mark.parametrize("ranks", [["cpu", "cpu"], ["cpu", "cpu,cpu", "cpu,cpu"]], ids=len)
def test_any_ranks(job, ranks):
    """Five devices are more than the groups of any batch, and of validation."""
    assert job.train(ranks=ranks, says=f"{len(ranks)} ranks have") == job.baseline


def test_a_run_moves_to_ranks_and_back(job):
    out = job.new_run()
    job.keel.run("train", *JOB, "--steps", 1, "--out", out)
    job.train("--resume", "--steps", 3, out=out, ranks=["cpu"] * 2, says="after step 1")
    assert job.train("--resume", out=out, says="resuming after step 3") == job.baseline


def test_a_validation_photo_that_one_rank_loses_ends_all(job, tmp_path):
    ranks = Ranks(Keel(job.keel.program, tmp_path))
    for rank, name in enumerate(["first", "second"]):
        ranks.folders[rank] = tmp_path / name
        write_photo_job(ranks.folders[rank])
    endless = ["train", "net.yaml", "--epochs", 100_000, "--log-every", 1]
    with ranks.training([endless] * 2) as mpirun:
        shutil.rmtree(tmp_path / "second/photos/val")
        stderr = mpirun.communicate()[1]
    assert mpirun.returncode == 2
    [message] = re.findall(r"^keel: (.*)", stderr, re.MULTILINE)
    assert re.fullmatch(r"rank 1 on .*photos/val/.*it was there during the scan", message)


def test_the_plainest_instruction_set(job):
    assert job.train(env={"KEEL_ISA": "generic"}, says="generic") == job.baseline


@long  # most of it is compiling kernels
@pytest.mark.usefixtures("opencl")
def test_an_opencl_device(job):
    assert job.train("--device", "opencl:0", says="on opencl:0") == job.baseline


def test_any_budget(job):
    larger = ["--size", 96]  # for activations that are worth recomputing
    plan = job.keel.json("plan", *JOB, *larger)
    least, most = plan["minimum_bytes"], plan["planned_bytes"]
    assert least < most
    wanted = job.train(*larger)
    for budget in [least, (least + most) // 2]:
        assert job.train(*larger, "--memory", budget, says="recomput") == wanted


@pytest.mark.parametrize("stop", [1, 3])
def test_a_resume_elsewhere_on_photos_that_have_moved(job, stop, tmp_path):
    out = job.new_run()
    job.keel.run("train", *JOB, "--steps", stop, "--out", out)
    moved = shutil.copytree(job.keel.folder / "photos", tmp_path / "moved")
    elsewhere = ["--resume", "--data", moved, "--device", "cpu,cpu"]
    assert job.train(*elsewhere, out=out, says=f"resuming after step {stop}") == job.baseline


def test_a_resume_refuses_a_photo_that_has_changed(job, tmp_path):
    out = job.new_run()
    job.keel.run("train", *JOB, "--steps", 1, "--out", out)
    moved = shutil.copytree(job.keel.folder / "photos", tmp_path / "moved")
    Image.new("RGB", (40, 40)).save(moved / "train/rows/01.png")
    assert "data" in job.keel.run("train", "--resume", "--out", out, "--data", moved, code=2).stderr


def test_the_recipe_of_a_run_makes_it_again(job):
    first, second = job.new_run(), job.new_run()
    job.train(out=first)
    job.keel.run("train", first / "recipe.yaml", "--steps", 4, "--out", second)
    assert (second / "weights.safetensors").read_bytes() == job.baseline["weights"]


@pytest.mark.parametrize(
    ("setting", "changes_batches"),
    [
        ("lr=0.02", False),
        ("label_smoothing=0", False),
        ("seed=1", True),
        ("size=24x20", True),
        ("filter=bicubic", True),
        ("channel_order=bgr", True),
        ("mean=0.5", True),
        ("scale=0.5", True),
        ("augment=false", True),
        ("crop_area=0.5,1", True),
        ("crop_aspect=1,1", True),
        ("flip=0", True),
        ("brightness=0", True),
        ("contrast=0.2", True),
        ("saturation=0.2", True),
        ("hue=0", True),
    ],
)
def test_each_key_counts_and_the_second_fingerprint_tells_where(job, setting, changes_batches):
    result = job.train("--set", setting)
    assert result["fingerprint"] != job.baseline["fingerprint"]
    assert (result["batches_fingerprint"] != job.baseline["batches_fingerprint"]) == changes_batches
