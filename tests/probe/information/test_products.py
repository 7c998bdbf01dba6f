from itertools import product

import numpy as np
import pytest
from scipy.fft import dct

from coalition_probe.information import products as module
from coalition_probe.information.products import Series, products


def series(scores, blocks, device=None):
    return Series.of(scores.astype(np.float32), blocks, np.zeros_like(blocks), device)


def orthonormal(seed, agents, rows):
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(agents, rows, 3)))[0].swapaxes(
        1, 2
    )


def test_moments_match_an_enumeration_of_every_sign_flip():
    blocks = np.arange(50) * 12 // 50
    scores = orthonormal(0, 8, 50)
    both = series(scores, blocks)
    sums = products(both, both)
    signs = np.array(list(product([-1, 1], repeat=12)))[:, blocks]
    power = dct(scores, norm="ortho") ** 2
    variances = []
    for j in range(1, 8):
        correlations = np.einsum("sr,pr,qr->spq", signs, scores[0], scores[j])
        statistics = (correlations**2 / (power[0] @ power[j].T)).sum(axis=(1, 2))
        assert sums.statistic[j, 0] == pytest.approx(statistics[-1], rel=1e-4)
        assert sums.block_mean[0, j] == pytest.approx(statistics.mean(), rel=1e-4)
        variances.append(statistics.var())
    assert sums.block_variance[0, 1:].mean() == pytest.approx(np.mean(variances), rel=0.15)


def test_torch_threads_and_small_tiles_give_the_same_sums(monkeypatch):
    blocks = np.arange(90) // 3
    first, second = orthonormal(1, 7, 90), orthonormal(2, 7, 90)
    expected = products(series(first, blocks), series(second, blocks))
    assert expected.squares[2, 5] == pytest.approx(np.sum((first[2] @ second[5].T) ** 2), rel=1e-4)
    on_torch = products(series(first, blocks, "cpu"), series(second, blocks, "cpu"))
    np.testing.assert_allclose(on_torch, expected, rtol=1e-3)
    monkeypatch.setattr(module, "TILE", 1100)
    monkeypatch.setattr(module, "THREADED_COLUMNS", 0)
    tiled = products(series(first, blocks), series(second, blocks))
    np.testing.assert_allclose(tiled, expected, rtol=1e-3)


def test_a_long_run_of_prime_length_keeps_its_power_where_it_was():
    rows = 10_007
    slow = np.cos(np.linspace(0, 20 * np.pi, rows))[None, None].astype(np.float32)
    power = Series.of(slow.copy(), np.zeros(rows, int), np.zeros(rows, int), None).power
    assert power.sum() == pytest.approx(np.square(slow).sum(), rel=1e-4)
    assert power[..., :40].sum() > 0.99 * power.sum()
