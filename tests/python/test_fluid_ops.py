"""Single ops of the C core, as saved models hold them, against NumPy in double precision.

Gradients are checked against central differences of the same NumPy function. The ops that the
layers of keel.fluid emit are also compared with Paddle, in test_fluid_cases.py.
"""

import math
import zlib

import numpy as np
import pytest

import keel
from keel.fluid._native import Program, RunOptions, Scope, Value

IMAGE, ROWS = (3, 4, 5, 6), (3, 6)
erf = np.vectorize(math.erf)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def standardised(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def per_channel(v):
    return v[:, None, None]


def adaptive(x, size, reduce):
    for axis, count in zip((2, 3), size, strict=True):
        side = x.shape[axis]
        windows = [range(i * side // count, -(-(i + 1) * side // count)) for i in range(count)]
        x = np.stack([reduce(x.take(window, axis), axis) for window in windows], axis)
    return x


def resized(x, size, position):
    for axis, count in zip((2, 3), size, strict=True):
        side = x.shape[axis]
        at = [position(i, side, count) for i in range(count)]
        x = np.apply_along_axis(lambda line, at=at: np.interp(at, range(len(line)), line), axis, x)
    return x


def spread(x, w, stride, side):
    """A transposed convolution without padding."""
    y = np.zeros((len(x), w.shape[1], *side))
    for row, column in np.ndindex(x.shape[2:]):
        top, left = row * stride, column * stride
        patch = np.einsum("ni,iohw->nohw", x[:, :, row, column], w)
        y[:, :, top : top + w.shape[2], left : left + w.shape[3]] += patch
    return y


def smooth_l1(x, y):
    miss = np.abs(x - y)
    return np.where(miss < 0.25, 2 * miss**2, miss - 0.125).sum(1, keepdims=True)


def case(type, reference, attrs=None, out="Out", **inputs):
    """An input is a shape, to be filled at random and differentiated, or else an array."""
    return pytest.param(type, inputs or {"X": ROWS}, attrs or {}, out, reference, id=type)


def numbers(*values):
    return np.array(values, "int32")


# fmt: off
CASES = [
    case("gelu", lambda x: x * (1 + erf(x / math.sqrt(2))) / 2),
    case("gelu", lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
         {"approximate": True}),
    case("swish", lambda x: x * sigmoid(2 * x), {"beta": 2.0}),
    case("silu", lambda x: x * sigmoid(x)),
    case("softplus", lambda x: np.logaddexp(0, 90 * x) / 90, {"beta": 90.0, "threshold": 20.0}),
    case("logsigmoid", lambda x: np.log(sigmoid(x))),
    case("softsign", lambda x: x / (1 + np.abs(x))),
    case("brelu", lambda x: x.clip(-0.5, 1), {"t_min": -0.5, "t_max": 1.0}),
    case("prelu", lambda x, a: np.where(x > 0, x, per_channel(a) * x), {"mode": "channel"},
         X=IMAGE, Alpha=(4,)),
    case("reciprocal", lambda x: 1 / x),
    case("rsqrt", lambda x: x**-0.5, X=np.float32([[0.5, 4], [9, 2]])),
    case("sign", np.sign),
    case("round", lambda x: np.float32([[1, -3, 0, 8388609]]),
         X=np.float32([[0.5, -2.5, 0.49999997, 8388609]])),
    case("cos", np.cos, X=np.linspace(-40, 40, 64, dtype="float32").reshape(2, 32)),
    case("sin", np.sin),
    case("pow", lambda x: x**5, {"factor": 5.0}),
    case("pow", lambda x: x**2.5, {"factor": 2.5}, X=np.float32([[0, 1, 3]])),
    case("elementwise_mod", np.mod, X=numbers([7, -7, 6]), Y=numbers([3, 3, -4])),
    case("elementwise_floordiv", np.floor_divide, X=numbers([7, 9, 6]), Y=numbers([3, 3, 7])),
    case("elementwise_sub", np.subtract, X=(6,), Y=IMAGE),
    case("logical_xor", np.logical_xor, X=np.bool_([[0, 0, 1, 1]]), Y=np.bool_([[0, 1, 0, 1]])),
    case("not_equal", np.not_equal, X=np.float32([[1, 2, np.nan]]), Y=np.float32([[1, 3, 1]])),
    case("less_equal", np.less_equal, X=np.float32([[1, 2, np.nan]]), Y=np.float32([[1, 1, 1]])),
    case("where", np.where, Condition=np.bool_([[1, 0, 1, 0, 0, 1]]), X=ROWS, Y=ROWS),
    case("log_softmax", lambda x: x - np.log(np.exp(x).sum(1, keepdims=True)), {"axis": 1},
         X=IMAGE),
    case("smooth_l1_loss", smooth_l1, {"sigma": 2.0}, X=ROWS, Y=ROWS),
    case("matmul_v2", lambda x, y: x @ y.T, {"trans_y": True}, X=(3, 2, 6), Y=(5, 6)),
    case("matmul_v2", lambda x, y: x.swapaxes(2, 3) @ y, {"trans_x": True}, X=IMAGE, Y=(4, 5, 2)),
    case("matmul_v2", np.matmul, X=(3, 2, 6), Y=(6,)),
    case("conv2d_transpose", lambda x, w: spread(x, w, 2, (12, 13)),
         {"strides": [2, 2], "output_padding": [1, 0]}, "Output", Input=IMAGE, Filter=(4, 2, 3, 3)),
    case("pool2d", lambda x: adaptive(x, (3, 4), np.mean),
         {"adaptive": True, "ksize": [3, 4], "pooling_type": "avg"}, X=IMAGE),
    case("pool2d", lambda x: adaptive(x, (2, 7), np.max), {"adaptive": True, "ksize": [2, 7]},
         X=IMAGE),
    case("bilinear_interp_v2",
         lambda x: resized(x, (10, 18), lambda i, m, n: (i + 0.5) * m / n - 0.5),
         {"scale": [2.0, 3.0], "align_corners": False, "align_mode": 0}, X=IMAGE),
    case("bilinear_interp_v2",
         lambda x, _: resized(x, (3, 11), lambda i, m, n: i * (m - 1) / (n - 1)),
         X=IMAGE, OutSize=[3, 11]),
    case("bilinear_interp", lambda x: x.repeat(3, 2)[..., :1], {"out_h": 3, "out_w": 1},
         X=(2, 3, 1, 4)),
    case("nearest_interp_v2", lambda x: resized(x, (7, 4), lambda i, m, n: i * m // n),
         {"out_h": 7, "out_w": 4, "align_corners": False}, X=IMAGE),
    case("nearest_interp",
         lambda x: resized(x, (9, 4), lambda i, m, n: int(i * (m - 1) / (n - 1) + 0.5)),
         {"out_h": 9, "out_w": 4}, X=IMAGE),
    case("group_norm",
         lambda x, s, b: standardised(x.reshape(3, 2, -1), 2).reshape(IMAGE)
         * per_channel(s) + per_channel(b),
         {"groups": 2}, "Y", X=IMAGE, Scale=(4,), Bias=(4,)),
    case("instance_norm", lambda x, s: standardised(x, (2, 3)) * per_channel(s), {}, "Y", X=IMAGE,
         Scale=(4,)),
    case("layer_norm", lambda x, b: standardised(x, (2, 3)) + b.reshape(5, 6),
         {"begin_norm_axis": 2}, "Y", X=IMAGE, Bias=(30,)),
    case("affine_channel", lambda x, s, b: x * per_channel(s) + per_channel(b), X=IMAGE, Scale=(4,),
         Bias=(4,)),
    case("norm", lambda x: x / np.linalg.norm(x, axis=1, keepdims=True), X=IMAGE),
    case("flatten_contiguous_range", lambda x: x.reshape(3, 20, 6),
         {"start_axis": 1, "stop_axis": -2}, X=IMAGE),
    case("reshape2", lambda x, _: x.reshape(3, 2, -1), X=IMAGE, Shape=[0, 2, -1]),
    case("stack", lambda x: x[:, None], {"axis": 1}, "Y", X=IMAGE),
    case("slice", lambda x: x[:, 2, :, 1:],
         {"axes": [1, 3], "starts": [2, 1], "ends": [3, 2**31 - 1],
         "decrease_axis": [1]}, Input=IMAGE),
    case("pad2d", lambda x: np.pad(x, [(0, 0), (0, 0), (1, 0), (2, 3)], constant_values=4),
         {"paddings": [1, 0, 2, 3], "pad_value": 4.0}, X=IMAGE),
    case("pad3d", lambda x: np.pad(x, [(0, 0), (0, 0), (0, 1), (2, 0), (1, 3)]),
         {"paddings": [1, 3, 2, 0, 0, 1], "data_format": "NCDHW"}, X=(2, 2, 1, 3, 2)),
    case("expand", lambda x: np.tile(x, (1, 2, 1, 3)), {"expand_times": [1, 2, 1, 3]}, X=IMAGE),
    case("tile", lambda x: np.tile(x, (2, 1, 2)), {"repeat_times": [2, 1, 2]}),
    case("expand_v2", lambda x: np.broadcast_to(x, (3, 4, 6)), {"shape": [-1, 4, 6]}, X=(3, 1, 6)),
    case("gather", lambda x, i: x[:, i], {"axis": 1}, X=IMAGE, Index=numbers(3, 0, 3, 3, 1)),
    case("lookup_table_v2", lambda w, i: w[i] * (i != 2)[..., None], {"padding_idx": 2},
         W=(5, 70), Ids=numbers([4, 2, 4], [0, 4, 1])),
    case("top_k_v2", lambda x: np.sort(x, 1)[:, :3], {"k": 3, "axis": 1, "largest": False},
         X=IMAGE),
    case("top_k", lambda x: np.int64([[1, 3, 0]]), {"k": 3}, "Indices",
         X=np.float32([[2, 5, 2, 5]])),
    case("arg_min", lambda x: x.argmin(2)[:, :, None], {"axis": 2, "keepdims": True}, X=IMAGE),
    case("fill_any_like", lambda x: np.full_like(x, 3), {"value": 3.0}),
]
# fmt: on


def op(type, inputs, outputs, **attrs):
    def slots(names):
        return {slot: [name] for slot, name in names.items()}

    return {"type": type, "inputs": slots(inputs), "outputs": slots(outputs), "attrs": attrs}


def run(variables, ops, feed, fetch, stored=None):
    scope = Scope()
    for name, array in (stored or {}).items():
        scope.set(name, Value(array))
        variables = [*variables, {"name": name, "shape": array.shape, "persistable": True}]
    for name, array in feed.items():
        shape = [-1, *array.shape[1:]]
        variables = [*variables, {"name": name, "shape": shape, "dtype": array.dtype.name}]
    fed = {name: Value(array) for name, array in feed.items()}
    program = Program({"vars": variables, "ops": ops})
    return [value.array for value in scope.run(program, RunOptions("cpu", 1, 0, 0, 1), fed, fetch)]


def filled(inputs, source):
    def fill(given):
        if not isinstance(given, tuple):
            return np.asarray(given)
        return (source.uniform(0.1, 2, given) * source.choice([-1, 1], given)).astype("float32")

    return {slot: fill(given) for slot, given in inputs.items()}


def exact(arrays):
    return [a.astype("float64") if a.dtype.kind == "f" else a for a in arrays.values()]


def ops_for(type, inputs, attrs, out):
    """A list stands for a constant."""
    constants = [
        op("assign_value", {}, {"Out": slot}, shape=[len(given)], dtype=2, int32_values=given)
        for slot, given in inputs.items()
        if isinstance(given, list)
    ]
    return [*constants, op(type, {slot: slot for slot in inputs}, {out: "y"}, **attrs)]


@pytest.mark.parametrize(("type", "inputs", "attrs", "out", "reference"), CASES)
def test_values_and_gradients(type, inputs, attrs, out, reference):
    source = np.random.RandomState(zlib.crc32(type.encode()))
    arrays, ops = filled(inputs, source), ops_for(type, inputs, attrs, out)
    feed = {slot: a for slot, a in arrays.items() if not isinstance(inputs[slot], list)}
    expected = reference(*exact(arrays))
    (found,) = run([], ops, feed, ["y"])
    assert found.shape == expected.shape
    assert found.dtype.kind == expected.dtype.kind
    np.testing.assert_allclose(found, expected, rtol=2e-6, atol=4e-6)

    trained = {slot: feed.pop(slot) for slot in inputs if isinstance(inputs[slot], tuple)}
    if not trained or found.dtype.kind != "f" or type in ("sign", "fill_any_like"):
        return
    feed["weights"] = source.normal(size=found.shape).astype("float32")
    ops += [
        op("elementwise_mul", {"X": "y", "Y": "weights"}, {"Out": "terms"}),
        op("reduce_sum", {"X": "terms"}, {"Out": "loss"}, reduce_all=True),
        op("fill_constant", {}, {"Out": "rate"}, shape=[1], value=0.0),
        *(op("sgd", {"Param": p, "Loss": "loss", "LearningRate": "rate"}, {}) for p in trained),
    ]
    gradients = run([], ops, feed, [f"{slot}@GRAD" for slot in trained], trained)
    for slot, gradient in zip(trained, gradients, strict=True):
        way = source.normal(size=gradient.shape)
        ahead, behind = (
            reference(*exact({**arrays, slot: arrays[slot] + step * way})) for step in (1e-7, -1e-7)
        )
        slope = ((ahead - behind) * feed["weights"]).sum() / 2e-7
        assert (gradient * way).sum() == pytest.approx(slope, abs=1e-5 * np.abs(gradient).sum())


@pytest.mark.parametrize(("way", "kept"), [("downgrade_in_infer", 1), ("upscale_in_train", 4 / 3)])
def test_dropout_keeps_its_share(way, kept):
    ops = [op("dropout", {"X": "x"}, {"Out": "y"}, dropout_prob=0.25, dropout_implementation=way)]
    (y,) = run([], ops, {"x": np.ones((100, 100), "float32")}, ["y"])
    assert np.unique(y).tolist() == pytest.approx([0, kept])
    assert (y == 0).mean() == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("clip", ["clip_norm", "clip_global_norm"])
def test_a_gradient_whose_squares_overflow_is_clipped(clip):
    ops = [
        op("elementwise_mul", {"X": "x", "Y": "w"}, {"Out": "terms"}),
        op("reduce_sum", {"X": "terms"}, {"Out": "loss"}, reduce_all=True),
        op("fill_constant", {}, {"Out": "rate"}, shape=[1], value=1.0),
        op("sgd", {"Param": "w", "Loss": "loss", "LearningRate": "rate"}, {}, **{clip: 10.0}),
    ]
    (w,) = run([], ops, {"x": np.float32([[3e30, -4e30]])}, ["w"], {"w": np.zeros(2, "float32")})
    assert w.tolist() == pytest.approx([-6, 8])


@pytest.mark.parametrize("largest", [True, False])
def test_top_k_takes_each_index_once(largest):
    extremes = np.float32([-np.inf, np.finfo("float32").min, 0, 1, np.inf])
    x = np.random.RandomState(0).choice(extremes, (200, 6))
    x[0], x[1, 2:4] = -np.inf, np.nan
    x[1, [0, 1, 4, 5]] = 1
    ops = [op("top_k_v2", {"X": "x"}, {"Out": "y", "Indices": "at"}, k=6, largest=largest)]
    y, at = run([], ops, {"x": x}, ["y", "at"])
    expected = np.argsort(np.where(np.isnan(x), -np.inf, -x if largest else x), kind="stable")
    np.testing.assert_array_equal(at, expected)
    np.testing.assert_array_equal(y, np.take_along_axis(x, expected, 1))


def test_cross_entropy_after_a_moved_softmax_cannot_overflow():
    ops = [
        op("softmax", {"X": "x"}, {"Out": "p"}, axis=1),
        op("transpose2", {"X": "p"}, {"Out": "turned"}, axis=[0, 2, 1]),
        op("reshape2", {"X": "turned"}, {"Out": "rows"}, shape=[-1, 2]),
        op("cross_entropy2", {"X": "rows", "Label": "label"}, {"Y": "y"}),
    ]
    feed = {"x": np.float32([[[500, 0], [0, 300]]]), "label": np.int64([[1], [0]])}
    assert run([], ops, feed, ["y"])[0].tolist() == [[500], [300]]


@pytest.mark.parametrize(("type", "inputs", "attrs", "out", "reference"), CASES)
def test_a_damaged_op_is_refused_or_runs(type, inputs, attrs, out, reference):
    """A model's file may hold anything: each input and attribute is spoilt in turn."""
    arrays = filled(inputs, np.random.RandomState(0))
    sound = {slot: a for slot, a in arrays.items() if not isinstance(inputs[slot], list)}
    trials = [({k: v for k, v in inputs.items() if k != slot}, attrs, sound) for slot in inputs]
    for slot, array in sound.items():
        for spoilt in (array.ravel()[:1], array[..., None], array.T.copy()):
            trials.append((inputs, attrs, {**sound, slot: spoilt}))
    for name in attrs:
        for value in (-7, 0, 2**40, "text", [], [-1] * 7, [2**31 - 1, 9]):
            trials.append((inputs, {**attrs, name: value}, sound))
    refusals = 0
    for slots, settings, feed in trials:
        try:
            run([], ops_for(type, slots, settings, out), feed, ["y"])
        except (keel.InputError, keel.OutOfMemoryError) as refusal:
            assert f"({type})" in str(refusal)
            refusals += 1
    assert refusals > 0
