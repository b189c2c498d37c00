"""Exported models answer as `keel predict` does."""

import json
import os
import re
import resource
import shutil
import signal
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import onnx_reference
from export_cases import BUILT_IN, OWN, SAMPLES, as_batch, prepare
from helpers import ROOT, Keel, read_safetensors, real_paddle, write_safetensors

TOLERANCE = 1e-4
THRESHOLD = 0.3
PEER = Path(__file__).with_name("export_peer.py")


class Exported:
    """A model in both formats, a batch for it, and Keel's own answers."""

    def __init__(self, keel, case):
        self.keel, self.folder = keel, keel.folder
        self.inputs, samples = prepare(keel, case)
        keel.run("export", "weights", "--format", "onnx", "--out", "model.onnx")
        keel.run("export", "weights", "--format", "paddle", "--out", "paddle")
        self.notes = {p.key: p.value for p in onnx.load(self.folder / "model.onnx").metadata_props}
        self.data = json.loads(self.notes["keel.data"])
        self.batch = as_batch(samples, self.notes)
        np.save(self.folder / "batch.npy", self.batch)
        self.records = self.predict("weights")

    def predict(self, model):
        options = {
            "classify": ["--top", 99],
            "detect": ["--threshold", THRESHOLD],
            "segment": ["--out", f"masks-of-{model}"],
        }.get(self.data["task"], [])
        return self.keel.predict(model, *self.inputs, *options)

    def run_in(self, python, model):
        python.run(PEER, model, "batch.npy", "out.npz")
        return dict(np.load(self.folder / "out.npz"))

    def answers(self, records):
        """What records say, in the form of a model's outputs."""
        classes = self.data.get("classes")
        match self.data["task"]:
            case "regress":
                return np.array([[record["prediction"]] for record in records])
            case "classify":
                return np.array([[ranking(r)[name] for name in classes] for r in records])
            case "segment":
                return np.array([np.array(Image.open(self.folder / r["mask"])) for r in records])
        return [detections(record, classes) for record in records]

    def check(self, outputs):
        wanted = self.answers(self.records)
        if self.data["task"] == "detect":
            error = max(map(distance_of_boxes, self.found_in(outputs), wanted))
        elif self.data["task"] == "segment":
            error = self.distance_of_masks(outputs["probabilities"], wanted)
        else:
            got = outputs["prediction" if self.data["task"] == "regress" else "probabilities"]
            assert got.shape == wanted.shape
            assert np.ptp(wanted, axis=0).max() > 30 * TOLERANCE, "the inputs must matter"
            error = np.abs(got - wanted).max()
        print(f"\nerror {error:.1e}")
        assert error <= TOLERANCE

    def found_in(self, outputs):
        if "detections" in outputs:
            parts = np.split(outputs["detections"], np.cumsum(outputs["counts"])[:-1])
        else:
            nms = json.loads(self.notes["keel.nms"])
            pairs = zip(outputs["boxes"], outputs["scores"], strict=True)
            parts = [suppress(boxes, scores, nms) for boxes, scores in pairs]
        assert len(parts) == SAMPLES
        return [rows[rows[:, 1] > THRESHOLD] for rows in parts]

    def distance_of_masks(self, probabilities, masks):
        """Keel shows no pixel's probabilities, but its loss is the mean of their logarithms."""
        assert len(np.unique(masks)) > 1
        chosen = np.take_along_axis(probabilities, masks[:, None], 1)[:, 0]
        truth = np.array(
            [np.array(Image.open(self.folder / f"mask{i}.png")) for i in range(SAMPLES)]
        )
        loss = -np.log(np.take_along_axis(probabilities, truth[:, None], 1)).mean(dtype=float)
        keels_loss = self.keel.json("eval", "weights", "--data", "data")["loss"]
        return max((probabilities.max(1) - chosen).max(), abs(loss - keels_loss))


def ranking(record):
    names = [key for key in record if key.startswith("prediction")]
    return {record[key]: record[key.replace("prediction", "probability")] for key in names}


def detections(record, classes):
    """Rows of a class, a score, and a box in shares of the photo."""
    keys = ["score", "xmin", "ymin", "xmax", "ymax"]
    rows = [[classes.index(box["class"]), *map(box.get, keys)] for box in record["boxes"]]
    return np.array(rows) / [1, 1, *[record["width"], record["height"]] * 2]


def suppress(boxes, scores, nms):
    def area(box):
        return np.prod(np.maximum(box[..., 2:] - box[..., :2], 0), -1)

    rows = []
    for label, column in enumerate(scores.T):
        left = np.argsort(-column, kind="stable")[: nms["top_k"]]
        left = left[column[left] > THRESHOLD]
        while left.size:
            best, left = left[0], left[1:]
            rows.append([label, column[best], *boxes[best]])
            low, high = np.maximum(boxes[left], boxes[best]), np.minimum(boxes[left], boxes[best])
            shared = area(np.hstack([low[:, :2], high[:, 2:]]))
            left = left[shared <= nms["overlap"] * (area(boxes[left]) + area(boxes[best]) - shared)]
    return np.array(sorted(rows, key=lambda row: -row[1])[: nms["keep"]])


def distance_of_boxes(got, wanted):
    """From each to its nearest among the others. Records round edges to 0.01 of a pixel."""
    assert len(got) == len(wanted) > 5
    distances = np.abs(got[:, None] - wanted).max(2)
    return max(distances.min(0).max(), distances.min(1).max())


@pytest.fixture(scope="module")
def exported(request, keel_path, tmp_path_factory):
    if request.param in BUILT_IN and not os.environ.get("KEEL_PEER_PYTHON"):
        pytest.skip("`make test-peers` exports the built-in models")
    folder = tmp_path_factory.mktemp("export")
    yield Exported(Keel([str(keel_path)], folder), (OWN | BUILT_IN)[request.param])
    shutil.rmtree(folder)


@pytest.mark.parametrize("exported", OWN | BUILT_IN, indirect=True, scope="module")
class TestAnswers:
    def test_by_the_onnx_specification(self, exported):
        exported.check(onnx_reference.run(exported.folder / "model.onnx", exported.batch))

    def test_in_onnx_runtime(self, exported):
        python = os.environ.get("KEEL_PEER_PYTHON") or pytest.skip("`make test-peers` runs it")
        exported.check(exported.run_in(Keel([python], exported.folder), "model.onnx"))

    def test_in_paddle(self, exported):
        exported.check(exported.run_in(real_paddle(exported.folder), "paddle"))

    def test_read_back_from_paddle(self, exported):
        got, wanted = map(exported.answers, [exported.predict("paddle"), exported.records])
        if exported.data["task"] == "detect":
            # Either side may round an edge the other way.
            assert max(map(distance_of_boxes, got, wanted)) <= 0.0101 / min(
                exported.batch.shape[2:]
            )
        else:
            assert np.abs(got.astype(float) - wanted).max() <= TOLERANCE

    def test_both_have_the_same_metadata(self, exported):
        beside = json.loads((exported.folder / "paddle/keel.json").read_text())
        assert beside == {key: json.loads(text) for key, text in exported.notes.items()}


def test_the_cases_cover_every_model_and_layer(keel):
    def choices(*options):
        said = keel.run("recipe", *options, code=2).stderr
        return set(re.search("choose from (.*)", said)[1].split(", "))

    assert choices("--model", "?") == set(BUILT_IN)
    used = set(re.findall(r"\w+", " ".join(case.model for case in OWN.values())))
    assert choices("--set", "layers=[qqqqqqqq]") - used <= {"relu"}  # the stages have that


def test_the_graph_has_only_whole_layers(keel):
    prepare(keel, OWN["grey"])
    for name in ["a.onnx", "b.onnx"]:
        keel.run("export", "weights", "--format", "onnx", "--out", name)
    assert (keel.folder / "a.onnx").read_bytes() == (keel.folder / "b.onnx").read_bytes()
    graph = onnx.load(keel.folder / "a.onnx").graph
    kinds = "Sub Div Conv Clip MaxPool Reshape Gemm Sigmoid Gemm Softmax"
    assert [node.op_type for node in graph.node] == kinds.split()
    ends = {
        end.name: [d.dim_param or d.dim_value for d in end.type.tensor_type.shape.dim]
        for end in [*graph.input, *graph.output]
    }
    assert ends == {"image": ["batch", 1, 12, 12], "probabilities": ["batch", 4]}


@pytest.mark.parametrize("kind", ["onnx", "paddle"])
class TestFiles:
    @pytest.fixture(autouse=True)
    def weights(self, keel):
        prepare(keel, OWN["table"])

    def refusal(self, keel, kind, source, out, code=2, **options):
        def files():
            return {path: path.read_bytes() for path in keel.folder.rglob("*") if path.is_file()}

        before = files()
        done = keel.run("export", source, "--format", kind, "--out", out, code=code, **options)
        assert files() == before
        return done.stderr

    def test_nothing_is_replaced(self, keel, kind):
        (keel.folder / "dangling").symlink_to("nowhere")
        for taken in ["weights", "dangling"]:
            assert f"{taken} exists already" in self.refusal(keel, kind, "run", taken)
        cause = {"onnx": "is a folder", "paddle": "is not empty"}[kind]
        assert cause in self.refusal(keel, kind, "run", "run")

    def test_bad_weights_are_named(self, keel, kind):
        arrays, notes = read_safetensors(keel.folder / "weights")
        for changed, cause in [
            (arrays | {"fc1.bias": np.full(9, np.nan, np.float32)}, "fc1.bias holds a NaN"),
            (arrays | {"fc1.bias": np.zeros(8, np.float32)}, "fc1.bias is [8]"),
            ({k: v for k, v in arrays.items() if k != "fc2.weight"}, "lacks fc2.weight"),
        ]:
            write_safetensors(keel.folder / "bad", changed, notes)
            assert cause in self.refusal(keel, kind, "bad", "out")
        write_safetensors(keel.folder / "bad", arrays)
        assert "does not say which model" in self.refusal(keel, kind, "bad", "out")

    def test_a_full_disk_leaves_nothing(self, keel, kind):
        def limit_files():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1200, 1200))  # Paddle's parameters fit

        said = self.refusal(keel, kind, "run", "out", code=1, preexec_fn=limit_files)
        assert "cannot write out" in said


def test_usage(keel):
    for line, cause in [
        ("run --out x", "--format is missing"),
        ("run --format onnx", "--out is missing"),
        ("run --format onx --out x", "did you mean 'onnx'?"),
    ]:
        assert cause in keel.run("export", *line.split(), code=2).stderr


def test_the_manuals_example(keel):
    python = os.environ.get("KEEL_PEER_PYTHON") or pytest.skip("`make test-peers` runs it")
    inputs, _ = prepare(keel, OWN["stages"])
    keel.run("export", "weights", "--format", "onnx", "--out", "model.onnx")
    shutil.copy(keel.folder / inputs[0], keel.folder / "photo.png")
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.S)[1]
    name, probability = Keel([python], keel.folder).run("-c", example).stdout.split()
    wanted = keel.json("predict", "weights", "photo.png")
    assert name == wanted["prediction"]
    assert float(probability) == pytest.approx(wanted["probability"], abs=TOLERANCE)
