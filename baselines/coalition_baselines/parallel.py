"""Independent jobs, such as seeds, on this machine's cores or on a Ray cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import joblib

from coalition_probe.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_jobs(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    jobs: int = 1,
    ray_address: str | None = None,
    description: str = "",
) -> list[Result]:
    """``[function(item) for item in items]``, spread over processes.

    Args:
        jobs: How many items run at once; -1 is one per core. With ``ray_address``, the default
            of 1 also means every core of the cluster.
        ray_address: A running Ray cluster, as ``ray.init`` takes it (``"auto"``, ``"host:port"``).
            Its nodes need this package installed.
        description: The label of the progress bar.
    """
    if jobs == 0:
        raise ValueError("jobs must be a positive number, or -1 for one per core")
    calls = [joblib.delayed(function)(item) for item in items]
    if ray_address is not None:
        with _ray_backend(ray_address):
            # Ray's backend hands back all results at once, so there is no progress to draw.
            return joblib.Parallel(n_jobs=-1 if jobs == 1 else jobs)(calls)
    results = joblib.Parallel(n_jobs=jobs, return_as="generator")(calls)
    return list(progress(results, description, len(calls)))


@contextmanager
def _ray_backend(address: str) -> Iterator[None]:
    try:
        import ray
        from ray.util.joblib import register_ray
    except ImportError:
        raise ImportError("running on a Ray cluster needs Ray: pip install ray") from None

    with ExitStack() as stack:
        if not ray.is_initialized():
            os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
            ray.init(address=address, include_dashboard=False)
            stack.callback(ray.shutdown)
        register_ray()
        with joblib.parallel_config(backend="ray"):
            yield
