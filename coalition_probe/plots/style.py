"""The look that all figures share: colours, type, axes, and names that fit."""

from collections.abc import Iterable, Sequence
from string import ascii_uppercase

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from coalition_probe.report.plain import printable

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#F0E442")
GREY = "#9A9A9A"
INK = "#262626"
# Seven colours and six markers: no pair repeats before the 43rd group.
MARKERS = ("o", "s", "^", "D", "v", "P")

FONT_SIZE = 8.0
SMALLEST_FONT = 5.0
LINE_SPACING = 1.2
LONGEST_NAME = 22
PANEL_INCHES = (3.6, 3.0)


class SettledLayout(ConstrainedLayoutEngine):
    """Constrained layout, repeated: one go leaves the labels of a square panel off the page."""

    def execute(self, fig: Figure) -> None:
        for _ in range(3):
            super().execute(fig)


def new_figure(
    columns: int = 1, rows: int = 1, size: tuple[float, float] | None = None
) -> tuple[Figure, list[Axes]]:
    """A figure that pyplot does not track, and its styled axes row by row. Size is in inches."""
    size = size or (PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows)
    figure = Figure(figsize=size, layout=SettledLayout())
    return figure, [styled(ax) for ax in figure.subplots(rows, columns, squeeze=False).flat]


def label_panels(axes: Iterable[Axes]) -> None:
    """Letter the panels A, B, C, ... at their top left."""
    for letter, ax in zip(ascii_uppercase, axes, strict=False):
        ax.set_title(letter, loc="left", fontsize=FONT_SIZE + 3, fontweight="bold", x=-0.1)


def styled(ax: Axes | None) -> Axes:
    """``ax``, or a new pyplot axis, with small type and no top or right edge."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(4.8, 4.0), layout=SettledLayout())
    ax.set_prop_cycle(color=PALETTE)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=FONT_SIZE)
    for text in (ax.xaxis.label, ax.yaxis.label):
        text.set_fontsize(FONT_SIZE + 1)
    return ax


def colour(group: int | None) -> str:
    """The colour of the group with this index; grey for agents in no group."""
    return GREY if group is None else PALETTE[group % len(PALETTE)]


def marker(group: int | None) -> str:
    """The marker of the group with this index, so that colour is never the only sign."""
    return "." if group is None else MARKERS[group % len(MARKERS)]


def name_text(name: object) -> str:
    """A user's name for an agent or layer: short enough to draw, and never read as mathematics."""
    text = printable(name)
    if len(text) > LONGEST_NAME:
        # Names tend to differ at their ends.
        half = LONGEST_NAME // 2
        text = f"{text[: half - 1]}…{text[-half:]}"
    return text.replace("$", r"\$")


def size_in_points(ax: Axes) -> tuple[float, float]:
    """The width and height of ``ax``."""
    scale = 72 / ax.figure.dpi
    return ax.bbox.width * scale, ax.bbox.height * scale


def fitting_font(lines: float, points: float) -> float | None:
    """The font size at which so many lines fill ``points``; None if it is too small to read."""
    size = points / (lines * LINE_SPACING)
    return min(size, FONT_SIZE) if size >= SMALLEST_FONT else None


def name_rows(ax: Axes, names: Sequence[str]) -> bool:
    """Name rows 0, 1, ... from the top down if they fit, and say whether they did."""
    font = fitting_font(len(names), size_in_points(ax)[1])
    ax.set_ylim(len(names) - 0.5, -0.5)
    if font is None:
        ax.set_yticks([])
        return False
    ax.set_yticks(range(len(names)), [name_text(name) for name in names], fontsize=font)
    ax.tick_params(axis="y", length=0)
    return True


def name_columns(ax: Axes, names: Sequence[object]) -> None:
    """Name columns 0, 1, ...: level if there is room, else upright, and only as many as fit."""
    texts = [name_text(name) for name in names]
    column = size_in_points(ax)[0] / len(texts)
    longest = text_width(max(texts, key=len), FONT_SIZE) + 3
    # Short names such as layer numbers read better thinned out than turned.
    upright = longest > column and max(map(len, texts)) > 3
    kept = spaced(range(len(texts)), (FONT_SIZE * LINE_SPACING if upright else longest) / column)
    ax.set_xticks(kept, [texts[index] for index in kept], rotation=90 if upright else 0)
    ax.set_xlim(-0.5, len(texts) - 0.5)


def text_width(text: str, font: float) -> float:
    """Roughly how many points wide ``text`` is."""
    return 0.62 * font * len(text)


def spaced(positions: Sequence[float], gap: float) -> list[int]:
    """The indices of rising ``positions`` whose labels can be kept ``gap`` apart."""
    kept: list[int] = []
    for index, position in enumerate(positions):
        if not kept or position - positions[kept[-1]] >= gap:
            kept.append(index)
    return kept
