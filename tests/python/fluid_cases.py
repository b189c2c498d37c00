"""Small cases that run alike under Paddle 1.8.5, on Python 3.7, and under keel-paddle.

    python fluid_cases.py RESULTS.json [PATTERN [save|load]]

Each case is a line of Python, which is also its name. test_fluid_cases.py compares the results.
`save` writes the layers as inference models instead, and `load` runs those.
"""

import json
import os
import re
import sys
import traceback
import zlib
from pathlib import Path

import numpy as np
import paddle.fluid as fluid

from fluid_scenarios import SCENARIOS, scenario_case
from fluid_tools import (
    BATCH,
    PLACE,
    changes_since,
    digest,
    numbers,
    persistables,
    rounded,
    run,
    small_batch,
    small_inputs,
    small_net,
    start,
)

# The inputs that a layer may name: a sample's shape, and the number of classes if it is a label.
INPUTS = {
    "x": ([4, 5, 6], None),
    "x2": ([4, 5, 6], None),
    "v": ([6], None),
    "v2": ([6], None),
    "seq": ([3, 6], None),
    "channels": ([4], None),
    "label": ([1], 6),
    "pixels": ([1, 5, 6], 4),
}

LAYERS = """
fc(v, 3)
fc(x, 3, act='relu', name='head')
fc(seq, 2, num_flatten_dims=2, bias_attr=False)
fc([v, x], 3, act='softmax')
fc(fc(v, 6, param_attr='tied'), 6, 1, 'tied', 'shift', 'tanh')
fc(v, 3, param_attr=ParamAttr(learning_rate=0.25), bias_attr=ParamAttr(trainable=False))
conv2d(x, 3, 3)
conv2d(x, 3, (3, 2), (2, 1), (1, 0), bias_attr=False, act='relu')
conv2d(x, 2, 2, padding=[0, 1, 2, 1], dilation=2)
conv2d(x, 2, 2, 2, 'SAME')
conv2d(x, 2, 3, 2, 'valid')
conv2d(x, 2, 3, padding=[[0, 0], [0, 0], [1, 0], [0, 2]])
conv2d(x, 6, 3, groups=2)
conv2d(x, 4, 3, padding=1, groups=4)
conv2d(conv2d(x, 8, 3, 2, 1, groups=4, use_cudnn=False), 2, 1, use_cudnn=False)
conv2d(x, 3, 2, data_format='NHWC')
conv2d_transpose(x, 3, None, 3, 1, 2)
conv2d_transpose(x, 2, output_size=[10, 12], stride=2)
conv2d_transpose(x, 2, output_size=[10, 12], filter_size=3, padding=1, stride=2)
conv2d_transpose(x, 2, filter_size=2, groups=2, dilation=2, act='relu')
pool2d(x, 2)
pool2d(x, 3, 'max', 2, 1)
pool2d(x, 2, 'max', 2, ceil_mode=True)
pool2d(x, 3, 'avg', 2, 1)
pool2d(x, 3, 'avg', 2, 1, exclusive=False)
pool2d(x, 2, 'avg', 2, ceil_mode=True)
pool2d(x, 2, 'avg', 2, ceil_mode=True, exclusive=False)
pool2d(x, 2, 'max', 2, 'SAME')
pool2d(x, 2, 'avg', pool_padding=1, global_pooling=True)
pool2d(x, global_pooling=True)
pool2d(x, 2, 'avg', 2, data_format='NHWC')
adaptive_pool2d(x, 1, 'avg')
adaptive_pool2d(x, [2, 4], 'avg')
adaptive_pool2d(x, [1, 3], 'max')
batch_norm(x)
batch_norm(x, 'relu', False, 0.5, 0.001)
batch_norm(v, name='norm', moving_mean_name='mean', moving_variance_name='variance')
batch_norm(x, use_global_stats=True)
batch_norm(x, data_layout='NHWC')
group_norm(x, 2, param_attr='scale')
group_norm(x, 2, 0.1, 'scale', 'shift', 'relu')
softmax(v)
softmax(x)
softmax(x, axis=1)
cross_entropy(softmax(v), label)
cross_entropy(sigmoid(v), label, ignore_index=1)
cross_entropy(softmax(v), label_smooth(one_hot(label, 6), epsilon=0.2), soft_label=True)
softmax_with_cross_entropy(v, label, return_softmax=True)
softmax_with_cross_entropy(v, one_hot(label, 6), soft_label=True)
softmax_with_cross_entropy(x, pixels, axis=1)
sigmoid_cross_entropy_with_logits(v, one_hot(label, 6))
square_error_cost(v, v2)
mse_loss(v, v2)
mean(x)
reduce_sum(x)
reduce_sum(x, 1)
reduce_mean(x, [2, 3], True)
reduce_mean(v, 0)
reduce_max(x, -1)
reduce_min(v, 1, keep_dim=True)
elementwise_add(x, x2, act='relu')
elementwise_sub(x, create_parameter([4], 'float32'), axis=1)
elementwise_mul(x, channels, axis=0)
elementwise_div(x, exp(create_parameter([5, 6], 'float32')))
elementwise_max(v, v2)
elementwise_min(v, v2)
elementwise_pow(exp(v), v2)
1 - v * 2 + v2 / 3 - (-v) * v2
2 / exp(v) + 2 ** v + v2 ** 2
np.float32(2) * v + np.float64(1)
v * mean(v2)
(v < v2).astype('float32') * v
cast(greater_equal(v, v2), 'float32') + cast(less_than(v, v2), 'float32') * v
x[:, 1:3, -1]
reshape(x, [0, -1, 6])
reshape(x, [-1, 20], act='relu')
reshape(transpose(x, [0, 2, 3, 1]), [-1, 4])
flatten(x)
flatten(x, 2)
transpose(x, [0, 3, 1, 2])
concat([v, v2])
concat([x, x2], 1)
concat([x, x2], -1)
split(x, 2, 1)
split(v, [1, 5])
slice(x, [2, 3], [1, -4], [4, 100])
squeeze(unsqueeze(v, [1, 3]), [1])
gather(v, assign(np.array([3, 0, 3], 'int32')), overwrite=False)
gather(create_parameter([6, 2], 'float32'), label, overwrite=False)
pad(x, [0, 0, 1, 0, 0, 2, 1, 1], 0.5)
embedding(label, [6, 3])
embedding(label, [6, 3], padding_idx=-5)
fluid.embedding(label, [6, 3], param_attr='table')
assign(v)
sums([v, v2, v])
matmul(seq, seq, transpose_y=True, alpha=0.5)
matmul(v, create_parameter([6, 2], 'float32', name='matrix'))
mul(x, create_parameter([30, 2], 'float32'), 2)
scale(v, 2, 1, False)
clip(v, -0.5, 0.25)
elu(v, 0.5)
leaky_relu(v)
relu6(v * 8)
relu6(v, 0.5)
swish(v)
hard_swish(v * 4)
hard_sigmoid(v * 4)
pow(exp(v), 1.5)
cos(v) + sin(v2)
sqrt(abs(v)) + log(square(v2) + 1)
resize_bilinear(x, [7, 9])
resize_bilinear(x, scale=2, align_corners=False)
resize_bilinear(x, [3, 9], align_corners=False, align_mode=0)
resize_bilinear(pool2d(x, 3), shape(x)[2:])
resize_nearest(x, [7, 9])
resize_nearest(x, scale=2, align_corners=False)
nets.simple_img_conv_pool(x, 3, 2, 2, 2, act='relu')
nets.img_conv_group(x, [2, 3], 2, conv_act='relu', conv_with_batchnorm=[True, False])
"""

WITHOUT_GRADIENT = """
softmax_with_cross_entropy(v, label, ignore_index=1)
dropout(v, 0.25, is_test=True)
dropout(v, 0.25, True, dropout_implementation='upscale_in_train')
accuracy(v, label)
accuracy(v, label, 3)
mean_iou(cast(argmax(x, 1), 'int32'), cast(reshape(pixels, [-1, 5, 6]), 'int32'), 5)
argmax(v)
argmax(x, 1)
topk(v, 2)
one_hot(label, 7)
fluid.one_hot(label, 7)
cast(v * 3, 'int32')
fill_constant([2, 3], 'int64', 7)
fill_constant_batch_size_like(v, [-1, 2], 'float32', 1.5)
shape(x)
floor(v * 3) + ceil(v2 * 3)
"""

OPTIMIZERS = """
SGD(0.1)
SGDOptimizer(0.1, regularization=L2Decay(0.5))
SGD(0.1, None, L1Decay(0.1))
SGD(0.1, grad_clip=GradientClipByValue(0.02, -0.01), regularization=L2Decay(0.5))
SGD(0.1, grad_clip=GradientClipByNorm(0.05))
SGD(0.1, grad_clip=GradientClipByGlobalNorm(0.05))
SGD(0.1, grad_clip=GradientClipByGlobalNorm(0.05, need_clip=lambda p: p.name != 'fc_1.w_0'))
set_gradient_clip(GradientClipByValue(0.01)) or SGD(0.1)
Momentum(0.1, 0.8)
Momentum(0.1, 0.8, None, True, name='fast')
Adagrad(0.1, 0.01)
Adam()
Adam(0.1, 0.8, 0.9, 0.01)
Adamax(0.1, 0.8, 0.9, 0.01)
RMSProp(0.01)
RMSProp(0.01, 0.9, 0.01, 0.5, True, regularization=L2DecayRegularizer(0.1))
Momentum(piecewise_decay([1, 2], [0.3, 0.2, 0.1]), 0.9)
"""

SCHEDULES = """
piecewise_decay([2, 5], [1.0, 0.5, 0.1])
exponential_decay(0.1, 3, 0.5)
exponential_decay(0.1, 3, 0.5, True)
natural_exp_decay(0.1, 3, 0.5, True)
inverse_time_decay(0.1, 3, 0.5)
noam_decay(64, 3)
cosine_decay(0.1, 2, 5)
polynomial_decay(0.1, 5, 0.01, 2.0)
polynomial_decay(0.1, 3, cycle=True)
linear_lr_warmup(0.1, 3, 0.01, 0.1)
linear_lr_warmup(piecewise_decay([5], [0.1, 0.01]), 3, 0.0, 0.1)
own_schedule()
"""

INITIALISERS = """
fc(v, 3000)
conv2d(x, 1000, 3, groups=2)
conv2d_transpose(x, 500, filter_size=3)
embedding(label, [100, 200])
batch_norm(x)
create_parameter([100, 200], 'float32', default_initializer=Constant(0.5))
fc(v, 3000, param_attr=Uniform())
fc(v, 3000, param_attr=Uniform(1, 2))
fc(v, 3000, param_attr=Normal(1, 2))
fc(v, 3000, param_attr=TruncatedNormal(1, 2))
fc(v, 3000, param_attr=Xavier(False))
fc(v, 3000, param_attr=XavierInitializer(fan_in=10, fan_out=20))
conv2d(x, 500, 3, param_attr=MSRA())
conv2d(x, 500, 3, param_attr=MSRAInitializer(uniform=False))
fc(v, 2, param_attr=NumpyArrayInitializer(np.arange(12, dtype='float32').reshape(6, 2)))
"""


def batch_of(name):
    shape, classes = INPUTS[name]
    return numbers(name, [BATCH, *shape], classes)


class Names(dict):
    """What a case's line can use. An input is declared when it is first named, with a parameter
    added to it, so that training shows its gradient."""

    def __init__(self):
        super().__init__(nets=fluid.nets, ParamAttr=fluid.ParamAttr)
        self.feed = {}

    def __missing__(self, name):
        if name in INPUTS:
            shape, classes = INPUTS[name]
            self.feed[name] = batch_of(name)
            variable = fluid.layers.data(name, shape, dtype=self.feed[name].dtype.name)
            if not classes:
                offset = fluid.layers.create_parameter(shape, "float32", name=f"{name}_offset")
                variable = variable + offset
            self[name] = variable
            return variable
        for module in ("initializer", "layers", "optimizer", "regularizer", "clip"):
            if hasattr(getattr(fluid, module), name):
                return getattr(getattr(fluid, module), name)
        raise KeyError(name)


def build(line):
    names = Names()
    outputs = eval(line, globals(), names)
    return names, list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]


def layer_case(line):
    """Names, declared shapes, values in training and in testing, and what a step changes."""
    names, outputs = build(line)
    test_program = fluid.default_main_program().clone(for_test=True)
    if line not in WITHOUT_GRADIENT.splitlines():
        loss = fluid.layers.mean(fluid.layers.sigmoid(outputs[0] * 0.5 + 1))
        fluid.optimizer.SGD(100.0).minimize(loss)
    before = start()
    result = {"names": [out.name for out in outputs]}
    if not re.search(r"shape\(x\)\[|\[0, -1", line):  # Keel knows those sizes sooner
        result["shapes"] = [str([max(size, -1) for size in out.shape]) for out in outputs]
    result["testing"] = [digest(value) for value in run(test_program, names.feed, outputs)]
    result["training"] = [digest(value) for value in run(None, names.feed, outputs)]
    return {**result, "changes": changes_since(before)}


def model_folder(line):
    return f"models/{zlib.crc32(line.encode())}"


def save_layer(line):
    names, outputs = build(line)
    start()
    fluid.io.save_inference_model(
        model_folder(line), list(names.feed), outputs, fluid.Executor(PLACE)
    )


def load_layer(line):
    program, fed, outputs = fluid.io.load_inference_model(model_folder(line), fluid.Executor(PLACE))
    return [digest(value) for value in run(program, {n: batch_of(n) for n in fed}, outputs)]


def optimizer_case(line):
    _, loss = small_net(*small_inputs())
    eval(line, globals(), Names()).minimize(loss)
    before = start()
    losses = [run(None, small_batch(step), [loss])[0] for step in range(4)]
    return {"losses": digest(losses), "changes": changes_since(before)}


def own_schedule():
    step = fluid.layers.learning_rate_scheduler._decay_step_counter()
    rate = fluid.layers.tensor.create_global_var([1], 0.0, "float32", True, name="rate")
    epoch = fluid.layers.ops.floor(step / 2)
    with fluid.layers.control_flow.Switch() as switch:
        with switch.case(epoch < 1):
            fluid.layers.assign(0.1 * (step + 1), rate)
        with switch.case(epoch < 3):
            fluid.layers.fill_constant([1], "float32", 0.5, out=rate)
        with switch.default():
            fluid.layers.assign(0.9**epoch + fluid.layers.sin(step), rate)
    return rate


def schedule_case(line):
    """The rate at each step, with runs of a clone for testing in between."""
    _, loss = small_net(*small_inputs())
    rate = eval(line, globals(), Names())
    fluid.optimizer.SGD(rate).minimize(loss)
    test_program = fluid.default_main_program().clone(for_test=True)
    before, rates = start(), []
    for step in range(8):
        rates += run(None, small_batch(), [rate])
        if step == 3:
            run(test_program, small_batch(), [loss])
    return {"rates": digest(rates), "changes": changes_since(before)}


def initialiser_case(line):
    """The generators differ, so only the distributions can agree."""
    fluid.default_startup_program().random_seed = 1
    eval(line, globals(), Names())
    run(fluid.default_startup_program())
    shares = [5, 15, 30, 50, 70, 85, 95]
    return {
        name: {"quantiles": rounded(np.percentile(values, shares))}
        for name, values in persistables().items()
        if not name.endswith("_offset")
    }


CASES = {
    f"{kind.__name__[: -len('_case')]}: {line}": (kind, line)
    for kind, lines in [
        (layer_case, LAYERS),
        (layer_case, WITHOUT_GRADIENT),
        (optimizer_case, OPTIMIZERS),
        (schedule_case, SCHEDULES),
        (initialiser_case, INITIALISERS),
        (scenario_case, SCENARIOS),
    ]
    for line in lines.strip().splitlines()
}


def result_of(kind, line):
    os.environ["CPU_NUM"] = "1"
    programs = fluid.program_guard(fluid.Program(), fluid.Program())
    with programs, fluid.unique_name.guard(), fluid.scope_guard(fluid.Scope()):
        try:
            return kind(line)
        except Exception:
            return {"failure": traceback.format_exc()}


def main(path, pattern="", action=None):
    lines = [
        f"{json.dumps(name)}: {json.dumps(result_of(kind, line), sort_keys=True)}"
        for name, (own_kind, line) in CASES.items()
        for kind in [{"save": save_layer, "load": load_layer}.get(action, own_kind)]
        if re.search(pattern, name)
    ]
    Path(path).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
