"""Layers with parameters, windows or statistics."""

import math
from collections.abc import Sequence
from typing import Any

from keel._errors import InputError
from keel.fluid._layer import Layer, pair
from keel.fluid._refusals import any_layer, one_of, only
from keel.fluid._types import DType
from keel.fluid.framework import Variable
from keel.fluid.initializer import Constant, Normal
from keel.fluid.param_attr import Attr, ParamAttr

__getattr__ = any_layer

Pair = int | Sequence[int]
Padding = Pair | str | Sequence[Sequence[int]]


def fc(
    input: Variable | Sequence[Variable],
    size: int,
    num_flatten_dims: int = 1,
    param_attr: Attr | list[Attr] = None,
    bias_attr: Attr = None,
    act: str | None = None,
    name: str | None = None,
    *,
    is_test: bool = False,
    use_cudnn: bool = False,
    use_mkldnn: bool = False,
) -> Variable:
    layer = Layer("fc", name)
    inputs = [input] if isinstance(input, Variable) else input
    attrs = param_attr if isinstance(param_attr, list) else [param_attr] * len(inputs)
    if len(attrs) != len(inputs):
        raise InputError(f"{layer.name} has {len(inputs)} inputs and {len(attrs)} param_attr")
    products = []
    for x, attr in zip(inputs, attrs, strict=True):
        axis = len(x.shape) - 1 if num_flatten_dims == -1 else num_flatten_dims
        if -1 in x.shape[axis:]:
            raise InputError(f"{layer.name}: the width of {x} must be known")
        weight = layer.parameter(attr, [math.prod(x.shape[axis:]), size], dtype=x.dtype)
        products.append(layer.op("mul", {"X": x, "Y": weight}, x_num_col_dims=axis))
    total = products[0] if len(products) == 1 else layer.op("sum", {"X": products})
    return layer.activate(layer.add_bias(total, bias_attr, len(total.shape) - 1), act)


def _lookup(
    op: str, ids: Variable, size: Sequence[int], padding: int | None, attr: Attr, dtype: DType
) -> Variable:
    layer = Layer("embedding")
    table = layer.parameter(attr, size, dtype=dtype)
    row = -1 if padding is None else padding + size[0] * (padding < 0)
    return layer.op(op, {"Ids": ids, "W": table}, padding_idx={"long": row})


def embedding(
    input: Variable,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: Attr = None,
    dtype: DType = "float32",
) -> Variable:
    """Ids [N, 1] give [N, D]."""
    only("embedding", is_distributed=(is_distributed, False))
    return _lookup("lookup_table", input, size, padding_idx, param_attr, dtype)


def _channels(x: Variable, layer: str, layout: str) -> int:
    one_of(layer, "data_format", layout, "NCHW", "NHWC")
    if len(x.shape) < 2:
        raise InputError(f"{layer}: {x} has no channels")
    return x.shape[1 if layout == "NCHW" else -1]


def _padding(padding: Any, layout: str) -> dict[str, Any]:
    if isinstance(padding, str):
        one_of("a window", "padding", padding.upper(), "SAME", "VALID")
        return {"paddings": [0, 0], "padding_algorithm": padding.upper()}
    if isinstance(padding, list | tuple) and len(padding) == 4:
        if isinstance(padding[0], list | tuple):  # a pair for each axis
            rows = 2 if layout == "NCHW" else 1
            if any(map(any, [*padding[:rows], *padding[rows + 2 :]])):
                raise InputError(f"padding {padding} pads the batch or the channels")
            padding = [*padding[rows], *padding[rows + 1]]
        return {"paddings": padding}
    return {"paddings": pair(padding, "padding")}


def _convolve(
    layer: Layer, x: Variable, weight: Variable, bias: Attr, act: str | None, **attrs: Any
) -> Variable:
    (y,) = layer.ops(layer.kind, {"Input": x, "Filter": weight}, ["Output"], **attrs)
    return layer.activate(layer.add_bias(y, bias, 1 if attrs["data_format"] == "NCHW" else 3), act)


def _share(channels: int, groups: int, layer: Layer) -> int:
    if groups < 1 or channels % groups:
        raise InputError(f"{layer.name}: {channels} channels do not divide into {groups} groups")
    return channels // groups


def conv2d(
    input: Variable,
    num_filters: int,
    filter_size: Pair,
    stride: Pair = 1,
    padding: Padding = 0,
    dilation: Pair = 1,
    groups: int | None = None,
    param_attr: Attr = None,
    bias_attr: Attr = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCHW",
    *,
    use_mkldnn: bool = False,
) -> Variable:
    channels = _channels(input, "conv2d", data_format)
    # Both kinds compute the same, but each counts its own names.
    depthwise = groups == channels and num_filters % channels == 0 and not use_cudnn
    layer = Layer("depthwise_conv2d" if depthwise else "conv2d", name)
    window, groups = pair(filter_size, "filter_size"), 1 if groups is None else groups
    spread = Normal(0.0, math.sqrt(2 / max(math.prod(window) * channels, 1)))
    shape = [num_filters, _share(channels, groups, layer), *window]
    return _convolve(
        layer,
        input,
        layer.parameter(param_attr, shape, spread, dtype=input.dtype),
        bias_attr,
        act,
        strides=pair(stride, "stride"),
        dilations=pair(dilation, "dilation"),
        groups=groups,
        data_format=data_format,
        **_padding(padding, data_format),
    )


def conv2d_transpose(
    input: Variable,
    num_filters: int,
    output_size: Pair | None = None,
    filter_size: Pair | None = None,
    padding: Padding = 0,
    stride: Pair = 1,
    dilation: Pair = 1,
    groups: int | None = None,
    param_attr: Attr = None,
    bias_attr: Attr = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Variable:
    channels = _channels(input, "conv2d_transpose", data_format)
    depthwise = groups == channels == num_filters and not use_cudnn
    layer = Layer("depthwise_conv2d_transpose" if depthwise else "conv2d_transpose", name)
    strides, dilations = pair(stride, "stride"), pair(dilation, "dilation")
    sizes = [] if output_size is None else pair(output_size, "output_size")
    pads, groups = _padding(padding, data_format), 1 if groups is None else groups
    if filter_size is None:
        if not sizes:
            raise InputError(f"{layer.name} needs filter_size or output_size")
        sides = input.shape[2:] if data_format == "NCHW" else input.shape[1:3]
        p = pads["paddings"]
        margins = [2 * p[0], 2 * p[1]] if len(p) == 2 else [p[0] + p[1], p[2] + p[3]]
        filter_size = [
            (sizes[i] - (sides[i] - 1) * strides[i] + margins[i] - 1) // dilations[i] + 1
            for i in (0, 1)
        ]
    shape = [channels, _share(num_filters, groups, layer), *pair(filter_size, "filter_size")]
    return _convolve(
        layer,
        input,
        layer.parameter(param_attr, shape, dtype=input.dtype),
        bias_attr,
        act,
        output_size=sizes,
        strides=strides,
        dilations=dilations,
        groups=groups,
        data_format=data_format,
        **pads,
    )


def pool2d(
    input: Variable,
    pool_size: Pair = -1,
    pool_type: str = "max",
    pool_stride: Pair = 1,
    pool_padding: Padding = 0,
    global_pooling: bool = False,
    use_cudnn: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
    exclusive: bool = True,
    data_format: str = "NCHW",
    *,
    use_mkldnn: bool = False,
) -> Variable:
    one_of("pool2d", "pool_type", pool_type, "max", "avg")
    one_of("pool2d", "data_format", data_format, "NCHW", "NHWC")
    return Layer("pool2d", name).op(
        "pool2d",
        {"X": input},
        pooling_type=pool_type,
        ksize=pair(pool_size, "pool_size"),
        strides=pair(pool_stride, "pool_stride"),
        global_pooling=bool(global_pooling),
        ceil_mode=bool(ceil_mode),
        exclusive=bool(exclusive),
        data_format=data_format,
        **_padding(pool_padding, data_format),
    )


def adaptive_pool2d(
    input: Variable,
    pool_size: Pair,
    pool_type: str = "max",
    require_index: bool = False,
    name: str | None = None,
) -> Variable:
    one_of("adaptive_pool2d", "pool_type", pool_type, "max", "avg")
    only("adaptive_pool2d", require_index=(require_index, False))
    op, outputs = ("pool2d", ["Out"])
    if pool_type == "max":
        op, outputs = "max_pool2d_with_index", ["Out", "Mask"]
    attrs = {"pooling_type": pool_type, "ksize": pair(pool_size, "pool_size"), "adaptive": True}
    return Layer(op, name).ops(op, {"X": input}, outputs, **attrs)[0]


def batch_norm(
    input: Variable,
    act: str | None = None,
    is_test: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    param_attr: Attr = None,
    bias_attr: Attr = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
    *,
    fuse_with_relu: bool = False,
    use_mkldnn: bool = False,
) -> Variable:
    only("batch_norm", fuse_with_relu=(fuse_with_relu, False))
    layer = Layer("batch_norm", name)
    shape = [_channels(input, "batch_norm", data_layout)]
    scale = layer.parameter(param_attr, shape, Constant(1.0))
    shift = layer.parameter(bias_attr, shape, is_bias=True)
    mean = layer.parameter(ParamAttr(moving_mean_name, Constant(0.0), trainable=False), shape)
    variance = layer.parameter(
        ParamAttr(moving_variance_name, Constant(1.0), trainable=False), shape
    )
    mean.stop_gradient = variance.stop_gradient = True
    outputs = {slot: layer.temporary() for slot in ("SavedMean", "SavedVariance", "Y")}
    layer.block.append_op(
        "batch_norm",
        {"X": input, "Scale": scale, "Bias": shift, "Mean": mean, "Variance": variance},
        {**outputs, "MeanOut": mean, "VarianceOut": variance},
        {
            "momentum": float(momentum),
            "epsilon": float(epsilon),
            "is_test": bool(is_test),
            "data_layout": data_layout,
            "use_global_stats": bool(use_global_stats),
        },
    )
    return layer.activate(outputs["Y"], act)


def group_norm(
    input: Variable,
    groups: int,
    epsilon: float = 1e-5,
    param_attr: Attr = None,
    bias_attr: Attr = None,
    act: str | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
) -> Variable:
    """As in Fluid, it has a scale or a shift only if given an attribute for it."""
    layer = Layer("group_norm", name)
    shape = [_channels(input, "group_norm", data_layout)]
    scale = layer.parameter(param_attr, shape, Constant(1.0)) if param_attr else None
    shift = layer.parameter(bias_attr, shape, is_bias=True) if bias_attr else None
    outputs = {slot: layer.block.create_var() for slot in ("Mean", "Variance", "Y")}
    attrs = {"groups": groups, "epsilon": float(epsilon), "data_layout": data_layout}
    layer.block.append_op("group_norm", {"X": input, "Scale": scale, "Bias": shift}, outputs, attrs)
    return layer.activate(outputs["Y"], act)


def dropout(
    x: Variable,
    dropout_prob: float,
    is_test: bool = False,
    seed: int | None = None,
    name: str | None = None,
    dropout_implementation: str = "downgrade_in_infer",
) -> Variable:
    kinds = ("downgrade_in_infer", "upscale_in_train")
    one_of("dropout", "dropout_implementation", dropout_implementation, *kinds)
    return Layer("dropout", name).ops(
        "dropout",
        {"X": x},
        ["Out", "Mask"],
        dropout_prob=float(dropout_prob),
        is_test=bool(is_test),
        seed=seed or 0,
        dropout_implementation=dropout_implementation,
    )[0]


def softmax(
    input: Variable,
    use_cudnn: bool = False,
    name: str | None = None,
    axis: int = -1,
    *,
    use_mkldnn: bool = False,
) -> Variable:
    return Layer("softmax", name).op("softmax", {"X": input}, axis=axis)


def image_resize(
    input: Variable,
    out_shape: Sequence[int] | Variable | None = None,
    scale: float | None = None,
    name: str | None = None,
    resample: str = "BILINEAR",
    actual_shape: Variable | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
) -> Variable:
    one_of("image_resize", "resample", resample, "BILINEAR", "NEAREST")
    one_of("image_resize", "align_mode", align_mode, 0, 1)
    one_of("image_resize", "data_format", data_format, "NCHW", "NHWC")
    op = f"{resample.lower()}_interp"
    size: dict[str, float] = {}
    if isinstance(out_shape, Variable):
        actual_shape = actual_shape or out_shape
    elif out_shape is not None:
        size["out_h"], size["out_w"] = (int(side) for side in out_shape)
    elif scale is not None:
        size["scale"] = float(scale)
    else:
        raise InputError(f"{op} needs out_shape or scale")
    return Layer(op, name).op(
        op,
        {"X": input, "OutSize": actual_shape},
        interp_method=resample.lower(),
        align_corners=bool(align_corners),
        align_mode=align_mode,
        data_layout=data_format,
        **size,
    )


def resize_bilinear(
    input: Variable,
    out_shape: Sequence[int] | Variable | None = None,
    scale: float | None = None,
    name: str | None = None,
    actual_shape: Variable | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
) -> Variable:
    alignment = (align_corners, align_mode)
    return image_resize(
        input, out_shape, scale, name, "BILINEAR", actual_shape, *alignment, data_format
    )


def resize_nearest(
    input: Variable,
    out_shape: Sequence[int] | Variable | None = None,
    scale: float | None = None,
    name: str | None = None,
    actual_shape: Variable | None = None,
    align_corners: bool = True,
    data_format: str = "NCHW",
) -> Variable:
    return image_resize(
        input, out_shape, scale, name, "NEAREST", actual_shape, align_corners, 1, data_format
    )
