"""`keel-paddle train`, against its formulas in NumPy and against Pillow."""

import os
import pickle
import re
import struct

import numpy as np
import pytest
from PIL import Image

import keel
from helpers import ROOT
from keel._console import Console
from keel._old_trainer import python2
from keel._old_trainer.provider import Provider, SampleList
from keel._old_trainer.schedule import Schedule

MEAN = [100, 120, 140]
HEAD = f"""
from paddle.trainer_config_helpers import *
args = {{"image_size": 6, "crop_size": 6, "mean_value": {MEAN}, "swap_channel:": [2, 1, 0]}}
define_py_data_sources2("lists/a.txt", "lists/a.txt", "x.image_list_provider", "processData", args)
default_device(0)
photo, label = data_layer("photo", 108), data_layer("label", 1)
"""
LINEAR = f"""{HEAD}
default_momentum(0.9)
default_decay_rate(300.0)
Settings(algorithm="sgd", batch_size=7 / 2, learning_rate=1e-5, learning_method="momentum",
         learning_rate_schedule="discexp", learning_rate_decay_a=0.25, learning_rate_decay_b=6)
bias = ParamAttr(learning_rate=500, l2_rate=0)
classification_cost(fc_layer(photo, 3, SoftmaxActivation(), "out", bias_attr=bias), label)
"""
CONVOLVED = f"""{HEAD}
settings(batch_size=4, learning_method=MomentumOptimizer(0.5))
x = img_conv_layer(photo, 3, 2, "c", num_channels=3, padding=1)
x = batch_norm_layer(x, name="n", use_global_stats=get_config_arg("moving", bool, None))
x = addto_layer([img_pool_layer(x, 3, stride=2, pool_type=p) for p in [None, AvgPooling()]])
x = fc_layer(dropout_layer(x, 0.25), 4, name="hidden")
outputs(classification_cost(fc_layer(x, 3, SoftmaxActivation(), "out"), label))
"""


@pytest.fixture
def data(tmp_path):
    """Seven photos that a mirror leaves alone, as the network should get them, and their labels."""
    random, labels = np.random.RandomState(0), np.array([0, 2, 1, 1, 0, 2, 0])
    halves = random.randint(0, 256, (7, 6, 3, 3)).astype(np.uint8)
    photos = np.concatenate([halves, halves[:, :, ::-1]], axis=2)
    (tmp_path / "lists").mkdir()
    for index, photo in enumerate(photos):
        Image.fromarray(photo).save(tmp_path / f"lists/photo {index}.png")
    lines = [f"photo {index}.png {label}" for index, label in enumerate(labels)]
    (tmp_path / "lists/a.txt").write_text(
        "\ufeff" + "\r\n".join(["lists/" + lines[0], *lines[1:], ""])
    )
    return (photos - np.float64(MEAN)).transpose(0, 3, 1, 2), labels


def write_parameters(folder, arrays):
    folder.mkdir(parents=True)
    for name, array in arrays.items():
        header = struct.pack("<iIQ", 0, 4, array.size)
        (folder / name).write_bytes(header + array.astype("<f4").tobytes())


def read_parameter(path):
    values = np.frombuffer(path.read_bytes()[16:], "<f4")
    assert path.read_bytes()[:16] == struct.pack("<iIQ", 0, 4, values.size)
    return values


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


def train(keel_paddle, source, *flags, **options):
    (keel_paddle.folder / "net.py").write_text(source)
    return keel_paddle.run("train", "--config=net.py", "--threads=1", *flags, **options).stderr


def figure(log, pattern):
    return float(re.search(pattern + r"=(\S+)", log)[1])


def test_a_list_is_utf8_in_any_locale(keel_paddle, tmp_path, data, monkeypatch):
    name = "é.png".encode()
    (tmp_path / "lists/photo 0.png").rename(tmp_path / os.fsdecode(name))
    (tmp_path / "lists/a.txt").write_bytes(name + b" 0")
    for variable, value in [("LC_ALL", "C"), ("PYTHONUTF8", "0")]:
        monkeypatch.setenv(variable, value)
    assert "Pass=0 Batch=1" in train(keel_paddle, LINEAR, "--num_passes=1")


@pytest.mark.parametrize("flags", [[], ["--group=2", "--trainer_count=4"]])
def test_updates_follow_the_old_formulas(keel_paddle, tmp_path, data, flags):
    x, labels = data[0].reshape(7, -1), data[1]
    w, b = np.random.RandomState(1).normal(0, 1e-3, (108, 3)), np.zeros(3)
    write_parameters(tmp_path / "start", {"_out.w0": w, "_out.wbias": b})
    old = ["--num_passes", 2, "-log_period=2", "--nouse_gpu", "--gpu_id=[0,1]", "--save_dir=saved"]
    log = train(keel_paddle, LINEAR, "--init_model_path=start", *old, *flags)
    assert log.count("ignores the key 'swap_channel:'") == 1

    w_step, b_step, seen, costs = 0, 0, 0, []
    for rows in [[0, 1, 2], [3, 4, 5], [6]] * 2:
        seen += len(rows)
        rate, slope = 1e-5 * 0.25 ** (seen // 6), softmax(x[rows] @ w + b)
        costs += list(-np.log(slope[range(len(rows)), labels[rows]]))
        slope[range(len(rows)), labels[rows]] -= 1
        w_step = 0.9 * w_step - rate * (x[rows].T @ slope + 300 * w)
        b_step = 0.9 * b_step - 500 * rate * slope.sum(axis=0)
        w, b = w + w_step, b + b_step
    assert figure(log, "Pass=1 Batch=3 samples=7 AvgCost") == pytest.approx(
        np.mean(costs[7:]), 1e-4
    )
    for name, wanted in [("_out.w0", w), ("_out.wbias", b)]:
        got = read_parameter(tmp_path / "saved/pass-00001" / name)
        assert got == pytest.approx(wanted.ravel(), rel=1e-4, abs=1e-8)
    assert names_in(tmp_path / "saved") == ["pass-00000", "pass-00001"]


@pytest.mark.parametrize("moving", [True, False])
def test_layers_have_the_old_defaults_and_layouts(keel_paddle, tmp_path, data, moving):
    random, (x, labels) = np.random.RandomState(2), data
    shapes = {"c.w0": (2, 3, 3, 3), "hidden.w0": (18, 4), "out.w0": (4, 3)}
    shapes |= dict.fromkeys(["c.wbias", "n.w0", "n.wbias", "n.w1", "n.w2"], (2, 1, 1))
    shapes |= {"hidden.wbias": 4, "out.wbias": 3}
    p = {name: random.normal(0, 0.3, shape) for name, shape in shapes.items()}
    p["n.w0"], p["n.w2"] = p["n.w0"] + 1, 1e4 + p["n.w2"]
    write_parameters(tmp_path / "start", {f"_{name}": array for name, array in p.items()})
    arguments = "--config_args=" + ("" if moving else "moving=0")
    log = train(keel_paddle, CONVOLVED, "--job=test", "--init_model_path=start", arguments)

    def probabilities(x):
        padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
        y = np.maximum(np.einsum("nchwij,fcij->nfhw", windows, p["c.w0"]) + p["c.wbias"], 0)
        own = [measure(y, (0, 2, 3), keepdims=True) for measure in (np.mean, np.var)]
        mean, variance = (p["n.w1"], p["n.w2"]) if moving else own
        y = np.maximum((y - mean) / np.sqrt(variance + 1e-5) * p["n.w0"] + p["n.wbias"], 0)
        cells = [y[..., i : i + 3, j : j + 3] for i in (0, 2, 4) for j in (0, 2, 4)]
        y = np.stack([cell.max((2, 3)) + cell.mean((2, 3)) for cell in cells], axis=2)
        y = np.tanh(0.75 * y.reshape(-1, 18) @ p["hidden.w0"] + p["hidden.wbias"])
        return softmax(y @ p["out.w0"] + p["out.wbias"])

    wanted = np.concatenate([probabilities(x[:4]), probabilities(x[4:])])
    cost, errors = -np.log(wanted[range(7), labels]).mean(), (wanted.argmax(1) != labels).mean()
    assert figure(log, "Test samples=7 cost") == pytest.approx(cost, 1e-4)
    assert figure(log, "error_evaluator") == pytest.approx(errors, 1e-4)


@pytest.mark.usefixtures("data")
def test_the_example_learns_and_goes_on_from_a_pass(keel_paddle, tmp_path):
    source = (ROOT / "examples/old_trainer/resnet.py").read_text()
    small = (
        "--config_args=train=lists/a.txt,depth=14,width=4,side=32,classes=3,batch_size=7,rate=.03"
    )
    first = train(keel_paddle, source, small, "--num_passes=40", "--saving_period=100")
    assert names_in(tmp_path / "output/model") == ["pass-00000", "pass-00039"]
    second = train(keel_paddle, source, small, "--num_passes=41", "--start_pass=40")
    assert figure(second, "Pass=40 .* AvgCost") < 0.7 * figure(first, "Pass=0 .* AvgCost")


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize(
    ("source", "flag", "message"),
    [
        (HEAD + "lstmemory(photo)", "", "net.py:7: name 'lstmemory' is not defined; if it is one"),
        (HEAD + "img_conv_layer(photo, 9, 2, num_channels=3)", "", "net.py:7 .* 9x9"),
        (LINEAR.replace("x.image_list", "my"), "", "net.py:4: .* provider 'my_provider'"),
        (LINEAR.replace("108", "99"), "", r"size 99, and the provider's crops are \[3, 6, 6\]"),
        (LINEAR, "--init_model_path=short", r"has 2 values, and the config needs \[3\]"),
        (CONVOLVED, "--init_model_path=short", "lacks 8 of the parameters, such as _c.w0"),
    ],
    ids=["helper", "shape", "provider", "size", "parameter's size", "missing parameter"],
)
def test_refusals(keel_paddle, tmp_path, source, flag, message):
    write_parameters(tmp_path / "short", {"_out.w0": np.zeros(324), "_out.wbias": np.zeros(2)})
    log = train(keel_paddle, source, *flag.split(), code=2)
    assert re.search(f"keel-paddle: .*{message}", log) and "Traceback" not in log
    assert not (tmp_path / "output").exists()


def test_python_2(tmp_path, capsys):
    source = (
        "n = 7\nn /= 2\nprint n, -7 / 2, 7 / 2., 7. / 2, range(1) + [5], sum(xrange(4))  # so\n"
    )
    (tmp_path / "old.py").write_text(source)
    (tmp_path / "new.py").write_text("from __future__ import division\nprint(7 / 2)")
    for name in ["old.py", "new.py"]:
        python2.execute(tmp_path / name, {})
    assert capsys.readouterr().out == "3 -4 3.5 3.5 [0, 5] 6\n3.5\n"


@pytest.mark.parametrize(
    ("name", "a", "b", "factor"),
    [
        ("constant", 9, 9, 1),
        ("poly", 0, 0, 1),
        ("poly", 0.1, 0.5, 0.5),
        ("caffe_poly", 40, 2, 1 / 16),
        ("caffe_poly", 20, 2, 0),
        ("exp", 0.25, 20, 0.125),
        ("discexp", 0.25, 20, 0.25),
        ("linear", 0.05, 0.1, 0.25),
        ("linear", 1, 0.1, 0.05),
        ("manual", 0, 0, 0.5),
        ("pass_manual", 0, 0, 0.75),
    ],
)
def test_schedules(name, a, b, factor):
    schedule = Schedule(name, 2, a, b, "3:0.75,30:0.5,40:0.25")
    assert schedule.at(samples=30, pass_id=3) == pytest.approx(2 * factor)


# ---- The provider ----


@pytest.fixture
def photo(tmp_path):
    pixels = np.random.RandomState(0).randint(0, 256, (23, 61, 3)).astype(np.uint8)
    Image.fromarray(pixels).save(tmp_path / "photo.png")
    (tmp_path / "list").write_text("photo.png 0\n" * 60)
    return Image.fromarray(pixels)


def crops(folder, random=None, **arguments):
    provider = Provider(arguments, Console(quiet=True))
    (batch,) = provider.batches(SampleList(folder / "list", 1), 60, random)
    return batch.pictures.reshape(-1, *provider.shape)


@pytest.mark.parametrize("size", [9, 23, 40])
def test_photos_are_prepared_as_pillow_would(tmp_path, photo, size):
    resized = np.asarray(photo.resize((size, size), Image.LANCZOS)).transpose(2, 0, 1)[::-1]
    side, mean = size - 2, np.reshape(MEAN, (3, 1, 1))
    arguments = {"image_size": size, "crop_size": side, "swap_channel": [2, 1, 0]}
    central = crops(tmp_path, **arguments, mean_value=MEAN)
    assert np.array_equal(central[0], resized[:, 1:-1, 1:-1] - mean)

    places = [resized[:, y : y + side, x : x + side] for y in range(3) for x in range(3)]
    views = {np.float32(view - mean).tobytes() for p in places for view in (p, p[..., ::-1])}
    drawn = crops(tmp_path, np.random.RandomState(0), **arguments, mean_value=MEAN)
    assert len(seen := {crop.tobytes() for crop in drawn}) >= 15 and seen <= views


def test_grey_photos_and_crops_beyond_the_photo(tmp_path, photo):
    grey = np.asarray(photo.resize((4, 4), Image.LANCZOS).convert("L"))
    got = crops(tmp_path, image_size=4, crop_size=7, color=False, mean_value=[1])
    assert np.array_equal(got[0, 0], np.pad(grey, (1, 2)) - 1.0)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.usefixtures("photo")
def test_mean_meta_is_read_and_never_run(tmp_path):
    mean, path = np.arange(12.0), tmp_path / "mean.meta"
    sizes = {"image_size": 2, "crop_size": 2}
    wanted = crops(tmp_path, **sizes, mean_value=[0, 0, 0]) - mean.reshape(3, 2, 2)
    meta = {"data_mean": mean, "label_names": ["a"], "image_size": 2}
    np.savez(tmp_path / "mean.npz", data_mean=mean)
    for data in [(tmp_path / "mean.npz").read_bytes(), *(pickle.dumps(meta, v) for v in (0, 2, 5))]:
        path.write_bytes(data)
        assert np.array_equal(crops(tmp_path, **sizes, mean_meta=path), wanted)

    trap = Trap(tmp_path / "sprung")
    np.savez(tmp_path / "mean.npz", data_mean=np.array([trap]))
    for data, message in [
        (pickle.dumps({"data_mean": trap}), r"asks to run \w+.mkdir"),
        ((tmp_path / "mean.npz").read_bytes(), "not an array of numbers"),
        (pickle.dumps({"data_mean": mean[:5]}), "has 5 values"),
        (pickle.dumps({}), "no array named data_mean"),
    ]:
        path.write_bytes(data)
        with pytest.raises(keel.InputError, match=message):
            crops(tmp_path, **sizes, mean_meta=path)
    assert not trap.path.exists()


@pytest.mark.usefixtures("photo")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("photo.png", "list:2: expected PATH LABEL"),
        ("photo.png -1", "list:2: expected PATH LABEL"),
        ("photo.png 1", "list:2: the label is 1, and the classes are 0 to 0"),
        ("other.png 0", "list:2: there is no file other.png"),
        ("list 0", "list: "),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    (tmp_path / "list").write_text(f"photo.png 0\n{line}\n")
    with pytest.raises(keel.InputError, match=message):
        crops(tmp_path, image_size=2, crop_size=2, mean_value=MEAN)
