"""A short job on photos, and all that must be equal between its runs."""

import json
import re
import tempfile
from pathlib import Path

from helpers import Keel
from launchers import Ranks

# Into the second epoch, past a validation and a last batch that is smaller.
JOB = ["net.yaml", "--epochs", 3, "--steps", 4]


class Job:
    def __init__(self, keel_path, folder, write_job):
        write_job(folder)
        self.keel = Keel([str(keel_path)], folder)
        self.baseline = self.train()

    def new_run(self):
        return Path(tempfile.mkdtemp(dir=self.keel.folder)) / "run"

    def train(self, *options, out=None, says="", ranks=(), **settings):
        """All that must be equal, having checked that the run's log matches `says`.

        With `ranks`, a --device list for each, it runs under mpirun.
        """
        out = out or self.new_run()
        command = ["train", *JOB, *options, "--out", out, "--json"]
        if ranks:
            commands = [[*command, "--device", devices] for devices in ranks]
            done = Ranks(self.keel).run(commands, **settings)
        else:
            done = self.keel.run(*command, **settings)
        result = json.loads(done.stdout)
        assert re.search(says, (out / "log.txt").read_text())
        files = {name: (out / f"{name}.safetensors").read_bytes() for name in ["weights", "best"]}
        files["metrics.csv"] = (out / "metrics.csv").read_bytes()
        keys = ["fingerprint", "batches_fingerprint", "loss", "metrics"]
        return files | {key: result[key] for key in keys}
