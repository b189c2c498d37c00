"""Fluid's detection layers give what Paddle 1.8.5 does, and name what is wrong with their input.

To record Paddle's results, run scripts/detection_cases.py data/paddle_detection.npz under it.
"""

import sys

import numpy as np
import pytest

from fluid_examples import DATA, SCRIPTS
from helpers import Keel, real_paddle
from keel import InputError, fluid
from keel.fluid import layers

RECORDED = np.load(DATA / "paddle_detection.npz")
CASES = list(dict.fromkeys(key.partition(".")[0] for key in RECORDED))


def run_cases(runner):
    runner.run(SCRIPTS / "detection_cases.py", "results.npz")
    return np.load(runner.folder / "results.npz")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_cases(
        Keel([sys.executable, "-m", "keel._launcher"], tmp_path_factory.mktemp("keel"))
    )


def check_case(got, wanted, case):
    keys = [key for key in wanted if key.startswith(f"{case}.")]
    assert keys == [key for key in got if key.startswith(f"{case}.")]
    tolerance = 0 if case.startswith(("priors", "nms")) else 1e-5
    for key in keys:
        assert (got[key].shape, got[key].dtype) == (wanted[key].shape, wanted[key].dtype)
        np.testing.assert_allclose(got[key], wanted[key], tolerance, tolerance, err_msg=key)


@pytest.mark.parametrize("case", CASES)
def test_against_recorded_results(results, case):
    check_case(results, RECORDED, case)


def test_against_paddle(results, tmp_path):
    live = run_cases(real_paddle(tmp_path))
    assert list(live) == list(RECORDED)
    for case in CASES:
        check_case(results, live, case)


# ---- Where Paddle gives a NaN, a crash or a stack of C++ ----

CORNER = [0, 0, 0.5, 0.5]


def ragged(rows, lengths, dtype="float32"):
    tensor = fluid.LoDTensor()
    tensor.set(np.array(rows, dtype), fluid.CPUPlace())
    tensor.set_recursive_sequence_lengths([lengths])
    return tensor


class Detector:
    """Of three classes, with a prior in each quarter of the picture."""

    def __init__(self):
        self.picture = layers.data("picture", [1, 2, 2])
        self.priors = [
            layers.flatten(x, 3) for x in layers.prior_box(self.picture, self.picture, 1)
        ]
        self.answers = layers.data("offsets", [4, 4]), layers.data("logits", [4, 3])
        self.boxes = layers.data("boxes", [4], lod_level=1)
        self.labels = layers.data("labels", [1], dtype="int32", lod_level=1)

    def loss(self, **options):
        return layers.ssd_loss(*self.answers, self.boxes, self.labels, *self.priors, **options)

    def metric(self, threshold=0.01, **options):
        found = layers.detection_output(*self.answers, *self.priors, score_threshold=threshold)
        options = {"class_num": 3} | options
        return fluid.metrics.DetectionMAP(found, self.labels, self.boxes, **options).get_map_var()[
            1
        ]

    def run(self, fetch, **changes):
        feed = {
            "picture": np.zeros((2, 1, 2, 2), "float32"),
            "offsets": np.zeros((2, 4, 4), "float32"),
            "logits": np.zeros((2, 4, 3), "float32"),
            "boxes": ragged([CORNER], [1, 0]),
            "labels": ragged([[1]], [1, 0], "int32"),
        }
        exe = fluid.Executor(fluid.CPUPlace())
        exe.run(fluid.default_startup_program())
        return exe.run(feed=feed | changes, fetch_list=[fetch])[0].ravel().tolist()


@pytest.fixture
def detector():
    with fluid.program_guard(fluid.Program(), fluid.Program()), fluid.scope_guard(fluid.Scope()):
        yield Detector()


def test_a_picture_with_no_object_has_no_loss(detector):
    loss = detector.loss()
    assert detector.run(loss) == pytest.approx([4 * np.log(3), 0])
    nothing = {
        "boxes": ragged(np.zeros((0, 4)), [0, 0]),
        "labels": ragged(np.zeros((0, 1)), [0, 0], "int32"),
    }
    assert detector.run(loss, **nothing) == [0, 0]


def test_a_batch_with_no_detection_scores_nothing(detector):
    assert detector.run(detector.metric()) == [1]
    assert detector.run(detector.metric(threshold=0.9)) == [0]


@pytest.mark.parametrize("layer", [Detector.loss, Detector.metric])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels": ragged([[3]], [1, 0], "int32")}, "label 3, and the classes are 0 to 2"),
        ({"labels": ragged([[-1]], [1, 0], "int32")}, "label -1"),
        ({"labels": ragged([[1]], [0, 1], "int32")}, "not as many labels as boxes"),
        ({"labels": ragged([[1]], [1], "int32")}, r"\b1\b.*\b2\b|\b2\b.*\b1\b"),
        ({"boxes": np.array([CORNER] * 2, "float32")}, "boxes must have a lod_level of 1"),
        ({"boxes": ragged([[0, 0, np.nan, 1]], [1, 0])}, "box 0 of the batch is not finite"),
    ],
)
def test_bad_truths(detector, layer, changes, message):
    fetch = layer(detector)
    with pytest.raises(InputError, match=message):
        detector.run(fetch, **changes)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda d: layers.prior_box(d.picture, d.picture, []), "min_sizes is empty"),
        (lambda d: layers.prior_box(d.picture, d.picture, [1] * 9), "the most is 8"),
        (lambda d: layers.prior_box(d.picture, d.picture, [1, 2], [3]), "1 max_sizes for 2"),
        (lambda d: layers.prior_box(d.picture, d.picture, 2, 1), "above its min size 2"),
        (lambda d: layers.prior_box(d.picture, d.picture, 1, None, 0), "aspect_ratios has 0"),
        (lambda d: layers.prior_box(d.picture, d.picture, 1, variance=[1]), "must have 4"),
        (lambda d: layers.prior_box(d.answers[0], d.picture, 1), r"must be \[N,C,H,W\]"),
        (lambda d: layers.multi_box_head([d.picture], d.picture, 2, 3, [2]), "needs min_sizes"),
        (lambda d: layers.box_coder(*d.priors, d.boxes, "encode"), "code_type is encode"),
        (lambda d: layers.box_coder(d.boxes, None, d.boxes), "PriorBox must have no LoD"),
        (lambda d: layers.multiclass_nms(*d.answers, 0.1, 9, 9), r"\[N,M,4\] and \[N,C,M\]"),
        (lambda d: layers.detection_output(*d.answers, *d.priors, return_index=True), "index"),
        (lambda d: d.loss(background_label=3), "background_label is 3"),
        (lambda d: d.loss(match_type="any"), "match_type is any"),
        (lambda d: d.loss(mining_type="hard_example"), "mining_type='hard_example'"),
        (lambda d: d.metric(class_num=None), "class_num"),
        (lambda d: d.metric(ap_version="coco"), "ap_version is coco"),
    ],
)
def test_bad_layers(detector, build, message):
    with pytest.raises(InputError, match=message):
        build(detector)
