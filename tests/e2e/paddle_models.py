"""Has real Paddle save the small models in data/paddle, and record what they answer.

    python paddle_models.py FOLDER            under Paddle 1.8 or 2.6, each for its own models
    python paddle_models.py FOLDER mobilenet  under 1.8: the full MobileNet-SSD, of 23 MB

It must run on Python 3.7.
"""

import json
import sys
import traceback
from pathlib import Path

import numpy as np
import paddle

import paddle_cases as cases

OUT = Path(sys.argv[1])


def fed(form):
    """The test's inputs, prepared as Keel guesses that they should be."""
    if form == "table":
        return cases.table()
    if form == "digits":
        return cases.digits()[:, None] / 127.5 - 1
    pixels = cases.photos(300 if form == "large" else cases.SIDE).transpose(0, 3, 1, 2)
    return pixels / 255 if form == "thumbnail" else pixels / 127.5 - 1


def record(name, values):
    rounded = np.vectorize(lambda value: float(f"{value:.7g}"))
    text = json.dumps([rounded(each).tolist() for each in values], separators=(",", ":"))
    (OUT / f"{name}.json").write_text(text + "\n")


# ---- Paddle 1.8 ----


def regressor(x):
    return layers.fc(layers.fc(x, 5, act="elu"), 1)


def digits(x):
    x = layers.conv2d(x, 3, 3, padding=1)  # with a bias, as Fluid's default is
    x = layers.pool2d(layers.batch_norm(x, act="relu"), 2, pool_stride=2)
    return layers.fc(x, 4, act="softmax")


def segmenter(x):
    x = layers.conv2d(x, 3, 3, stride=2, padding=1, param_attr="stem/weights")
    return layers.argmax(layers.resize_bilinear(x, [cases.SIDE] * 2), axis=1)


def detect(image, maps, classes, **priors):
    found = layers.multi_box_head(maps, image, image.shape[2], classes, **priors)
    return layers.detection_output(*found, nms_threshold=0.45, keep_top_k=cases.MOST_BOXES)


def conv_bn(x, filters, size, stride=1, groups=1):
    x = layers.conv2d(
        x, filters, size, stride, size // 2, groups=groups, bias_attr=False, use_cudnn=groups == 1
    )
    return layers.batch_norm(x, act="relu")


def detector(image):
    x = conv_bn(image, 4, 3, stride=4)
    maps = [x, layers.pool2d(x, 2, pool_stride=2)]
    return detect(
        image, maps, 3, min_sizes=[4.0, 8.0], max_sizes=[[], 12.0], aspect_ratios=[2.0] * 2
    )


def mobilenet(image):
    x, last_of_side = conv_bn(image, 32, 3, 2), {}
    for filters, stride in cases.SEPARABLE:
        x = conv_bn(conv_bn(x, x.shape[1], 3, stride, groups=x.shape[1]), filters, 1)
        last_of_side[x.shape[2]] = x
    maps = [last_of_side[19], last_of_side[10]]
    for filters in cases.EXTRAS:
        maps.append(conv_bn(conv_bn(maps[-1], filters, 1), 2 * filters, 3, 2))
    sizes = [60.0, 105.0, 150.0, 195.0, 240.0, 285.0, 300.0]
    return detect(
        image,
        maps,
        21,
        min_sizes=sizes[:-1],
        max_sizes=[[], *sizes[2:]],
        aspect_ratios=[[2.0]] + [[2.0, 3.0]] * 5,
    )


def save_fluid(network, form, **names):
    inputs = fed(form).astype("float32")
    main, startup = fluid.Program(), fluid.Program()
    with fluid.program_guard(main, startup), fluid.unique_name.guard():
        result = network(fluid.data("x", [None, *inputs.shape[1:]]))
    main = main.clone(for_test=True)
    executor = fluid.Executor(fluid.CPUPlace())
    with fluid.scope_guard(fluid.Scope()):
        for var in main.all_parameters():
            value = cases.parameter(var.name, var.shape)
            fluid.global_scope().var(var.name).get_tensor().set(value, fluid.CPUPlace())
        [value] = executor.run(main, {"x": inputs}, [result], return_numpy=False)
        folder = OUT / network.__name__
        fluid.io.save_inference_model(str(folder), ["x"], [result], executor, main, **names)
    rows = np.array(value)
    record(folder.name, np.split(rows, value.lod()[0][1:-1]) if value.lod() else rows)


# ---- Paddle 2.6 ----


def save_layer():
    nn = paddle.nn
    network = nn.Sequential(
        nn.Conv2D(3, 4, 3, padding=1),
        nn.BatchNorm2D(4),
        nn.ReLU(),
        nn.AdaptiveAvgPool2D(1),
        nn.Flatten(),
        nn.Linear(4, 3),
    )
    for each in network.parameters():
        each.set_value(cases.parameter(each.name, each.shape))
    network.eval()
    record("classifier", network(paddle.to_tensor(fed("thumbnail"), "float32")).numpy())
    shape = paddle.static.InputSpec([None, 3, None, None], name="x")
    paddle.jit.save(network, str(OUT / "classifier/net"), [shape])
    (OUT / "classifier/net.pdiparams.info").unlink()


# Each op would keep its call stack, which is large and has this machine's paths.
traceback.format_stack = traceback.extract_stack = list
OUT.mkdir(exist_ok=True)
if paddle.__version__.startswith("2."):
    save_layer()
else:
    from paddle import fluid
    from paddle.fluid import layers

    if sys.argv[2:]:
        save_fluid(mobilenet, "large")
    else:
        save_fluid(regressor, "table")
        save_fluid(digits, "digits", params_filename="__params__")
        save_fluid(segmenter, "marked")
        save_fluid(detector, "marked", model_filename="ssd-model", params_filename="ssd-params")
