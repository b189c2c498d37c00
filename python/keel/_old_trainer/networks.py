"""The helpers that make several layers at once."""

from collections.abc import Sequence
from typing import Any

from keel._errors import InputError
from keel._old_trainer.attributes import Activation, ExtraAttr, LinearActivation
from keel._old_trainer.layers import (
    Attr,
    Layer,
    Pooling,
    _named,
    batch_norm_layer,
    img_conv_layer,
    img_pool_layer,
)


def simple_img_conv_pool(
    input: Layer,
    filter_size: int,
    num_filters: int,
    pool_size: int,
    name: str | None = None,
    pool_type: Pooling = None,
    act: Activation | None = None,
    groups: int = 1,
    conv_stride: int = 1,
    conv_padding: int = 0,
    bias_attr: Attr = None,
    num_channel: int | None = None,
    param_attr: Attr = None,
    *,
    pool_stride: int = 1,
    pool_padding: int = 0,
) -> Layer:
    name = _named(name, "conv_pool")
    convolved = img_conv_layer(
        input,
        filter_size,
        num_filters,
        f"{name}_conv",
        num_channel,
        act,
        groups,
        conv_stride,
        conv_padding,
        bias_attr=bias_attr,
        param_attr=param_attr,
    )
    return img_pool_layer(
        convolved, pool_size, f"{name}_pool", None, pool_type, pool_stride, pool_padding
    )


def img_conv_group(
    input: Layer,
    conv_num_filter: Sequence[int],
    pool_size: int,
    num_channels: int | None = None,
    conv_padding: Any = 1,
    conv_filter_size: Any = 3,
    conv_act: Any = None,
    conv_with_batchnorm: Any = False,
    conv_batchnorm_drop_rate: Any = 0,
    pool_stride: int = 1,
    pool_type: Pooling = None,
) -> Layer:
    """Each `conv_` argument is one value for all convolutions, or a list with one for each."""
    count = len(conv_num_filter)
    shared = conv_padding, conv_filter_size, conv_act, conv_with_batchnorm, conv_batchnorm_drop_rate
    lists = [value if isinstance(value, list | tuple) else [value] * count for value in shared]
    if any(len(values) != count for values in lists):
        raise InputError(f"img_conv_group has {count} convolutions, and a list of another length")
    x = input
    for filters, padding, size, act, has_norm, rate in zip(conv_num_filter, *lists, strict=True):
        own_act = LinearActivation() if has_norm else act
        channels = num_channels if x is input else None
        x = img_conv_layer(x, size, filters, num_channels=channels, act=own_act, padding=padding)
        if has_norm:
            x = batch_norm_layer(x, act, layer_attr=ExtraAttr(rate))
    return img_pool_layer(x, pool_size, pool_type=pool_type, stride=pool_stride)
