import json
import os
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import ray

from coalition_baselines.experiments import control
from coalition_baselines.learners import IMITATION
from coalition_baselines.parallel import run_jobs


def test_jobs_run_in_order_on_two_ray_workers(cluster):
    def draw(seed):
        return np.random.default_rng(seed).random(), os.getpid(), ray.is_initialized()

    values, processes, on_ray = zip(
        *run_jobs(draw, range(8), jobs=2, ray_address=cluster), strict=True
    )
    assert list(values) == [np.random.default_rng(seed).random() for seed in range(8)]
    assert all(on_ray)
    assert os.getpid() not in processes


def test_a_seed_sweep_gives_the_same_results_on_ray(cluster):
    sweep = partial(control.run, seeds=[1, 2], settings=replace(IMITATION, updates=50))
    assert sweep(jobs=2, ray_address=cluster).to_dict() == sweep().to_dict()


def test_the_scorecard_command_joins_a_running_cluster(cluster):
    def bench(*options):
        command = "from coalition_baselines.cli.app import main; main()"
        arguments = ["bench", "--scenario", "weak-groups", "--seeds", "0-3", "--json", *options]
        run = subprocess.run(
            [sys.executable, "-c", command, *arguments], stdout=subprocess.PIPE, check=True
        )
        return json.loads(run.stdout)

    assert bench("--jobs", "2", "--ray-address", cluster) == bench()
