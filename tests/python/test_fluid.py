"""What keel.fluid does that Paddle cannot judge: errors, groups, budgets, devices and files."""

import os
import pickle
import signal
import threading
from pathlib import Path

import numpy as np
import pytest

import keel
from helpers import real_paddle
from keel import fluid
from keel._settings import settings
from keel.fluid import _native, _places, layers

CPU = fluid.CPUPlace()


@pytest.fixture(autouse=True)
def fresh_start(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CPU_NUM", raising=False)
    monkeypatch.setattr(_places, "_gpus", tuple)
    _places.notice.cache_clear()
    programs = fluid.program_guard(fluid.Program(), fluid.Program())
    with programs, fluid.unique_name.guard(), fluid.scope_guard(fluid.Scope()):
        yield


def network(optimizer=None, **fc_options):
    x, label = layers.data("x", [5]), layers.data("label", [1], dtype="int64")
    hidden = layers.dropout(layers.batch_norm(layers.fc(x, 8, **fc_options), "relu"), 0.25)
    scores = layers.fc(hidden, 3, act="softmax")
    loss = layers.mean(layers.cross_entropy(scores, label))
    (optimizer or fluid.optimizer.Adam(0.01)).minimize(loss)
    return scores, loss


def batch(size, seed=0):
    random = np.random.RandomState(seed)
    x = random.normal(size=(size, 5)).astype("float32")
    return {"x": x, "label": random.randint(3, size=(size, 1))}


def started():
    exe = fluid.Executor(CPU)
    exe.run(fluid.default_startup_program())
    return exe


def state():
    names = [v.name for v in fluid.io.get_program_persistable_vars(None)]
    return {n: np.array(fluid.global_scope().find_var(n).get_tensor()).tobytes() for n in names}


def trained(run):
    with fluid.scope_guard(fluid.Scope()):
        started()
        run()
        return state()


def test_places_change_no_weight(monkeypatch):
    _, loss = network()

    def on(places):
        monkeypatch.setenv("CPU_NUM", str(places))
        exe = fluid.ParallelExecutor(False, loss.name)
        for seed, size in enumerate([300, 131, 7]):
            assert exe.run([loss], batch(size, seed))[0].shape == (places,)

    assert trained(lambda: on(1)) == trained(lambda: on(3)) == trained(lambda: on(4))


def test_a_plain_executor_takes_one_group_unless_told(monkeypatch):
    _, loss = network()

    def plain():
        fluid.Executor(CPU).run(feed=batch(256))

    whole = trained(plain)
    parallel = trained(lambda: fluid.ParallelExecutor(False, loss.name).run([], batch(256)))
    assert whole != parallel
    for group, expected in [(256, whole), (128, parallel)]:
        monkeypatch.setattr(settings, "group", group)
        assert trained(plain) == expected


def test_list_feeds_are_one_batch_and_say_so_once(monkeypatch, capsys):
    monkeypatch.setenv("CPU_NUM", "2")
    _, loss = network()
    whole = batch(10)
    parts = [{name: array[rows] for name, array in whole.items()} for rows in np.s_[:4, 4:]]

    def twice(feed):
        return trained(
            lambda: [fluid.ParallelExecutor(False, loss.name).run([], feed) for _ in range(2)]
        )

    expected = twice(whole)
    assert capsys.readouterr().err == ""
    assert twice(parts) == expected
    assert capsys.readouterr().err.count("2 times the script's") == 1


def test_seeds_decide_the_first_weights():
    network()

    def first_weights(seed):
        fluid.default_startup_program().random_seed = seed
        return trained(lambda: None)

    assert first_weights(1) == first_weights(1) != first_weights(2)


def test_older_orders_of_an_optimizers_arguments():
    decay = fluid.regularizer.L2Decay(0.5)

    def after_two_steps(optimizer):
        with fluid.program_guard(fluid.Program(), fluid.Program()), fluid.unique_name.guard():
            network(optimizer, use_mkldnn=True)
            return trained(lambda: [fluid.Executor(CPU).run(feed=batch(8)) for _ in range(2)])

    momentum = fluid.optimizer.Momentum
    expected = after_two_steps(momentum(0.1, 0.9, use_nesterov=True, regularization=decay))
    assert after_two_steps(momentum(0.1, 0.9, True, decay)) == expected
    assert after_two_steps(momentum(0.1, 0.9, None, True, decay)) == expected
    assert after_two_steps(momentum(0.1, 0.9, False, decay)) != expected


def test_a_shape_error_names_the_line():
    x, y = layers.data("x", [5]), layers.data("y", [4])
    with pytest.raises(keel.InputError) as caught:
        layers.elementwise_add(x, y)
    assert f"{__file__}:{caught.traceback[0].lineno + 1}" in str(caught.value)


def test_a_bad_label_names_the_layer_and_changes_nothing():
    network()
    exe, before = started(), state()
    with pytest.raises(keel.InputError, match="label"):
        exe.run(feed=batch(4) | {"label": np.full((4, 1), 3)})
    with pytest.raises(keel.NonFiniteError):
        exe.run(feed=batch(4) | {"x": np.full((4, 5), np.inf, "float32")})
    assert state() == before


REFUSALS = [
    ("layers.dynamic_lstm", "paddle.fluid.layers.dynamic_lstm"),
    ("fluid.dygraph", "paddle.fluid.dygraph"),
    ("fluid.optimizer.Ftrl", "paddle.fluid.optimizer.Ftrl"),
    ("layers.fc(x, 2, act='nonesuch')", "nonesuch"),
    ("layers.fc(x, 2, colour=1)", "colour"),
    ("layers.fc(x, 2, param_attr=False)", "param_attr=False"),
    ("layers.fc(layers.fc(x, 2, 1, 'w'), 3, 1, 'w')", r"w: float32\[5, 2\] exists"),
    ("layers.data('y', [1], dtype='float16')", "float16"),
    ("layers.data('y', [1], lod_level=2)", "lod_level=2"),
    ("layers.embedding(x, [2, 2], is_distributed=True)", "is_distributed=True"),
    ("layers.image_resize(x, [2, 2], resample='BICUBIC')", "BICUBIC"),
    ("layers.reshape(x, [x, 5])", "a Variable as shape"),
    ("layers.relu(np.ones(2))", "must be a Variable"),
    ("x[::2]", "indexing"),
    ("list(x)", "iterate"),
    ("fluid.optimizer.Adam(lazy_mode=True)", "lazy_mode"),
    ("fluid.optimizer.SGD(0.1).minimize(layers.fc(x, 2))", "take its mean"),
    ("fluid.optimizer.SGD(0.1).minimize(layers.mean(x))", "no trainable parameter"),
    ("setattr(fluid.BuildStrategy(), 'sync_batch_norm', True)", "sync_batch_norm"),
    ("setattr(fluid.ExecutionStrategy(), 'nonesuch', 1)", "nonesuch"),
    ("fluid.ParallelExecutor(False, num_trainers=2)", "num_trainers=2"),
    ("fluid.require_version('2.0.0')", "2.0.0"),
    ("fluid.set_flags({'FLAGS_initial_gpu_memory_in_mb': 1, 'FLAGS_other': 1})", "FLAGS_other"),
    ("fluid.CUDAPlace(0)", "no GPU.*--device"),
    ("fluid.ParallelExecutor(True)", "no GPU.*--device"),
    ("run({}, [x * 2])", r"\bx\b"),
    ("run({'x': np.ones((2, 5))}, ['nonesuch'])", "nonesuch"),
    ("run({'x': np.ones((2, 4))}, [layers.fc(x, 2)])", "test_fluid.py|<string>"),
    ("run({'x': np.ones((2, 4))}, [layers.fc(x, 2)])", r"x: float32\[-1, 5\] has the shape \[2, 4"),
    ("run([{'x': np.ones((2, 5))}] * 2, [x])", "one for each place"),
    ("run({'y': np.ones((2, 5))}, [fluid.data('y', [None, 5])])", "float64"),
    ("run({'y': np.ones((2, 4), 'float32')}, [fluid.data('y', [None, 5])])", r"\[2, 4\]"),
    ("run(None, layers.read_file(layers.py_reader(1, [[-1, 1]], ['int64'])))", r"start\(\)"),
    ("fluid.DataFeeder([x], CPU).feed([(1, 2)])", "2 fields"),
    ("fluid.DataFeeder([x], CPU).feed([([1, 2],), ([1],)])", "do not fit x"),
    ("fluid.io.save_inference_model('m', [], [x * 2], None)", "need x"),
]


@pytest.mark.parametrize(("line", "words"), REFUSALS)
def test_refusals_name_their_cause(line, words):
    def run(feed, fetch_list):
        return started().run(feed=feed, fetch_list=fetch_list)

    with pytest.raises((keel.Error, AttributeError, TypeError), match=words):
        eval(line, globals(), {"x": layers.data("x", [5]), "run": run})


def test_device_stands_in_for_the_cards(monkeypatch):
    _, loss = network()
    expected = trained(lambda: fluid.ParallelExecutor(False, loss.name).run([], batch(200)))
    monkeypatch.setattr(settings, "device", "cpu,ref")
    assert fluid.is_compiled_with_cuda()
    assert fluid.cuda_places() == [fluid.CUDAPlace(0), fluid.CUDAPlace(1)]
    assert trained(lambda: fluid.ParallelExecutor(True, loss.name).run([], batch(200))) == expected


def test_an_idle_gpu_names_the_options(monkeypatch, capsys):
    monkeypatch.setattr(_places, "_gpus", lambda: ("cuda:0", "cuda:1"))
    network()
    started().run(feed=batch(4))
    assert "cuda:0, cuda:1 idle" in (said := capsys.readouterr().err)
    assert "keel-paddle --device cuda:0,cuda:1" in said


def test_a_refusal_names_the_options(monkeypatch):
    monkeypatch.setattr(settings, "memory", 64 << 20)
    x = layers.data("x", [1])
    fluid.optimizer.SGD(0.1).minimize(layers.mean(layers.fc(layers.fc(x, 4096, act="tanh"), 1)))
    exe, feed = started(), {"x": np.ones((8192, 1), "float32")}
    with pytest.raises(keel.OutOfMemoryError, match=r"keel-paddle --group.*--memory.*--device"):
        exe.run(feed=feed)
    monkeypatch.setattr(settings, "group", 128)
    exe.run(feed=feed)


def test_a_literal_batch_size_needs_one_group(monkeypatch):
    monkeypatch.setattr(settings, "group", 2)
    flat = layers.reshape(layers.data("x", [5]), [4, 5])
    with pytest.raises(keel.InputError, match="keel-paddle --group"):
        started().run(feed={"x": batch(4)["x"]}, fetch_list=[flat])


@pytest.mark.parametrize(
    ("axis", "group", "is_cut"), [(None, 2, True), (-2, 2, True), (1, 2, False), (0, 4, False)]
)
def test_a_sum_that_groups_change_is_named(monkeypatch, capsys, axis, group, is_cut):
    monkeypatch.setattr(settings, "group", group)
    total, x = layers.reduce_sum(layers.data("x", [5]), axis), np.ones((4, 5), "float32")
    [found] = started().run(feed={"x": x}, fetch_list=[total])
    assert np.all(found == x.sum(axis)) != is_cut
    assert (f"reduce_sum at {__file__}" in capsys.readouterr().err) == is_cut


def test_clipping_after_minimize_is_mentioned_and_does_nothing(capsys):
    network()
    expected = trained(lambda: fluid.Executor(CPU).run(feed=batch(4)))
    fluid.clip.set_gradient_clip(fluid.clip.GradientClipByValue(1e-9))
    assert "no effect" in capsys.readouterr().err
    assert trained(lambda: fluid.Executor(CPU).run(feed=batch(4))) == expected


def test_a_signal_during_a_step_is_handled_after_it(monkeypatch):
    _, loss = network()
    exe, run, seen = started(), _native._scope_run, []

    def signalled_run(*arguments):
        signal.raise_signal(signal.SIGUSR1)
        run(*arguments)

    def handler(*_):
        assert not fluid.global_scope()._native._lock.locked(), "using the scope would hang"
        seen.append(state())

    monkeypatch.setattr(_native, "_scope_run", signalled_run)
    previous = signal.signal(signal.SIGUSR1, handler)
    try:
        exe.run(feed=batch(4), fetch_list=[loss])
    finally:
        assert signal.signal(signal.SIGUSR1, previous) is handler
    assert seen == [state()]


def test_threads_may_share_a_scope():
    scores, _ = network()
    exe, program = started(), fluid.default_main_program().clone(for_test=True)
    expected = [exe.run(program, batch(3 + i, i), [scores])[0].tobytes() for i in range(3)]
    found = [set() for _ in expected]

    def work(i):
        found[i].update(exe.run(program, batch(3 + i, i), [scores])[0].tobytes() for _ in range(30))

    threads = [threading.Thread(target=work, args=(i,)) for i in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == [{one} for one in expected]


SAVERS = {
    "folder": (
        lambda: fluid.io.save_persistables(None, "saved"),
        lambda: fluid.io.load_persistables(None, "saved"),
    ),
    "one file": (
        lambda: fluid.io.save_persistables(None, "saved", filename="all"),
        lambda: fluid.io.load_persistables(None, "saved", filename="all"),
    ),
    "pickles": (lambda: fluid.save(None, "saved/at"), lambda: fluid.load(None, "saved/at")),
    "state": (
        lambda: fluid.io.save_persistables(None, "saved"),
        lambda: fluid.set_program_state(None, fluid.load_program_state("saved")),
    ),
}


@pytest.mark.parametrize("kind", SAVERS)
def test_a_checkpoint_resumes_to_the_same_bits(kind):
    save, load = SAVERS[kind]
    x, label = layers.data("x", [5]), layers.data("label", [1], dtype="int64")
    loss = layers.mean(layers.softmax_with_cross_entropy(layers.batch_norm(layers.fc(x, 3)), label))
    fluid.optimizer.Adam(layers.exponential_decay(0.1, 2, 0.5)).minimize(loss)

    def steps(seeds):
        for seed in seeds:
            fluid.Executor(CPU).run(feed=batch(6, seed))

    straight = trained(lambda: (steps([0, 1]), save(), steps([2, 3])))
    assert trained(lambda: (load(), steps([2, 3]))) == straight


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: os.truncate(file, 30)])
def test_a_failed_load_changes_nothing(damage):
    network()
    exe = started()
    fluid.io.save_params(exe, "saved")
    damage(Path("saved/fc_1.w_0"))
    exe.run(feed=batch(4))
    before = state()
    with pytest.raises(keel.Error, match=r"fc_1\.w_0"):
        fluid.io.load_params(exe, "saved")
    assert state() == before


@pytest.mark.parametrize("kind", ["folder", "pickles", "model"])
def test_a_failed_save_changes_no_file(kind):
    def files():
        return {path: path.read_bytes() for path in Path("saved").iterdir()}

    def save_model():
        fluid.io.save_inference_model("saved", ["x"], [scores], exe)

    scores, _ = network()
    exe, save = started(), save_model if kind == "model" else SAVERS[kind][0]
    save()
    before = files()
    exe.run(feed=batch(4))
    block = fluid.default_main_program().global_block()
    scores += block.create_var("written_last", shape=[1], persistable=True)  # it has no value
    with pytest.raises(keel.InputError, match="written_last"):
        save()
    assert files() == before


def test_other_files_in_a_folder_are_left_alone(capsys):
    network()
    exe, saved = started(), state()
    fluid.io.save_persistables(exe, "saved")
    Path("saved/.DS_Store").write_text("no tensor")
    assert fluid.load_program_state("saved").keys() == saved.keys()
    Path("saved/README").write_text("no tensor")
    exe.run(feed=batch(4))
    fluid.load(None, "saved", exe)
    assert state() == saved
    fluid.load(None, ".", exe)
    assert "nothing is loaded" in capsys.readouterr().err


@pytest.mark.parametrize("kind", SAVERS)
def test_loading_another_shape_is_refused(kind):
    save, load = SAVERS[kind]
    layers.create_parameter([2, 3], "float32", "w")
    trained(save)
    with fluid.program_guard(fluid.Program(), fluid.Program()):
        layers.create_parameter([3, 2], "float32", "w")
        with pytest.raises(keel.InputError, match=r"\[2, ?3\]"):
            load()


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickled_arrays_are_read(protocol):
    arrays = {
        "by columns": np.arange(6, dtype="float32").reshape(2, 3).T,
        "big-endian": np.arange(200, 203, dtype=">i8"),
        "empty": np.zeros((0, 2)),
    }
    Path("m.pdparams").write_bytes(pickle.dumps(arrays | {"names@@": {"a": "b"}}, protocol))
    np.testing.assert_equal(fluid.load_program_state("m"), arrays)


def test_a_pickle_is_never_executed():
    class Call:
        def __reduce__(self):
            return os.mkdir, ("made",)

    for content, words in [(Call(), "mkdir"), (np.array([None]), "object")]:
        Path("m.pdparams").write_bytes(pickle.dumps({"w": content}))
        with pytest.raises(keel.InputError, match=rf"m\.pdparams.*{words}"):
            fluid.load_program_state("m")
    assert not Path("made").exists()


PADDLE_SIDE = """
import paddle.fluid as fluid
w = fluid.layers.create_parameter([2, 3], "float32", "w")
exe, program = fluid.Executor(fluid.CPUPlace()), fluid.default_main_program()
fluid.load(program, "ours", exe)
fluid.layers.assign(w * 2, w)
exe.run(program)
fluid.save(program, "theirs")
"""


def test_paddle_exchanges_pickles(tmp_path):
    paddle = real_paddle(tmp_path)
    layers.create_parameter([2, 3], "float32", "w")
    trained(lambda: fluid.save(None, "ours"))
    paddle.run("-c", PADDLE_SIDE)
    ours, theirs = map(fluid.load_program_state, ["ours", "theirs"])
    np.testing.assert_array_equal(theirs["w"], 2 * ours["w"])
