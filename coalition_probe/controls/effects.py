"""Removing the additive effects of labels, such as names and places, from roles' states."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from coalition_probe.capture.arrays import Array

# The mean of a rarer label is mostly its own few prompts, and would take their teams with it.
MIN_PROMPTS_PER_LABEL = 5


class LabelEffects:
    """One least-squares fit for all roles, which is therefore blind to who plays which.

    ``given`` maps each role to ``(prompts,)`` or ``(prompts, k)`` labels. The mask ``kept`` picks
    the prompts to use.
    """

    def __init__(self, given: Mapping[str, Any], roles: Sequence[str], kept: Array) -> None:
        if not isinstance(given, Mapping) or set(given) != set(roles):
            raise ValueError(f"given must map each of the roles {', '.join(roles)} to its labels")
        tables = [np.asarray(given[role], dtype=str) for role in roles]
        if len({table.shape for table in tables}) > 1 or tables[0].shape[:1] != kept.shape:
            raise ValueError(f"given needs {len(kept)} rows of labels for every role, all as wide")
        labels = np.stack(tables, axis=1)[kept]
        rows = np.arange(len(labels) * len(roles))
        columns = [sparse.csc_array(np.ones((len(rows), 1)))]
        for column in labels.reshape(len(rows), -1).T:
            codes = np.unique(column, return_inverse=True)[1]
            uses = np.unique([codes, rows // len(roles)], axis=1)[0]
            common = np.flatnonzero(np.bincount(uses) >= MIN_PROMPTS_PER_LABEL)
            columns.append(sparse.csc_array((np.ones(len(rows)), (rows, codes)))[:, common])
        self._design = sparse.hstack(columns).tocsr()
        gram = (self._design.T @ self._design).toarray()
        self._inverse = np.linalg.pinv(gram, 1e-10, hermitian=True)

    def remove(self, states: Array) -> Array:
        """``(prompts, roles, units)`` states, less what the labels predict."""
        flat = states.reshape(-1, states.shape[2]).astype(np.float64)
        rest = flat - self._design @ (self._inverse @ (self._design.T @ flat))
        # Where the labels explain a unit wholly, only rounding is left, and it must not be tested.
        rest[:, rest.std(axis=0) <= 1e-5 * np.abs(flat).max(axis=0)] = 0
        return rest.reshape(states.shape).astype(np.float32)
