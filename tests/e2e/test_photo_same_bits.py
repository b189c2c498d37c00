"""On augmented photos, the weights are one file under every budget, thread count and device."""

import shutil

import pytest
from PIL import Image

from helpers import long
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
