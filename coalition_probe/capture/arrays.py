"""Arrays of any framework, as NumPy."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def to_numpy(values: Any) -> Array:
    """``values`` as a NumPy array, sharing memory with it where possible.

    Takes NumPy and JAX arrays, nested lists, and torch tensors on any device, with or without
    gradients. Float types that NumPy lacks (bfloat16, float8) become float32.
    """
    if hasattr(values, "detach"):
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()
        return values.numpy(force=True)
    array = np.asarray(values)
    if array.dtype.type.__module__ == "ml_dtypes":
        return array.astype(np.float32)
    return array


def to_numbers(values: Any, what: str) -> Array:
    """``to_numpy``, refusing anything but real numbers. ``what`` names the values in the error."""
    try:
        array = to_numpy(values)
    except ValueError as error:
        raise ValueError(f"{what} do not form one array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{what} must be real numbers, not {array.dtype}")
    return array


def flatten_features(values: Any, leading: tuple[int, ...]) -> Array:
    """Observations as ``(*leading, features)``; the parts of a dict or tuple lie side by side."""
    if isinstance(values, Mapping):
        values = tuple(values[key] for key in sorted(values.keys()))
    if isinstance(values, tuple):
        return np.concatenate([flatten_features(part, leading) for part in values], axis=-1)
    return to_numpy(values).reshape(*leading, -1)
