import importlib
import inspect
import json
from pathlib import Path

import pytest

from coalition_baselines.cli.reproduce import EXPERIMENTS


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_takes_the_shared_options(name):
    run = importlib.import_module(f"coalition_baselines.experiments.{name}").run
    assert {"seeds", "jobs", "ray_address"} <= set(inspect.signature(run).parameters)


def test_an_experiment_saves_its_figure_and_is_not_overwritten(coalition):
    printed = json.loads(coalition("reproduce control --seeds 1,2 --json --out results").stdout)
    assert printed == json.loads(Path("results/control.json").read_text())
    assert Path("results/control-figure6.pdf").exists()

    again = coalition("reproduce control --out results")
    assert again.exit_code == 1
    assert "control.json exists" in again.stderr
