import os
import sys

import pytest

from coalition_baselines.parallel import run_jobs


@pytest.mark.parametrize("jobs", [1, 2])
def test_results_keep_their_order(jobs):
    results = run_jobs(lambda item: (item**2, os.getpid()), iter(range(5)), jobs=jobs)
    assert [square for square, _ in results] == [0, 1, 4, 9, 16]
    assert all((process == os.getpid()) == (jobs == 1) for _, process in results)


def test_errors(monkeypatch):
    with pytest.raises(ZeroDivisionError):
        run_jobs(lambda item: 1 / item, [1, 0])
    with pytest.raises(ValueError, match="jobs must be"):
        run_jobs(abs, [1], jobs=0)
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ImportError, match="needs Ray"):
        run_jobs(abs, [1], ray_address="local")
