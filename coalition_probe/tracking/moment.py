"""The sample at which some pairs' dependence changes."""

import numpy as np

from coalition_probe.capture.arrays import Array
from coalition_probe.information.views import Features, whitened

MOST_PAIRS = 32
# The share of the rows at each end in which a change could not be told from an outlier.
MARGIN = 0.04


def moment_of_change(features: Features, suspicion: Array, lags: int) -> int:
    """The row of the recording that best divides the most suspect pairs' correlations in two.

    ``suspicion`` is ``(agents, agents)``. The statistic is the squared, standardised cumulative
    sum of the products of the two agents' components, added up over pairs and lags.
    """
    rows = features.rows
    scores = whitened(features.values[:, : features.linear], features.count)
    ranked = np.argsort(-suspicion, axis=None)[: min(MOST_PAIRS, np.count_nonzero(suspicion > 0))]
    in_time = np.argsort(rows.kept)
    share = np.arange(1, len(rows)) / len(rows)
    contrast = np.zeros(len(share))
    for later, earlier in map(rows.lagged, range(lags + 1)):
        for i, j in zip(*np.unravel_index(ranked, suspicion.shape), strict=True):
            products = np.zeros((len(rows), features.count, features.count))
            products[later] = np.einsum("pr,qr->rpq", scores[i][:, later], scores[j][:, earlier])
            sums = np.cumsum((products - products.mean(axis=0))[in_time[:-1]], axis=0)
            contrast += np.square(sums).sum(axis=(1, 2))
    contrast *= (np.minimum(share, 1 - share) > MARGIN) / (share * (1 - share))
    return int(rows.kept[in_time[contrast.argmax() + 1]])
