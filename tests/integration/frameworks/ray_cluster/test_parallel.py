import os

import numpy as np
import ray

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
