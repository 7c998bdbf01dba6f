import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest

LIST_IMPORTS = """
import sys
from coalition_baselines.cli.app import app
app(sys.argv[1:], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""
SLOW = {"torch", "matplotlib", "sklearn", "scipy.stats", "gymnasium", "pettingzoo", "transformers"}


@pytest.mark.parametrize(
    ("line", "unwanted", "printed"),
    [("--help", SLOW | {"numpy"}, "reproduce"), ("analyze a.npy", SLOW, "2 coalitions")],
)
def test_quick_commands_import_nothing_slow(tmp_path, paired_states, line, unwanted, printed):
    np.save(tmp_path / "a.npy", paired_states)
    command = [sys.executable, "-c", LIST_IMPORTS, *line.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert printed in result.stdout
    assert "typer" in result.stderr.split()
    assert not unwanted & set(result.stderr.split())


def test_the_version_is_the_installed_one(coalition):
    assert coalition("--version").stdout == f"hidden-coalitions {version('hidden-coalitions')}\n"
