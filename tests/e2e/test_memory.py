"""`keel plan` and `--memory`: what is counted, what is refused, and that no budget moves a bit."""

import re
import shutil

import numpy as np
import pytest
from PIL import Image

from helpers import suggested_megabytes, write, write_idx_folder, write_safetensors, write_table
from photo_sets import write_photo_job
from region_sets import write_segmentation_job
from shape_sets import RECIPE as DETECTOR
from shape_sets import write_detection_job, write_shapes

MIB = 2**20
MLP = ["--model", "mlp", "--set", "hidden=[16]", "--data", "train.csv"]
# Its activations dwarf all else, and a step is quick.
NARROW = "layers: [" + "{conv: {filters: 16, size: 1}}, batch_norm, relu, " * 10 + "global_pool]\n"


@pytest.fixture(autouse=True)
def table(tmp_path):
    write_table(tmp_path / "train.csv", rows=120)


def write_photos(folder, count, side, suffix):
    """Noise in two classes. A PNG of it does not compress, and cannot be decoded at less size."""
    random = np.random.RandomState(0)
    for i in range(count):
        (folder / f"class{i % 2}").mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray(random.randint(0, 256, (side, side, 3), np.uint8))
        picture.save(folder / f"class{i % 2}" / f"{i}{suffix}", compress_level=0)


@pytest.fixture
def narrow(tmp_path):
    """The options of two steps on photos, in uneven groups, with validation."""
    write_photos(tmp_path / "photos", 28, 80, ".jpg")
    (tmp_path / "narrow.yaml").write_text(NARROW)
    return ["narrow.yaml", "--data", "photos", "--size", 64, "--batch", 15, "--group", 8]


def test_plan_lists_layers_and_memory(keel):
    text = keel.run("plan", *MLP).stdout
    assert re.search(rf"^fc1 +dense +\[N,16\] +{4 * 16 + 16} +{2 * 4 * 16}$", text, re.MULTILINE)
    assert re.search(rf"^total +{4 * 16 + 16 + 16 * 3 + 3} ", text, re.MULTILINE)
    for kind in ["weights", "optimizer", "gradients", "activations", "data"]:
        assert re.search(rf"^{kind} +[\d.]+ ", text, re.MULTILINE)


def test_a_refusal_names_the_smallest_budget_that_works(keel):
    options = [*MLP, "--epochs", 1]
    message = keel.run("train", *options, "--memory", "1M", code=3).stderr
    assert "--group" in message
    megabytes = suggested_megabytes(message)
    keel.run("train", *options, "--memory", f"{megabytes - 1}M", code=3)
    keel.run("plan", *options, "--memory", f"{megabytes - 1}M", code=3)
    result = keel.json("train", *options, "--memory", f"{megabytes}M")
    plan = keel.json("plan", *options)
    sizes = dict.fromkeys(["planned_bytes", "minimum_bytes"], result["planned_bytes"])
    assert plan == sizes | {"recomputation": 0, "gpus": [], "groups": 1}


def test_a_job_larger_than_the_machine_is_refused(keel, tmp_path):
    """Its weights, gradients and slots, once for each device, would take a terabyte."""
    write_table(tmp_path / "train.csv", rows=2000)
    huge = ["--model", "mlp", "--set", "hidden=[1000,1000000,1000]", "--data", "train.csv"]
    devices = ["--device", ",".join(["cpu"] * 32), "--group", 2]
    assert "is free" in keel.run("plan", *huge, *devices, code=3).stderr


@pytest.mark.parametrize(
    "options",
    [
        MLP,
        ["--model", "mlp", "--set", "hidden=[2000,2000]", "--data", "train.csv", "--group", 20],
        ["--model", "cnn", "--data", "idx"],
    ],
)
@pytest.mark.usefixtures("plain_allocator")
def test_the_plan_covers_the_peak(keel, tmp_path, options):
    write_idx_folder(tmp_path / "idx", train=2000, size=28)
    result = keel.json("train", *options, "--steps", 2)
    assert result["peak_bytes"] <= result["planned_bytes"] < 1.5 * result["peak_bytes"] + 8 * 2**20


def test_every_budget_gives_the_same_file(keel, tmp_path, narrow):
    options = [*narrow, "--epochs", 2]
    plan = keel.json("plan", *options)
    least, ample = plan["minimum_bytes"] // MIB + 1, plan["planned_bytes"] // MIB
    assert ample - least >= 6
    keel.run("train", *options, "--out", "ample")
    keel.run("train", *options, "--out", "resumed", "--steps", 1)
    runs = {"least": least, "between": (least + ample) // 2, "resumed": least}
    for out, megabytes in runs.items():
        output = keel.run("train", *options, "--memory", f"{megabytes}M", "--out", out, "--resume")
        assert "recomputing activations" in output.stderr
        weights = (tmp_path / out / "weights.safetensors").read_bytes()
        assert weights == (tmp_path / "ample" / "weights.safetensors").read_bytes()


def write_wide_table(folder):
    write_table(folder / "train.csv", rows=20, features=3000)
    (folder / "net.yaml").write_text("{model: mlp, hidden: [4], data: train.csv}")


def write_short_voc_list(folder):
    """It names few of its folder's photos."""
    (folder / "net.yaml").write_text(DETECTOR)
    names = [shot.stem for shot in write_shapes(folder / "photos/JPEGImages", 12)]
    (folder / "photos/Annotations").symlink_to("JPEGImages")
    write(folder / "photos/ImageSets/Main/train.txt", "\n".join(names))
    for i in range(500):
        (folder / f"photos/JPEGImages/unused{i}.png").touch()


def write_lone_masks(folder):
    write_segmentation_job(folder)
    for old, new in [("val", "images"), ("val-masks", "masks")]:
        (folder / "photos" / old).rename(folder / "photos" / new)
    for name in ["train.txt", "val.txt"]:
        (folder / "photos" / name).unlink()
    shutil.rmtree(folder / "photos/train")
    for i in range(500):
        (folder / f"photos/masks/unused{i}.png").touch()


@pytest.mark.parametrize(
    "write_job",
    [
        write_wide_table,
        write_photo_job,
        write_detection_job,
        write_short_voc_list,
        write_segmentation_job,
        write_lone_masks,
    ],
)
def test_a_run_resumes_in_the_smallest_budget_that_starts_it(keel, write_job):
    """A resume matches columns by name, and finds photos by their absolute paths."""
    keel.folder = keel.folder.joinpath(*["deep" * 50] * 8)
    keel.folder.mkdir(parents=True)
    write_job(keel.folder)
    budget = ["--memory", keel.json("plan", "net.yaml")["minimum_bytes"], "--out", "run"]
    keel.run("train", "net.yaml", *budget, "--steps", 1)
    assert "resuming after step 1" in keel.run("train", "--resume", *budget, "--steps", 1).stderr
    for saved in keel.folder.glob("run/*.safetensors"):
        saved.unlink()
    keel.run("train", "--resume", *budget, "--steps", 1)


def test_plan_tells_what_recomputation_costs(keel, narrow):
    ample = keel.run("plan", *narrow).stdout
    assert "recomputation: none" in ample
    assert "can use up to 2 devices" in ample
    tight = keel.run("plan", *narrow, "--memory", f"{suggested_megabytes(ample)}M").stdout
    assert re.search(r"recomputation: about [1-9]\d*% more time", tight)


@pytest.mark.usefixtures("plain_allocator")
def test_the_smallest_budget_holds_the_peak(keel, narrow):
    """The run starts from weights, validates and saves."""
    keel.run("train", *narrow, "--steps", 1, "--out", "first")
    options = [*narrow, "--weights", "first", "--epochs", 1]
    megabytes = suggested_megabytes(keel.run("train", *options, "--memory", "1M", code=3).stderr)
    result = keel.json("train", *options, "--memory", f"{megabytes}M")
    assert result["peak_bytes"] <= result["planned_bytes"] <= megabytes * MIB


@pytest.mark.usefixtures("plain_allocator")
def test_the_plan_covers_decoding(keel, tmp_path):
    write_photos(tmp_path / "large", 6, 1500, ".png")
    options = ["--model", "cnn", "--data", "large", "--size", 16, "--batch", 4, "--threads", 3]
    result = keel.json("train", *options, "--epochs", 2)
    assert 2 * 1500 * 1500 * 3 < result["peak_bytes"] <= result["planned_bytes"]


@pytest.mark.usefixtures("plain_allocator")
def test_the_plan_covers_the_header_of_the_starting_weights(keel, tmp_path):
    arrays = {f"unused.{i}": np.zeros(1, np.float32) for i in range(20000)}
    arrays |= {"fc1.weight": np.ones((16, 4), np.float32), "fc1.bias": np.ones(16, np.float32)}
    write_safetensors(tmp_path / "start.safetensors", arrays)
    result = keel.json("train", *MLP, "--weights", "start.safetensors", "--steps", 1)
    assert result["peak_bytes"] <= result["planned_bytes"]


def test_many_threads_give_way_to_a_budget(keel, narrow):
    options = [*narrow, "--steps", 1]
    many = [*options, "--threads", 32]
    megabytes = suggested_megabytes(keel.run("train", *many, "--memory", "1M", code=3).stderr)
    keel.run("plan", *many, "--memory", f"{megabytes - 1}M", code=3)
    notices = keel.run("plan", *many, "--memory", f"{megabytes}M").stderr
    for_all = re.search(r"using 8 of 32 threads .* need --memory (\d+M)", notices)[1]
    assert "32 threads)" in keel.run("plan", *many, "--memory", for_all).stdout
    tight = keel.json("train", *many, "--memory", f"{megabytes}M")
    assert tight["fingerprint"] == keel.json("train", *options)["fingerprint"]
