"""Paddle's files in `keel predict` and --weights. Real Paddle made those in data/paddle, and
recorded its own answers, by paddle_models.py."""

import csv
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import paddle_cases as cases
from boxed import Box, Shot, voc_text
from helpers import read_safetensors, real_paddle, write, write_idx, write_idx_folder, write_table

HERE = Path(__file__).parent
RECORDED = HERE / "data/paddle"
UNTRAINED = "--val none --steps 1 --freeze body --optimizer sgd --lr 1e-30 --out run".split()


@pytest.fixture(scope="module", params=["recorded", "live"])
def models(request, tmp_path_factory):
    if request.param == "recorded":
        return RECORDED
    folder = tmp_path_factory.mktemp("paddle")
    real_paddle(folder).run(HERE / "paddle_models.py", folder)
    return folder


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    np.savetxt(tmp_path / "rows.csv", cases.table(), "%.3f", ",", header="a,b,c", comments="")
    write_idx(tmp_path / "digits-idx3-ubyte", cases.digits())
    write_pictures(tmp_path / "photos", cases.photos())


def write_pictures(folder, pictures):
    folder.mkdir()
    for index, pixels in enumerate(pictures):
        Image.fromarray(pixels).save(folder / f"{index}.png")
    return folder


def answers(models, name):
    return json.loads((models / f"{name}.json").read_text())


def probabilities(keel, *arguments, classes):
    """Each input's, in the order of the classes' numbers."""
    rows = csv.DictReader(keel.run("predict", *arguments, "--top", classes).stdout.splitlines())
    ranks = [""] + [f"_{rank}" for rank in range(2, classes + 1)]
    pairs = [[(row[f"prediction{r}"], row[f"probability{r}"]) for r in ranks] for row in rows]
    return np.array([[float(share) for _, share in sorted(row)] for row in pairs])


def softmax(logits):
    powers = np.exp(logits)
    return powers / powers.sum(1, keepdims=True)


def assert_boxes(found, wanted, side, names):
    """Keel lists the best box first, in pixels, and inside the photo."""
    assert len(found) == len(wanted)
    for record, rows in zip(found, wanted, strict=True):
        rows = np.array(sorted(rows, key=lambda row: -row[1]))
        boxes = record["boxes"][: len(rows)]
        edges = [[box[edge] for edge in ("xmin", "ymin", "xmax", "ymax")] for box in boxes]
        assert [box["class"] for box in boxes] == [names[int(label)] for label in rows[:, 0]]
        assert [box["score"] for box in boxes] == pytest.approx(rows[:, 1], abs=1e-4)
        assert np.array(edges) == pytest.approx(rows[:, 2:].clip(0, 1) * side, abs=0.02)


# ---- keel predict ----


def test_a_regressor_with_a_file_for_each_parameter(keel, models):
    found = keel.predict(models / "regressor", "rows.csv")
    wanted = np.ravel(answers(models, "regressor"))
    assert [each["prediction"] for each in found] == pytest.approx(wanted, abs=1e-5)


def test_a_grey_classifier_takes_idx_files_photos_and_tables(keel, tmp_path, models):
    write_pictures(tmp_path / "grey", cases.digits())
    np.savetxt(tmp_path / "pixels.csv", cases.digits().reshape(4, -1) / 127.5 - 1, delimiter=",")
    for source in ["digits-idx3-ubyte", "grey", "pixels.csv"]:
        found = probabilities(keel, models / "digits", source, classes=4)
        assert found == pytest.approx(np.array(answers(models, "digits")), abs=1e-5)


@pytest.mark.parametrize("name", ["", "net", "net.pdmodel", "net.pdiparams"])
def test_a_classifier_of_paddle_2_by_any_of_its_names(keel, name):
    model = RECORDED / "classifier" / name
    found = probabilities(keel, model, "photos", "--size", cases.SIDE, classes=3)
    assert found == pytest.approx(softmax(np.array(answers(RECORDED, "classifier"))), abs=1e-5)


def test_a_segmenter_that_ends_in_argmax(keel, tmp_path, models):
    keel.run("predict", models / "segmenter", "photos", "--out", "masks")
    masks = [np.array(Image.open(path)) for path in sorted((tmp_path / "masks").rglob("*.png"))]
    assert np.array_equal(masks, answers(models, "segmenter"))
    assert len(np.unique(masks)) > 1


@pytest.mark.parametrize("listed", ["background\ncat\ndog\n", "cat\r\n dog\r\n\r\n"])
def test_a_detector_with_names_for_its_classes(keel, tmp_path, models, listed):
    (tmp_path / "names").write_text(listed)
    command = [models / "detector/ssd", "photos", "--classes", "names"]
    found = keel.predict(*command, "--threshold", 0.01)
    assert_boxes(found, answers(models, "detector"), cases.SIDE, [None, "cat", "dog"])
    assert [each["boxes"] for each in keel.predict(*command, "--threshold", 1)] == [[], []]


def test_guesses_are_told_and_can_be_corrected(keel, tmp_path):
    model = RECORDED / "classifier"
    told = keel.run("predict", model, "photos").stderr
    assert "for classification" in told and "3 classes are numbered" in told
    assert "224x224 (--size), with mean [0.485, 0.456, 0.406]" in told
    # With its colours swapped and halved, a photo is the same to the model once Keel is told so.
    write_pictures(tmp_path / "even", cases.photos() // 2 * 2)
    write_pictures(tmp_path / "odd", cases.photos()[..., ::-1] // 2)
    plain = probabilities(keel, model, "even", "--size", 16, classes=3)
    changes = "--size 16 --set channel_order=bgr --set scale=0.5".split()
    assert probabilities(keel, model, "odd", *changes, classes=3) == pytest.approx(plain, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("regressor photos", "takes [N,3], which a picture cannot be"),
        ("regressor rows.csv --size 8", "size is for pictures"),
        ("regressor rows.csv --classes rows.csv", "a regression has none"),
        ("digits digits-idx3-ubyte --classes rows.csv", "lists 6 classes, and the model has 4"),
        ("classifier photos --set lr=1", "cannot set 'lr'"),
    ],
)
def test_options_that_do_not_fit(keel, arguments, words):
    model, *rest = arguments.split()
    assert words in keel.run("predict", RECORDED / model, *rest, code=2).stderr


def test_the_model_is_never_overwritten(keel, tmp_path):
    shutil.copytree(RECORDED / "regressor", tmp_path / "m")
    for name in ["__model__", "fc_0.w_0"]:
        refusal = keel.run("predict", "m", "rows.csv", "--out", f"m/{name}", code=2)
        assert "would overwrite" in refusal.stderr


def test_the_budget_that_a_refusal_suggests_works(keel):
    command = ["predict", RECORDED / "digits", "digits-idx3-ubyte", "--memory"]
    budget = keel.run(*command, "1M", code=3).stderr.split()[-1]
    assert keel.run(*command, budget).stdout == keel.run(*command[:-1]).stdout


# ---- Files that are not what they should be ----


class Trap:
    def __reduce__(self):
        return open, ("executed", "w")


@pytest.mark.parametrize("protocol", [0, 2, 4])
@pytest.mark.parametrize("named", ["net.pdparams", "net.pdmodel"])
def test_a_pickle_is_refused_by_name(keel, tmp_path, protocol, named):
    shutil.copy(RECORDED / "classifier/net.pdmodel", tmp_path)
    (tmp_path / "net.pdparams").write_bytes(pickle.dumps({"w": Trap()}, protocol))
    training = ["train", "--model", "mlp", "--data", "rows.csv", "--weights", named]
    for command in (["predict", named, "photos"], training):
        assert "net.pdparams is a Python pickle" in keel.run(*command, code=2).stderr
    assert not (tmp_path / "executed").exists()


@pytest.mark.parametrize("named", ["m", "m/net", "m/net.json", "m/net.pdiparams"])
def test_paddle_3_gets_advice(keel, tmp_path, named):
    (tmp_path / "m").mkdir()
    shutil.copy(RECORDED / "classifier/net.pdiparams", tmp_path / "m")
    (tmp_path / "m/net.json").write_text('{"base_code":{"magic":"pir","trainable":true}}')
    assert "FLAGS_enable_pir_api=0" in keel.run("predict", named, "photos", code=2).stderr


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("__model__", lambda data: data[:-40], "is truncated"),
        ("__model__", lambda data: b"", "it is empty"),
        ("__model__", lambda data: b"version https://git-lfs", "git lfs pull"),
        (
            "__model__",
            lambda data: data.replace(b"fc_0.w_0", b"../x.w_0"),
            "not name a file inside",
        ),
        ("__model__", lambda data: data.replace(b"\x03elu", b"\x03ulu"), "ulu"),
        ("fc_0.w_0", lambda data: data[:-1], "the tensor fc_0.w_0 is truncated"),
        ("fc_0.w_0", lambda data: data + b"\0", "1 bytes more"),
        ("fc_0.w_0", lambda data: (RECORDED / "regressor/fc_1.w_0").read_bytes(), "is [5,1] in"),
        ("fc_0.w_0", None, "has no file for the variable fc_0.w_0"),
        ("__model__", None, "has no Paddle program"),
    ],
)
def test_damage_is_named(keel, tmp_path, name, change, words):
    path = shutil.copytree(RECORDED / "regressor", tmp_path / "m") / name
    shutil.copy(tmp_path / "m/fc_0.w_0", tmp_path / "x.w_0")
    if change:
        path.write_bytes(change(path.read_bytes()))
    else:
        path.unlink()
    assert words in keel.run("predict", "m", "rows.csv", code=2).stderr


# ---- --weights ----

DIGITS_LAYERS = """
layers: [{conv: {filters: 3, padding: 1, bias: false}}, batch_norm, relu, max_pool, flatten, dense]
"""


def run_weights(tmp_path):
    return read_safetensors(tmp_path / "run/weights.safetensors")[0]


@pytest.mark.parametrize("has_program", [True, False])
def test_dense_layers_are_paired_in_order(keel, tmp_path, has_program):
    shutil.copytree(RECORDED / "regressor", tmp_path / "m")
    if not has_program:
        (tmp_path / "m/__model__").unlink()
    write_table(tmp_path / "t.csv", features=3, classes=0)
    command = "train --model mlp --data t.csv --weights m".split()
    assert "4 tensors of m" in keel.run(*command, "--set", "hidden=5", *UNTRAINED).stderr
    weights = run_weights(tmp_path)
    assert np.array_equal(weights["fc1.weight"], cases.parameter("fc_0.w_0", (3, 5)).T)
    assert np.array_equal(weights["fc2.bias"], cases.parameter("fc_1.b_0", (1,)))
    assert "fc_0.w_0 is [3,5], and fc1.weight" in keel.run(*command, code=2).stderr


def test_a_bias_before_a_batch_norm_moves_into_its_mean(keel, tmp_path):
    write_idx_folder(tmp_path / "idx", train=8, val=0, size=6)
    (tmp_path / "net.yaml").write_text(DIGITS_LAYERS)
    keel.run("train", "net.yaml", "--data", "idx", "--weights", RECORDED / "digits", *UNTRAINED)
    # The run scales pixels by its own data, so Paddle's model is told to do the same.
    metadata = read_safetensors(tmp_path / "run/weights.safetensors")[1]
    [channel] = json.loads(metadata["keel.data"])["channels"]
    same = [word for key in channel for word in ("--set", f"{key}={channel[key] / 255}")]
    wanted = probabilities(keel, RECORDED / "digits", "digits-idx3-ubyte", *same, classes=4)
    found = probabilities(keel, "run", "digits-idx3-ubyte", classes=4)
    assert found == pytest.approx(wanted, abs=1e-5)


def mobilenet_shapes():
    """The shape of each of MobileNet-SSD's parameters, by the name that Fluid gives it."""
    body, channels = [("conv2d", (32, 3, 3, 3))], 32
    for filters, _ in cases.SEPARABLE:
        body += [("depthwise_conv2d", (channels, 1, 3, 3)), ("conv2d", (filters, channels, 1, 1))]
        channels = filters
    for filters in cases.EXTRAS:
        body += [("conv2d", (filters, channels, 1, 1)), ("conv2d", (2 * filters, filters, 3, 3))]
        channels = 2 * filters
    shapes = {}
    for index, (kind, shape) in enumerate(body):
        shapes[f"{kind}_{[each for each, _ in body[:index]].count(kind)}.w_0"] = shape
        shapes |= {f"batch_norm_{index}.{part}": shape[:1] for part in ("w_0", "b_0", "w_1", "w_2")}
    for index, channels in enumerate([512, 1024, 512, 256, 256, 128]):
        for number, each in enumerate([4, 21], 22 + 2 * index):
            filters = each * (6 if index else 3)
            shapes[f"conv2d_{number}.w_0"] = (filters, channels, 1, 1)
            shapes[f"conv2d_{number}.b_0"] = (filters,)
    return shapes


@pytest.fixture(scope="module")
def bare_mobilenet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mobilenet")
    for name, shape in mobilenet_shapes().items():
        (folder / name).write_bytes(cases.tensor_record(cases.parameter(name, shape)))
    return folder


def start_mobilenet(keel, tmp_path, weights, names, *options):
    """Saves a run on these classes that has learned nothing, and returns what it said."""
    shot = Shot("0", cases.SIDE, cases.SIDE, [Box(name, 2, 2, 12, 12) for name in names])
    write(tmp_path / "marked/0.xml", voc_text(shot))
    shutil.copy(tmp_path / "photos/0.png", tmp_path / "marked")
    command = "train --model mobilenet-ssd --data marked --freeze head.extras".split()
    return keel.run(*command, "--weights", weights, *options, *UNTRAINED).stderr


@pytest.mark.parametrize("source", ["recorded", "live"])
def test_mobilenet_ssd_finds_what_paddle_finds(keel, tmp_path, bare_mobilenet, source):
    weights, wanted = bare_mobilenet, answers(RECORDED, "mobilenet")
    if source == "live":
        real_paddle(tmp_path).run(HERE / "paddle_models.py", tmp_path, "mobilenet")
        weights, wanted = tmp_path / "mobilenet", answers(tmp_path, "mobilenet")
    names = [f"class{index:02}" for index in range(20)]
    told = start_mobilenet(keel, tmp_path, weights, names)
    assert "starting from 199 tensors" in told and "anew" not in told
    assert "mean [0.5, 0.5, 0.5] and scale [0.5, 0.5, 0.5]" in told and "lanczos" in told
    write_pictures(tmp_path / "large", cases.photos(300))
    assert_boxes(keel.predict("run", "large", "--threshold", 0.2), wanted, 300, [None, *names])
    if source == "live":
        write(tmp_path / "names", "\n".join(names))
        found = keel.predict(weights, "large", "--threshold", 0.2, "--classes", "names")
        assert_boxes(found, wanted, 300, [None, *names])


def test_from_21_classes_to_2_the_boxes_stay_and_the_scores_start_anew(
    keel, tmp_path, bare_mobilenet
):
    told = start_mobilenet(keel, tmp_path, bare_mobilenet, ["cat"], "--size", 64)
    assert "has 21 classes and the data 2" in told and "starting from 187 tensors" in told
    weights, shapes = run_weights(tmp_path), mobilenet_shapes()
    for own, theirs in [
        ("blocks.4.1.conv_dw.weight", "depthwise_conv2d_12.w_0"),
        ("blocks.4.1.bn2.running_var", "batch_norm_26.w_2"),
    ]:
        assert np.array_equal(weights[own], cases.parameter(theirs, shapes[theirs]))
    [last] = [v for k, v in weights.items() if k.startswith("head.out") and v.shape[1:2] == (128,)]
    last = last.reshape(6, 4 + 2, 128)
    offsets = cases.parameter("conv2d_32.w_0", shapes["conv2d_32.w_0"])
    assert np.array_equal(last[:, :4].ravel(), offsets.ravel())
    assert last[:, 4:].std() == pytest.approx(0.01, rel=0.1)


def test_a_detectors_body_serves_a_classifier_and_no_other_body(keel, tmp_path, bare_mobilenet):
    for name in "ab":
        shutil.copytree(tmp_path / "photos", tmp_path / "classes" / name)
    command = ["plan", "--data", "classes", "--val", "none", "--weights", bare_mobilenet, "--model"]
    told = keel.run(*command, "mobilenet").stderr
    assert "starting from 135 tensors" in told and "the head, classifier, starts anew" in told
    refusal = keel.run(*command, "resnet18", code=2).stderr
    assert "conv2d_0.w_0 is [32,3,3,3], and conv1.weight" in refusal
