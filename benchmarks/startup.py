"""How long the command takes to answer, from a new process."""

import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import Comparison, seconds


def measure(quick: bool) -> Iterator[Comparison]:
    """Whole processes are timed. An untimed first run fills the cache of compiled kernels."""

    def timed(*command: str | Path) -> float:
        run = partial(subprocess.run, command, check=True, capture_output=True)
        return seconds(run, repeats=2 if quick else 7)

    coalition = Path(sysconfig.get_path("scripts"), "coalition")
    peer, theirs = "import sklearn", timed(sys.executable, "-c", "import sklearn")
    yield Comparison("coalition --help", peer, timed(coalition, "--help"), theirs)

    rng = np.random.default_rng(0)
    states = rng.normal(size=(12, 150, 32)) + rng.normal(size=(3, 150, 32)).repeat(4, axis=0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "small.npz")
        np.savez(path, *states)
        for options in ((), ("--method", "paper")):
            work = " ".join(("coalition analyze", *options)) + ", 12 agents x 32 units x 150"
            ours = timed(coalition, "analyze", path, *options)
            yield Comparison(work, peer, ours, theirs, target=1 / 2)
