"""What the cases of fluid_cases.py share: fixed numbers, a small net, and digests of results."""

import zlib

import numpy as np
import paddle.fluid as fluid

BATCH = 4
PLACE = fluid.CPUPlace()


def numbers(name, shape, classes=None):
    source = np.random.RandomState(zlib.crc32(name.encode()))
    if classes:
        return source.randint(classes, size=shape).astype("int64")
    return source.uniform(-1, 1, shape).astype("float32")


def digest(array):
    """An array's type and shape, then its values or, for a large one, some mixtures of them."""
    array = np.array(array)
    values = array.astype("float64").ravel()
    if values.size > 8:
        values = numbers("mixtures", (4, values.size)) @ values
    return {"type": f"{array.dtype}{list(array.shape)}", "values": rounded(values)}


def rounded(values):
    return [float(f"{value:.6g}") for value in values]


def run(program=None, feed=None, fetch=(), **options):
    return fluid.Executor(PLACE).run(program, feed=feed, fetch_list=list(fetch), **options)


def tensor(name):
    return fluid.global_scope().find_var(name).get_tensor()


def persistables():
    names = (v.name for v in fluid.default_main_program().list_vars() if fluid.io.is_persistable(v))
    return {name: np.array(tensor(name)) for name in sorted(names)}


def start():
    """Runs the startup program, then gives each parameter values that follow from its name."""
    run(fluid.default_startup_program())
    for parameter in fluid.default_main_program().all_parameters():
        values = numbers(parameter.name, parameter.shape)
        tensor(parameter.name).set(values if parameter.trainable else values + 2, PLACE)
    return persistables()


def changes_since(before):
    return {name: digest(after - before[name]) for name, after in persistables().items()}


def small_net(v, label):
    own = fluid.ParamAttr(learning_rate=0.5, regularizer=fluid.regularizer.L2Decay(0.01))
    hidden = fluid.layers.fc(v, 3, param_attr=own, act="tanh")
    scores = fluid.layers.fc(hidden, 6, act="softmax")
    return scores, fluid.layers.mean(fluid.layers.cross_entropy(scores, label))


def small_inputs():
    return [fluid.layers.data("v", [6]), fluid.layers.data("label", [1], dtype="int64")]


def small_batch(key="", size=BATCH):
    return {"v": numbers(f"v{key}", [size, 6]), "label": numbers(f"label{key}", [size, 1], 6)}
