"""A bottleneck ResNet for Paddle's older trainer, on lists of `PATH LABEL` lines.

keel-paddle train --config=resnet.py --config_args=train=train.txt,test=val.txt,classes=22
"""

from paddle.trainer_config_helpers import *

BLOCKS = {14: [1, 1, 1, 1], 50: [3, 4, 6, 3], 101: [3, 4, 23, 3]}

depth = get_config_arg("depth", int, 50)
width = get_config_arg("width", int, 64)
side = get_config_arg("side", int, 224)
classes = get_config_arg("classes", int, 1000)
batch_size = get_config_arg("batch_size", int, 1)
rate = get_config_arg("rate", float, 0.00001)

define_py_data_sources2(
    get_config_arg("train", str, "train.list"),
    get_config_arg("test", str),
    module="image_list_provider",
    obj="processData",
    args={
        "image_size": side * 8 / 7,
        "crop_size": side,
        "color": True,
        "swap_channel": [2, 1, 0],
        "mean_value": [103.939, 116.779, 123.68],
    },
)

# Gradients are summed over the batch, so both of these follow its size.
settings(
    batch_size=batch_size,
    learning_rate=rate / batch_size,
    learning_method=MomentumOptimizer(0.9),
    regularization=L2Regularization(0.0001 * batch_size),
    learning_rate_schedule="discexp",
    learning_rate_decay_a=0.5,
    learning_rate_decay_b=100000,
)


def unit(name, x, filters, size, stride=1, act=None, channels=None):
    x = img_conv_layer(
        name=name + "_conv",
        input=x,
        num_channels=channels,
        num_filters=filters,
        filter_size=size,
        stride=stride,
        padding=size / 2,
        act=LinearActivation(),
        bias_attr=False,
    )
    # A network that has seen each photo alone is best tested on each photo's own statistics.
    return batch_norm_layer(name=name + "_bn", input=x, act=act, use_global_stats=batch_size > 1)


def block(name, x, filters, stride):
    y = unit(name + "_reduce", x, filters, 1, stride)
    y = unit(name + "_mix", y, filters, 3)
    y = unit(name + "_expand", y, 4 * filters, 1, act=LinearActivation())
    if x.size != y.size or stride > 1:
        x = unit(name + "_shortcut", x, 4 * filters, 1, stride, LinearActivation())
    return addto_layer(name=name, input=[x, y], act=ReluActivation())


x = data_layer(name="photo", size=3 * side * side)
x = img_pool_layer(input=unit("stem", x, width, 7, 2, channels=3), pool_size=3, stride=2)
for stage, count in enumerate(BLOCKS[depth]):
    for index in xrange(count):
        stride = 2 if stage > 0 and index == 0 else 1
        x = block("stage%d_%d" % (stage + 1, index + 1), x, width << stage, stride)
x = img_pool_layer(input=x, pool_size=side / 32, pool_type=AvgPooling())
scores = fc_layer(name="scores", input=x, size=classes, act=SoftmaxActivation())
outputs(classification_cost(input=scores, label=data_layer(name="label", size=classes)))
