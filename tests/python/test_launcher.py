"""What `keel-paddle SCRIPT.py` does to a script's process, and to no other."""

import json

import pytest

CHILDREN = """
import json, multiprocessing, subprocess, sys

def describe(_=None):
    import paddle.fluid.layers as layers
    from paddle import fluid
    import paddle, keel.fluid, keel._settings
    assert paddle.fluid is fluid is keel.fluid and layers is keel.fluid.layers
    return vars(keel._settings.settings)

if __name__ == "__main__":
    import neighbour
    seen = [describe()]
    for method in ["fork", "spawn"]:
        with multiprocessing.get_context(method).Pool(1) as pool:
            seen += pool.map(describe, [0])
    other = subprocess.check_output([sys.executable, "-c", "import paddle; print(paddle.WHOSE)"])
    print(json.dumps([sys.argv, seen, other.decode()]))
"""


def test_paddle_is_keel_in_the_script_and_its_workers_only(keel_paddle, tmp_path, monkeypatch):
    for name, text in [
        ("job/script.py", CHILDREN),
        ("job/neighbour.py", ""),
        ("installed/paddle/__init__.py", "WHOSE = 'theirs'"),
    ]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "installed"), prepend=":")
    command = ["job/script.py", "--group", "7", "--help", "--", "x"]
    done = keel_paddle.run("--group", 4, "--memory=1.5G", "--device", "cpu", *command)
    settings = {"group": 4, "memory": 3 << 29, "threads": None, "device": "cpu"}
    assert json.loads(done.stdout) == [command, [settings] * 3, "theirs\n"]


@pytest.mark.parametrize(
    ("source", "code", "ending"),
    [
        ("import paddle.nn", 1, "ModuleNotFoundError: Keel does not support paddle.nn\n"),
        ("import keel\nraise keel.NonFiniteError('no')", 4, "keel.NonFiniteError: no\n"),
        ("raise SystemExit(7)", 7, ""),
    ],
)
def test_a_script_fails_as_under_python(keel_paddle, tmp_path, source, code, ending):
    (tmp_path / "script.py").write_text(source)
    log = keel_paddle.run("script.py", code=code).stderr
    assert log.endswith(ending) and "_launcher" not in log


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "a script is missing"),
        (["absent.py"], "cannot read absent.py: No such file"),
        (["--memory", "900", "x.py"], "a size like 900M"),
        (["--group", "0", "x.py"], "a whole number from 1"),
    ],
)
def test_bad_usage(keel_paddle, arguments, message):
    assert message in keel_paddle.run(*arguments, code=2).stderr
