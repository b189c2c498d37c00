"""The cases of fluid_cases.py that are short programs: names, places, readers and saved files."""

import os
import random
import tempfile
import zlib
from pathlib import Path

import numpy as np
import paddle
import paddle.fluid as fluid

from fluid_tools import (
    BATCH,
    PLACE,
    changes_since,
    digest,
    numbers,
    rounded,
    run,
    small_batch,
    small_inputs,
    small_net,
    start,
)

SCENARIOS = """
guarded_names()
guarded_names('train')
on_places(1)
on_places(2)
on_places(2, as_list=True)
on_places(2, compiled=True)
from_reader('py_reader', 1)
from_reader('py_reader', 2)
from_reader('by_data', 1)
from_reader('loader', 2)
from_loader(1)
from_loader(2)
ragged_feed()
frozen()
saved_files()
metrics()
readers()
"""


def guarded_names(prefix=None):
    programs = [fluid.Program(), fluid.Program()]
    for program in programs:
        with fluid.program_guard(program), fluid.unique_name.guard(prefix):
            _, loss = small_net(*small_inputs())
            fluid.optimizer.Adam().minimize(loss)
    return [sorted(v.name for v in p.list_vars() if v.persistable) for p in programs]


def on_places(count, as_list=False, compiled=False):
    os.environ["CPU_NUM"] = str(count)
    v, label = small_inputs()
    scores, loss = small_net(v, label)
    accuracy = fluid.layers.accuracy(scores, label, 3)
    rate = fluid.layers.exponential_decay(0.5, 1, 0.5)
    fluid.optimizer.SGD(rate).minimize(loss)
    before = start()
    names = [variable.name for variable in (loss, accuracy, rate, scores)] + ["fc_0.b_0"]
    feed = [small_batch(place) for place in range(count)] if as_list else small_batch()
    if compiled:
        program = fluid.CompiledProgram(fluid.default_main_program()).with_data_parallel(loss.name)
        fetched = run(program, feed, names)
    else:
        fetched = fluid.ParallelExecutor(False, loss.name).run(names, feed)
    return {
        "shapes": [str(value.shape) for value in fetched],
        "means": rounded(np.mean(value) for value in fetched[:3]),
        "scores": digest(fetched[3]),
        "changes": changes_since(before),
    }


def samples():
    batch = small_batch(size=22)
    return zip(batch["v"].tolist(), batch["label"].ravel().tolist())  # noqa: B905


def trainer(inputs, places):
    _, loss = small_net(*inputs)
    fluid.optimizer.SGD(0.5).minimize(loss)
    start()
    program = fluid.CompiledProgram(fluid.default_main_program())
    return program.with_data_parallel(loss.name, places=fluid.cpu_places(places)), loss


def from_reader(kind, places):
    if kind == "py_reader":
        # With a double buffer, Paddle's places race for the batches.
        shapes, dtypes = [[-1, 6], [-1, 1]], ["float32", "int64"]
        reader = fluid.layers.py_reader(2, shapes, dtypes, use_double_buffer=False)
        reader.decorate_paddle_reader(paddle.batch(samples, BATCH, drop_last=True))
        inputs = fluid.layers.read_file(reader)
    elif kind == "by_data":
        reader = fluid.layers.create_py_reader_by_data(2, small_inputs())
        reader.decorate_paddle_reader(paddle.batch(samples, BATCH))
        inputs = fluid.layers.read_file(reader)
    else:
        inputs = small_inputs()
        reader = fluid.io.PyReader(inputs, 2, iterable=False)
        reader.decorate_sample_generator(samples, BATCH)
    (program, loss), epochs = trainer(inputs, places), []
    for _ in range(2):
        losses = []
        reader.start()
        try:
            while True:
                losses.append(np.mean(run(program, None, [loss.name])))
        except fluid.core.EOFException:
            reader.reset()
        epochs.append(digest(losses))
    return epochs


def from_loader(places):
    inputs = small_inputs()
    loader = fluid.io.DataLoader.from_generator(inputs, capacity=2)
    loader.set_sample_generator(samples, BATCH, places=fluid.cpu_places(places))
    program, loss = trainer(inputs, places)
    return digest([np.mean(run(program, feed, [loss.name])) for feed in loader()])


def ragged_feed():
    boxes = fluid.layers.data("boxes", [2], lod_level=1)
    ids = fluid.layers.data("ids", [1], dtype="int32", lod_level=1)
    image = fluid.layers.data("image", [1, 2, 2])
    feeder = fluid.DataFeeder(["boxes", ids, image], PLACE)
    feed = feeder.feed([([[1, 2], [3, 4]], [5, 6], range(4)), ([[7, 8]], [9], range(4, 8))])
    made = fluid.create_lod_tensor([[1, 2], [3]], [[2, 1]], PLACE)
    tensors = [*feed.values(), made, *run(None, feed, [boxes * 2], return_numpy=False)]
    return [[digest(t), str(t.lod()), str(t.recursive_sequence_lengths())] for t in tensors]


def frozen():
    """Neither stop_gradient nor parameter_list leaves state for what it excludes."""
    v, label = small_inputs()
    base = fluid.layers.fc(v, 6, name="base")
    base.stop_gradient = True
    _, loss = small_net(base, label)
    fluid.layers.fc(v, 2, name="unused")
    _, pairs = fluid.optimizer.Momentum(0.5, 0.9).minimize(loss, no_grad_set={"fc_1.b_0"})
    before = start()
    gradients = sorted(gradient.name for _, gradient in pairs)
    [gradient] = run(None, small_batch(), ["fc_1.w_0@GRAD"])
    return {"names": gradients, "gradient": digest(gradient), "changes": changes_since(before)}


def saved_files():
    """The files' names, and the checksums of those that hold tensors."""
    scores, loss = small_net(*small_inputs())
    fluid.optimizer.Adam(fluid.layers.piecewise_decay([1], [0.5, 0.25])).minimize(loss)
    start()
    exe, files = fluid.Executor(PLACE), {}
    with tempfile.TemporaryDirectory() as folder:
        fluid.io.save_params(exe, f"{folder}/params")
        fluid.io.save_persistables(exe, f"{folder}/all", filename="combined")
        targets = fluid.io.save_inference_model(f"{folder}/model", "v", scores, exe)
        fluid.io.save_inference_model(f"{folder}/two", ["v"], [scores], exe, None, "m", "p")
        for file in Path(folder).glob("*/*"):
            checksum = "" if file.name in ("m", "__model__") else zlib.crc32(file.read_bytes())
            files[str(file.relative_to(folder))] = str(checksum)
        with fluid.scope_guard(fluid.Scope()):
            program, fed, fetches = fluid.io.load_inference_model(f"{folder}/two", exe, "m", "p")
            [loaded] = run(program, {fed[0]: small_batch()["v"]}, fetches)
    return {"files": files, "targets": targets, "scores": digest(loaded)}


def metrics():
    said, true = (numbers("said", [30, 1]) + 1) / 2, numbers("true", [30, 1], 2)
    both = fluid.metrics.CompositeMetric()
    both.add_metric(fluid.metrics.Precision())
    both.add_metric(fluid.metrics.Recall())
    both.update(said, true)
    accuracy, average = fluid.metrics.Accuracy(), fluid.average.WeightedAverage()
    accuracy.update(1.0, 100)
    accuracy.reset()
    for value, weight in [(0.5, 10), (0.75, 30)]:
        accuracy.update(value=value, weight=weight)
        average.add(value, weight)
    return rounded([*both.eval(), accuracy.eval(), average.eval()])


def readers():
    def count():
        return iter(range(7))

    reader = paddle.reader
    made = [
        paddle.batch(count, 3),
        paddle.batch(count, 3, drop_last=True),
        reader.shuffle(count, 4),
        reader.firstn(reader.chain(count, count), 9),
        reader.compose(count, reader.compose(count, reader.cache(count))),
        reader.buffered(reader.map_readers(max, count, count), 2),
        reader.xmap_readers(str, count, 2, 3, order=True),
    ]
    random.seed(1)
    return [str(list(one())) for one in made]


def scenario_case(line):
    return eval(line)
