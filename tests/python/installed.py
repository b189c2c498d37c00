"""What `make test-install` runs in a new virtual environment, from a folder that holds mlp.py."""

import importlib.metadata
import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import keel


def run(command, *arguments):
    program = Path(sys.prefix, "bin", command)
    return subprocess.check_output([program, *map(str, arguments)], text=True)


package = Path(keel.__file__).parent
assert package.is_relative_to(sys.prefix)
assert (package / "libkeel.so").exists() and (package / "py.typed").exists()
assert importlib.metadata.version("keel-train") == keel.__version__
assert importlib.metadata.metadata("keel-train")["License-Expression"] == "MIT"
assert Path(sys.prefix, "share/man/man1/keel.1").is_file()
assert Path(sys.prefix, "share/bash-completion/completions/keel").is_file()
installed = {distribution.name for distribution in importlib.metadata.distributions()}
assert installed - {"pip", "setuptools"} == {"keel-train", "numpy"}, installed
assert importlib.util.find_spec("paddle") is None

points = np.random.RandomState(0).normal(size=(2000, 2))
sides = np.where(points[:, 0] > points[:, 1], "below", "above")
np.savetxt("points.csv", np.column_stack([points, sides]), "%s", ",")

result = keel.train(model="mlp", data="points.csv", epochs=10, quiet=True)
assert result.metrics["accuracy"] > 0.9, result
predictions = keel.load(result.run).predict([[1, -1], [-1, 1]])
assert [prediction.label for prediction in predictions] == ["below", "above"]

printed = run("keel", "train", "--model", "mlp", "--data", "points.csv", "--epochs", 10, "--json")
assert json.loads(printed)["fingerprint"] == result.fingerprint

run("keel-paddle", "mlp.py", "--epochs", 1, "--samples", 512, "--save_dir", "saved")
assert next(Path("saved").rglob("__model__"), None)
