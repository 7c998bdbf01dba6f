import subprocess
import sys

import numpy as np
import pytest

from coalition_probe import analyze


def test_a_transposed_array_is_refused_with_the_limit():
    with pytest.raises(ValueError, match=r"5,000 agents is more than the limit of 4,096"):
        analyze(np.zeros((3, 5000, 1)))


@pytest.mark.skipif(sys.platform != "linux", reason="address-space caps are Linux's")
def test_a_job_over_the_memory_cap_is_refused_with_its_need():
    script = """
import resource, numpy, psutil
from coalition_probe import analyze
states = numpy.zeros((400_000, 12, 8), numpy.float32)
cap = psutil.Process().memory_info().vms + 2**28
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
analyze(states)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "MemoryError: this analysis needs about" in done.stderr
    assert "GiB is free" in done.stderr
