"""`predict` knows no photo's size in advance, and still keeps to its budget."""

import json
import shutil
import sys

import pytest
from PIL import Image

from helpers import Keel, suggested_megabytes
from photo_sets import write_photo_job
from region_sets import write_segmentation_job

pytestmark = pytest.mark.usefixtures("plain_allocator")

MIB = 2**20
# A child's peak includes that of the process that it was forked from, so a small one starts it.
MEASURE = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024, file=sys.stderr)
sys.exit(code)
"""


@pytest.fixture(scope="module")
def keel(keel_path, tmp_path_factory):
    """Runs in a folder with the runs classes/run and masks/run."""
    keel = Keel([str(keel_path)], tmp_path_factory.mktemp("predict"))
    keel.train_one_step(classes=write_photo_job, masks=write_segmentation_job)
    return keel


def least_megabytes(keel, *command):
    return suggested_megabytes(keel.run("predict", *command, "--memory", "1M", code=3).stderr)


def predict_within(keel, megabytes, *command, code=0):
    """The records, having checked the peak."""
    measured = Keel([sys.executable, "-S", "-c", MEASURE, *keel.program], keel.folder)
    done = measured.run("predict", *command, "--json", "--memory", f"{megabytes}M", code=code)
    assert int(done.stderr.split()[-1]) <= megabytes * MIB
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_large_photo_names_a_budget_that_holds_several(keel, tmp_path):
    Image.new("L", (4500, 4000), 99).save(tmp_path / "a.png", compress_level=1)
    Image.new("L", (50, 40), 99).save(tmp_path / "d.png")
    for name in ["b.png", "c.png"]:
        shutil.copy(tmp_path / "a.png", tmp_path / name)
    command = ["classes/run", tmp_path, "--threads", 3]
    *large, small = predict_within(keel, least_megabytes(keel, *command), *command, code=2)
    [needed] = {suggested_megabytes(record["error"]) for record in large}
    assert "error" in predict_within(keel, needed - 1, *command, code=2)[0]
    records = predict_within(keel, needed, *command)
    assert [record["probability"] for record in records] == [small["probability"]] * 4


@pytest.mark.parametrize("drawn", [[], ["--draw"]])
def test_masks_and_drawings_count(keel, tmp_path, drawn):
    Image.new("L", (2400, 2000), 99).save(tmp_path / "large.jpg")
    command = ["masks/run", tmp_path / "large.jpg", "--out", tmp_path / "out", "--threads", 1]
    command += drawn
    [refused] = predict_within(keel, least_megabytes(keel, *command), *command, code=2)
    assert not list((tmp_path / "out").iterdir())
    predict_within(keel, suggested_megabytes(refused["error"]), *command)
    sizes = [Image.open(path).size for path in (tmp_path / "out").iterdir()]
    assert sizes == [(2400, 2000)] * (1 + len(drawn))


def test_a_thread_costs_little(keel):
    command = ["classes/run", "classes/photos", "--threads"]
    few, many = (least_megabytes(keel, *command, threads) for threads in [1, 17])
    assert many - few < 16 * 8
    assert predict_within(keel, many, *command, 17) == predict_within(keel, few, *command, 1)
