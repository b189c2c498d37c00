"""With boxes and with masks, the weights are one file however the work is done."""

import pytest

from helpers import long
from region_sets import write_segmentation_job
from same_runs import JOB, Job
from shape_sets import write_detection_job

WRITERS = {"detect": write_detection_job, "segment": write_segmentation_job}


@pytest.fixture(scope="module", params=WRITERS)
def job(request, keel_path, tmp_path_factory):
    return Job(keel_path, tmp_path_factory.mktemp(request.param), WRITERS[request.param])


@pytest.mark.parametrize("threads", [1, 5])
def test_any_number_of_threads(job, threads):
    assert job.train("--threads", threads, says=f"{threads} thread") == job.baseline


@pytest.mark.parametrize("devices", ["cpu,cpu", "cpu,cpu,ref,cpu"])
def test_two_devices_or_four(job, devices):
    says = "planned, on " + ".*".join(devices.split(","))
    assert job.train("--device", devices, says=says) == job.baseline


def test_two_ranks(job):
    assert job.train(ranks=["cpu", "cpu,cpu"], says="2 ranks have") == job.baseline


@long  # most of it is compiling kernels
@pytest.mark.usefixtures("opencl")
def test_an_opencl_device(job):
    assert job.train("--device", "opencl:0", says="on opencl:0") == job.baseline


def test_any_budget(job):
    larger = ["--size", 96]  # for activations that are worth recomputing
    least = job.keel.json("plan", *JOB, *larger)["minimum_bytes"]
    assert job.train(*larger, "--memory", least, says="recomput") == job.train(*larger)


def test_a_resume_on_other_devices(job):
    out = job.new_run()
    job.keel.run("train", *JOB, "--steps", 2, "--out", out)
    elsewhere = ["--resume", "--device", "cpu,cpu"]
    assert job.train(*elsewhere, out=out, says="resuming after step 2") == job.baseline


def test_each_key_of_the_view_changes_what_is_fed(job):
    options, seen = [], {job.baseline["batches_fingerprint"]}
    for setting in ["expand_chance=0.9", "expand=1.1", "crop_chance=0.1"]:
        options += ["--set", setting]
        seen.add(job.train(*options)["batches_fingerprint"])
    assert len(seen) == 4
