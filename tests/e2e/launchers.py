"""The command on several OpenCL devices, and under mpirun on shared memory and loopback."""

import functools
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest

from helpers import HANG_SECONDS, Keel

# Both PoCL and Open MPI keep memory until the process ends.
NO_LEAK_CHECK = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}
FOUR_DEVICES = NO_LEAK_CHECK | {"POCL_DEVICES": "pthread pthread pthread pthread"}
MPI_SETTINGS = NO_LEAK_CHECK | {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    # These only save time: mpirun's pause before it kills, and its look for GPUs.
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "HWLOC_COMPONENTS": "-opencl,-gl",
}
# Leaves each rank's process id where a test can find it.
NOTE_PID = ["sh", "-c", 'echo $$ > "$0/pid.$OMPI_COMM_WORLD_RANK" && exec "$@"']


@functools.cache
def _count_pocl_devices(program):
    devices = Keel([program], ".").json("devices", env=FOUR_DEVICES)["devices"]
    names = [f"opencl:{index} (pthread" for index in range(4)]
    return sum(device["description"].startswith(name) for device in devices for name in names)


def need_pocl(keel):
    if _count_pocl_devices(keel.program[0]) < 4:
        pytest.skip("PoCL (the package pocl-opencl-icd) is not the first OpenCL platform")


@functools.cache
def _has_open_mpi():
    if not shutil.which("mpirun"):
        return False
    return "Open MPI" in subprocess.check_output(["mpirun", "--version"], text=True)


class Ranks:
    """Runs a list of command lines, one for each rank, as one job."""

    def __init__(self, keel):
        if not _has_open_mpi():
            pytest.skip("Open MPI's mpirun (the package openmpi-bin) is not installed")
        self.keel = keel
        self.folders, self.programs = {}, {}  # by rank, where they are not the test's own

    def _launch(self, commands, mpirun=(), env=None):
        words = [*mpirun]
        for rank, command in enumerate(commands):
            words += [":"] if rank else []
            words += ["-n", 1, "-wdir", self.folders.get(rank, self.keel.folder)]
            words += [*NOTE_PID, self.keel.folder, *self.programs.get(rank, self.keel.program)]
            words += command
        # mpirun's own limit also ends the ranks, which killing it would not.
        limit = ["--timeout", str(HANG_SECONDS - 10)]
        return Keel(["mpirun", *limit], self.keel.folder), words, MPI_SETTINGS | (env or {})

    def run(self, commands, code=0, **settings):
        mpirun, words, env = self._launch(commands, **settings)
        return mpirun.run(*words, env=env, code=code)

    @contextmanager
    def training(self, commands, **settings):
        """Gives mpirun's process once a step has been logged."""
        mpirun, words, env = self._launch(commands, **settings)
        with mpirun.start(*words, env=env) as process:
            try:
                assert any(line.startswith("step ") for line in process.stderr)
                yield process
            finally:
                process.send_signal(signal.SIGTERM)

    def pid(self, rank):
        return int((self.keel.folder / f"pid.{rank}").read_text())
