"""The command's front: help, streams, exit codes, the progress bar and signals."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from helpers import HANG_SECONDS, ROOT, write_idx_folder, write_table
from photo_sets import write_photo_job

VERBS = ["train", "plan", "check", "eval", "predict", "export", "verify", "devices", "recipe"]
ENDLESS = ["train", "--model=mlp", "--data=t.csv", "--out=run", "--epochs=1000000", "--threads=1"]


@contextlib.contextmanager
def on_terminal(keel, *arguments, **variables):
    """Starts the command on a pseudo-terminal, and gives the process and the terminal."""
    env = {"TERM": "xterm", "NO_COLOR": ""} | variables
    ours, theirs = pty.openpty()
    with (
        os.fdopen(ours, "rb", buffering=0) as terminal,
        keel.start(*arguments, stdout=theirs, stderr=theirs, env=env) as process,
    ):
        os.close(theirs)
        try:
            yield process, terminal
        finally:
            process.kill()


def read_terminal(terminal, until=None):
    """Reads up to a pattern, or until the command closes the terminal."""
    text = ""
    with contextlib.suppress(OSError):
        while not (until and re.search(until, text)) and (piece := terminal.read(4096)):
            text += piece.decode(errors="replace")
    return text


def signal_until_it_ends(process):
    while process.poll() is None:
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.3)
    assert process.returncode == -signal.SIGINT


def test_version_and_overview(keel):
    assert re.fullmatch(r"keel \d+\.\d+\.\d+\n", keel.run("--version").stdout)
    assert keel.run("train", "--version").stdout == keel.run("--version").stdout
    overview = keel.run("--help").stdout
    assert all(f"\n  {verb} " in overview for verb in VERBS)
    assert "keel --help" in keel.run(code=2).stderr


@pytest.mark.parametrize("verb", VERBS)
def test_help_has_an_example_and_the_manual_has_its_options(keel, verb):
    text = keel.run(verb, "--bogus", "--help").stdout
    assert text == keel.run("help", verb).stdout
    assert f"Example:\n  keel {verb} " in text
    options = re.findall(r"^  (--[\w-]+)", text, re.MULTILINE)
    manual = (ROOT / "docs" / "command-line.md").read_text()
    assert options
    assert [option for option in options if not re.search(f"`{option}[ `]", manual)] == []


def test_a_mistake_goes_to_stderr_with_a_suggestion(keel):
    result = keel.run("train", "--model", "mpl", "--lr", "fast", code=2)
    assert result.stdout == ""
    assert result.stderr == (
        "keel: 2 problems:\n"
        "--model: unknown model 'mpl'; did you mean 'mlp'?\n"
        "--lr: lr must be a number, not 'fast'\n"
    )


@pytest.mark.parametrize(
    ("variables", "label"),
    [({}, "\x1b[1;31mkeel:\x1b[0m"), ({"NO_COLOR": "1"}, "keel:"), ({"TERM": "dumb"}, "keel:")],
)
def test_a_terminal_gets_colour_unless_it_declines(keel, variables, label):
    with on_terminal(keel, "trian", **variables) as (_, terminal):
        assert read_terminal(terminal) == f"{label} unknown verb 'trian'; did you mean 'train'?\r\n"


def test_users_text_cannot_drive_the_terminal(keel):
    assert "a\\x1b[2J\\xc2\\x9b.yaml" in keel.run("train", "a\x1b[2J\x9b.yaml", code=2).stderr


def test_a_failed_write_to_stdout_is_exit_1(keel):
    with Path("/dev/full").open("w") as full:
        result = keel.run("recipe", "--model", "mlp", stdout=full, code=1)
    assert "cannot write to stdout" in result.stderr


def test_a_reader_that_has_left_is_exit_1_in_silence(keel):
    reader, writer = os.pipe()
    os.close(reader)
    assert keel.run("--help", stdout=writer, code=1).stderr == ""
    os.close(writer)


def test_a_pipe_gets_plain_lines(keel, tmp_path):
    write_table(tmp_path / "t.csv")
    result = keel.run("train", "--model", "mlp", "--data", "t.csv", "--epochs", 2, encoding=None)
    assert b"epoch" in result.stderr
    assert not set(result.stderr) & set(b"\r\x1b")


def test_a_terminal_gets_a_bar_that_is_gone_at_the_end(keel, tmp_path):
    write_table(tmp_path / "t.csv", rows=2000)
    bar = r"\[=*>? *\] \d+%, [\d.]+[kM]?/s, [\d:]+ left"
    with on_terminal(keel, *ENDLESS, "--set=hidden=8", "--batch=4") as (process, terminal):
        text = read_terminal(terminal, until=bar)
        process.send_signal(signal.SIGINT)
        text += read_terminal(terminal)
        assert process.wait(HANG_SECONDS) == -signal.SIGINT
    assert re.search(bar, text)
    assert "\r\x1b[K" in text.rpartition(" left")[2]


@pytest.mark.parametrize("verb", ["check", "train"])
def test_the_check_of_photos_gets_a_bar(keel, tmp_path, verb):
    write_photo_job(tmp_path)
    with on_terminal(keel, verb, "net.yaml", "--steps=1") as (process, terminal):
        assert re.search(r"checking photos +\[", read_terminal(terminal))
        assert process.wait(HANG_SECONDS) == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_and_its_echo_leave_a_checkpoint_even_with_stderr_gone(keel, tmp_path, number):
    write_table(tmp_path / "t.csv", rows=20000)
    arguments = [*ENDLESS, "--set=hidden=8", "--batch=1", "--log-every=1"]
    with keel.start(
        *arguments, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as process:
        try:
            assert any("step" in line and "loss" in line for line in process.stderr)
            process.send_signal(number)
            process.send_signal(number)
            process.stderr.close()
            assert process.wait(HANG_SECONDS) == -number
        finally:
            process.kill()
    assert keel.json("train", "--resume", "--out", "run", "--steps", 1)["steps"] >= 1
    assert (tmp_path / "run" / "weights.safetensors").is_file()


def test_a_second_signal_does_not_wait_for_the_step(keel, tmp_path):
    write_idx_folder(tmp_path / "images", train=128, size=48)
    slow = "layers=[conv: 16, conv: {filters: 16, size: 41, padding: same}, global_pool]"
    with keel.start("train", "--data=images", "--set", slow, "--device=ref") as process:
        assert any("training in" in line for line in process.stderr)
        while process.poll() is None and not any(tmp_path.glob("runs/*/weights.safetensors")):
            time.sleep(0.05)
        time.sleep(0.5)  # into the first step, which takes minutes
        signal_until_it_ends(process)
        assert process.stderr.read() == ""


def test_signals_end_a_command_that_waits_for_input(keel, tmp_path):
    os.mkfifo(tmp_path / "r.yaml")
    with keel.start("recipe", "r.yaml") as process, (tmp_path / "r.yaml").open("w"):
        signal_until_it_ends(process)
