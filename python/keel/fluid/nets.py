"""Common runs of layers."""

from collections.abc import Sequence
from typing import Any

from keel._errors import InputError
from keel.fluid import layers
from keel.fluid._refusals import missing_from
from keel.fluid.framework import Variable
from keel.fluid.layers.nn import Padding, Pair
from keel.fluid.param_attr import Attr

__getattr__ = missing_from(__name__)


def simple_img_conv_pool(
    input: Variable,
    num_filters: int,
    filter_size: Pair,
    pool_size: Pair,
    pool_stride: Pair,
    pool_padding: Padding = 0,
    pool_type: str = "max",
    global_pooling: bool = False,
    conv_stride: Pair = 1,
    conv_padding: Padding = 0,
    conv_dilation: Pair = 1,
    conv_groups: int = 1,
    param_attr: Attr = None,
    bias_attr: Attr = None,
    act: str | None = None,
    use_cudnn: bool = True,
    use_mkldnn: bool = False,
) -> Variable:
    window = (filter_size, conv_stride, conv_padding, conv_dilation)
    x = layers.conv2d(
        input, num_filters, *window, conv_groups, param_attr, bias_attr, use_cudnn, act
    )
    return layers.pool2d(x, pool_size, pool_type, pool_stride, pool_padding, global_pooling)


def img_conv_group(
    input: Variable,
    conv_num_filter: Sequence[int],
    pool_size: Pair,
    conv_padding: int | Sequence[Pair] = 1,
    conv_filter_size: int | Sequence[Pair] = 3,
    conv_act: str | None = None,
    param_attr: Attr | Sequence[Attr] = None,
    conv_with_batchnorm: bool | Sequence[bool] = False,
    conv_batchnorm_drop_rate: float | Sequence[float] = 0.0,
    pool_stride: Pair = 1,
    pool_type: str = "max",
    use_cudnn: bool = True,
    use_mkldnn: bool = False,
) -> Variable:
    def for_each(value: Any) -> Sequence[Any]:
        values = value if isinstance(value, list | tuple) else [value] * len(conv_num_filter)
        if len(values) != len(conv_num_filter):
            raise InputError(f"img_conv_group: {value} is not one for each of {conv_num_filter}")
        return values

    x = input
    lists = (conv_filter_size, conv_padding, param_attr, conv_with_batchnorm)
    for filters, size, padding, attr, normed, rate in zip(
        conv_num_filter, *map(for_each, lists), for_each(conv_batchnorm_drop_rate), strict=True
    ):
        act = None if normed else conv_act
        x = layers.conv2d(x, filters, size, padding=padding, param_attr=attr, act=act)
        if normed:
            x = layers.batch_norm(x, conv_act)
            x = layers.dropout(x, rate) if abs(rate) > 1e-5 else x
    return layers.pool2d(x, pool_size, pool_type, pool_stride)
