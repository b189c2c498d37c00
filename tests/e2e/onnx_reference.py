"""The ONNX operators that Keel writes, in NumPy and double precision, from their specification."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def windows(x, kernel_shape, strides, pads, dilations=(1, 1), padding=0.0):
    """[N, C, rows, columns, window's rows, window's columns]"""
    x = np.pad(x, [(0, 0), (0, 0), pads[0::2], pads[1::2]], constant_values=padding)
    reach = [(size - 1) * gap + 1 for size, gap in zip(kernel_shape, dilations, strict=True)]
    views = np.lib.stride_tricks.sliding_window_view(x, reach, (2, 3))
    return views[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]


def by_channel(vector, like):
    return np.reshape(vector, [-1] + [1] * (like.ndim - 2))


def conv(x, weight, bias=0, *, group, **window):
    pairs = zip(np.split(windows(x, **window), group, 1), np.split(weight, group), strict=True)
    y = np.concatenate([np.einsum("ncyxij,fcij->nfyx", *pair, optimize=True) for pair in pairs], 1)
    return y + by_channel(bias, y)


def conv_transpose(x, weight, bias=0, *, kernel_shape, strides, pads, dilations, group):
    assert (strides, pads, dilations, group) == (kernel_shape, [0] * 4, [1, 1], 1)
    y = np.einsum("ncyx,cfij->nfyixj", x, weight)
    return y.reshape(*y.shape[:2], y.shape[2] * y.shape[3], -1) + by_channel(bias, x)


def batch_norm(x, *vectors, epsilon):
    scale, shift, mean, variance = (by_channel(vector, x) for vector in vectors)
    return (x - mean) / np.sqrt(variance + epsilon) * scale + shift


def resize(x, _roi, scales, *, mode, coordinate_transformation_mode, nearest_mode=None):
    for axis, scale in enumerate(scales):
        size = x.shape[axis]
        places = np.arange(int(size * scale), dtype=np.float32)
        shift = {b"asymmetric": 0, b"half_pixel": 0.5}[coordinate_transformation_mode]
        places = np.clip((places + shift) / np.float32(scale) - shift, 0, size - 1)
        below = places.astype(int)
        shares = {(b"linear", None): places - below, (b"nearest", b"floor"): 0}[mode, nearest_mode]
        x = np.moveaxis(x, axis, -1)
        x = x[..., below] * (1 - shares) + x[..., np.minimum(below + 1, size - 1)] * shares
        x = np.moveaxis(x, -1, axis)
    return x


def softmax(x, *, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


OPERATORS = {
    "Add": np.add,
    "AveragePool": lambda x, **window: np.nanmean(windows(x, **window, padding=np.nan), (4, 5)),
    "BatchNormalization": batch_norm,
    "Clip": np.clip,
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "Div": np.divide,
    "Elu": lambda x, alpha: np.where(x < 0, alpha * np.expm1(x), x),
    "Exp": np.exp,
    "Gemm": lambda x, weight, bias=0, transB=0: x @ (weight.T if transB else weight) + bias,
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdims=True),
    "LeakyRelu": lambda x, alpha: np.where(x < 0, alpha * x, x),
    "MaxPool": lambda x, **window: windows(x, **window, padding=-np.inf).max((4, 5)),
    "Mul": np.multiply,
    "Relu": lambda x: np.maximum(x, 0),
    "Reshape": lambda x, shape: x.reshape([size or x.shape[i] for i, size in enumerate(shape)]),
    "Resize": resize,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Slice": lambda x, starts, ends, axes: x.take(range(*starts, *ends), *axes),
    "Softmax": softmax,
    "Sub": np.subtract,
    "Tanh": np.tanh,
    "Transpose": lambda x, perm: x.transpose(perm),
}


def run(path, batch):
    """Checks the model, and returns its outputs by name."""
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    values = {k: v.astype(float) if v.dtype == np.float32 else v for k, v in values.items()}
    values |= {"": None, model.graph.input[0].name: batch.astype(float)}
    for node in model.graph.node:
        attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        inputs = [values[name] for name in node.input]
        values[node.output[0]] = OPERATORS[node.op_type](*inputs, **attributes)
    return {output.name: values[output.name] for output in model.graph.output}
