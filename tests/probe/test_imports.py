import subprocess
import sys


def test_importing_loads_no_heavy_framework_and_leaves_the_random_state_alone():
    script = """
import pickle, sys, numpy
state = pickle.dumps(numpy.random.get_state())
import coalition_probe, coalition_envs
assert pickle.dumps(numpy.random.get_state()) == state
print(*sorted({"torch", "transformers", "matplotlib", "sklearn"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
