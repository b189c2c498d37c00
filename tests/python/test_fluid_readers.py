"""paddle.reader's parallel readers, the loaders, and paddle.dataset on files made here."""

import io
import itertools
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import tarfile
import threading

import numpy as np
import pytest

import keel
from helpers import write_idx
from keel import _paddle as paddle
from keel import fluid


def failing():
    yield 1
    raise KeyError("no such photo")


@pytest.mark.parametrize(
    "reader",
    [
        paddle.reader.buffered(failing, 2),
        paddle.reader.xmap_readers(lambda _: list(failing()), lambda: range(9), 2, 2),
        paddle.reader.multiprocess_reader([lambda: range(3), failing]),
    ],
)
def test_a_readers_exception_reaches_the_script(reader):
    with pytest.raises((KeyError, keel.Error), match="no such photo"):
        list(reader())


def test_processes_take_turns_and_a_death_is_an_error():
    merged = paddle.reader.multiprocess_reader([lambda: "abc", lambda: [1]])
    assert list(merged()) == ["a", 1, "b", "c"]
    with pytest.raises(keel.Error, match="died"):
        list(paddle.reader.multiprocess_reader([lambda: os._exit(1)])())


def test_a_worker_may_start_processes():
    def pooled():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            return pool.map(abs, [-1, -2])

    assert list(paddle.reader.multiprocess_reader([pooled])()) == [1, 2]


KILLED = """
import itertools, os, signal
from keel.fluid.io import multiprocess_reader
signal.signal(signal.SIGINT, lambda *_: print("handled", flush=True))
samples = multiprocess_reader([itertools.count] * 2)()
next(samples), next(samples)
os.killpg(0, signal.SIGINT)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_workers_leave_ctrl_c_to_the_script_and_die_with_it():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILLED], start_new_session=True, **pipes) as job:
        try:
            output, _ = job.communicate(timeout=120)  # it ends when no worker holds the pipe
        except subprocess.TimeoutExpired:
            os.killpg(job.pid, signal.SIGKILL)
            raise
    assert output == "handled\n"


def test_an_abandoned_reader_ends_its_thread():
    before = set(threading.enumerate())
    samples = paddle.reader.buffered(itertools.count, 1)()
    assert next(samples) == 0
    [thread] = set(threading.enumerate()) - before
    samples.close()
    thread.join(60)
    assert not thread.is_alive()


def test_a_loader_copies_the_arrays_that_its_reader_refills():
    def refilling():
        array = np.zeros((1, 1), "float32")
        for array[0, 0] in range(5):
            yield [array]

    with fluid.program_guard(fluid.Program()):
        loader = fluid.io.DataLoader.from_generator([fluid.data("x", [None, 1])], 8)
    feeds = list(loader.set_batch_generator(refilling, fluid.CPUPlace()))
    assert [np.array(feed["x"]).item() for [feed] in feeds] == [0, 1, 2, 3, 4]
    assert feeds[0][0]["x"].shape() == [1, 1]  # a LoDTensor, as in Fluid


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(paddle.dataset.common, "DATA_HOME", str(tmp_path))
    for name in ("mnist", "cifar", "uci_housing", "imikolov"):
        (tmp_path / name).mkdir()
    return tmp_path


def write_archive(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


@pytest.mark.parametrize(
    ("read", "files"),
    [
        (paddle.dataset.mnist.test, "mnist/t10k-images-idx3-ubyte.gz t10k-labels-idx1-ubyte.gz"),
        (paddle.dataset.cifar.train10, "cifar/cifar-10-python.tar.gz"),
        (paddle.dataset.uci_housing.train, "uci_housing/housing.data"),
        (paddle.dataset.imikolov.build_dict, "imikolov/simple-examples.tgz"),
    ],
)
def test_a_missing_or_damaged_file_is_named(cache, read, files):
    folder, names = files.split("/")
    for name in names.split():
        with pytest.raises(keel.InputError, match=f"put the file {name} in {cache / folder}"):
            read()
        (cache / folder / name).write_text("<html>Not found</html>")
    with pytest.raises(keel.InputError, match=f"{names.split()[0]} is damaged"):
        list(read()())


def test_mnist(cache):
    write_idx(cache / "mnist/train-images-idx3-ubyte.gz", np.uint8([[[0, 51], [204, 255]]]))
    write_idx(cache / "mnist/train-labels-idx1-ubyte.gz", np.uint8([7]))
    [(image, label)] = paddle.dataset.mnist.train()()
    assert (image.dtype, label) == ("float32", 7)
    np.testing.assert_allclose(image, [-1, -0.6, 0.6, 1], atol=1e-6)


def test_cifar(cache):
    def part(label):
        return pickle.dumps({"data": np.uint8([[0, 51, 255]]), "labels": [label]}, 2)

    parts = {"c/data_batch_1": part(1), "c/test_batch": part(2), "c/data_batch_2": part(3)}
    write_archive(cache / "cifar/cifar-10-python.tar.gz", parts)
    endless = paddle.dataset.cifar.train10(cycle=True)()
    assert [label for _, label in itertools.islice(endless, 3)] == [1, 3, 1]
    np.testing.assert_equal(list(paddle.dataset.cifar.test10()()), [(np.float32([0, 0.2, 1]), 2)])


def test_uci_housing(cache):
    np.savetxt(cache / "uci_housing/housing.data", np.arange(5).repeat(14).reshape(5, 14))
    assert len(list(paddle.dataset.uci_housing.train()())) == 4
    np.testing.assert_equal(list(paddle.dataset.uci_housing.test()()), [([0.5] * 13, [4.0])])


def test_imikolov(cache):
    texts = {"train": b" b a a \n a b a c \n", "valid": b" b \n"}
    files = {f"./simple-examples/data/ptb.{part}.txt": text for part, text in texts.items()}
    write_archive(cache / "imikolov/imikolov%2Fsimple-examples.tgz", files)
    imikolov = paddle.dataset.imikolov
    ids = imikolov.build_dict(min_word_freq=1)
    assert list(ids) == [b"a", "<e>", "<s>", b"b", "<unk>"]
    assert list(imikolov.train(ids, 5)()) == [(2, 3, 0, 0, 1), (2, 0, 3, 0, 4), (0, 3, 0, 4, 1)]
    assert list(imikolov.test(ids, 0, imikolov.DataType.SEQ)()) == [([2, 3], [3, 1])]
