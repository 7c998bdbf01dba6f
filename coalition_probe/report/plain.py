"""Plain forms of values: strict JSON for programs, inert text for people."""

import math
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import numpy as np


def json_ready(value: Any) -> Any:
    """``value`` as plain dicts, lists and scalars, with None for NaN and infinity."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and np.isfinite(value).all():
        return value.tolist()  # A large matrix is too slow to walk entry by entry.
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): json_ready(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [json_ready(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, PurePath):
        return str(value)
    return value


def printable(text: object) -> str:
    """``text`` on one line, with control characters spelled out so that no terminal obeys them."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def p_text(p_value: float | None) -> str:
    """A p-value to two digits. No fitted null can be trusted further out than one in a million."""
    if p_value is None:
        return "-"
    return "<1e-6" if p_value < 1e-6 else f"{p_value:.2g}".replace("e-0", "e-")


def p_phrase(p_value: float | None) -> str:
    """Such as "p=0.003" or "p<1e-6"."""
    return f"p={p_text(p_value)}".replace("=<", "<")


def number(value: float | None) -> str:
    """Three significant digits, or a dash for a value that is not defined."""
    if value is None or math.isnan(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
