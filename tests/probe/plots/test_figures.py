from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from coalition_probe import plots
from coalition_probe.plots.membership import lasting_identities

POPULATIONS = {
    "4": ([2, 2], 0),
    "200": ([60, 40, 30, 20, 12, 8, 4, 2], 24),
    "pairs": ([2] * 100, 0),
}
KINDS = ["matrix", "tree", "fiedler", "fiedler_seeds", "influence", "membership"]


@pytest.fixture
def ax():
    figure, (ax,) = plots.new_figure(size=(4.4, 3.8))
    FigureCanvasAgg(figure)
    return ax


@pytest.fixture
def draw(ax, make_timeline):
    def draw(kind, report):
        if kind == "fiedler_seeds":
            vectors = [report.cut.vector] * 2
            plots.plot_fiedler_seeds(vectors, ax, agents=report.agents, groups=report.groups)
        else:
            source = make_timeline(report) if kind == "membership" else report
            assert getattr(plots, f"plot_{kind}")(source, ax) is ax
        ax.figure.canvas.draw()

    return draw


def texts(labels):
    return [label.get_text() for label in labels]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("population", POPULATIONS)
@pytest.mark.parametrize("kind", KINDS)
def test_labels_are_readable_and_never_collide(make_report, draw, ax, kind, population):
    before = dict(matplotlib.rcParams.find_all("font|axes"))
    draw(kind, make_report(*POPULATIONS[population]))
    for labels in (ax.get_xticklabels(), ax.get_yticklabels(), ax.texts):
        assert all(label.get_fontsize() >= 5 for label in labels)
        boxes = [label.get_window_extent().padded(-1) for label in labels]
        assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert dict(matplotlib.rcParams.find_all("font|axes")) == before


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("kind", KINDS)
def test_names_are_not_read_as_mathematics(make_report, draw, ax, kind):
    draw(kind, make_report([2, 2], names=[r"$\frac{$", "b\x00", "c" * 300, "d"]))
    shown = texts([*ax.get_xticklabels(), *ax.get_yticklabels(), *ax.texts])
    assert r"\$\frac{\$" in shown
    assert max(map(len, shown)) < 30


def test_the_matrix_is_reordered_with_its_names(make_report, ax):
    report = make_report([4, 3], 2)
    plots.plot_matrix(report, ax)
    names = texts(ax.get_yticklabels())
    rows = [report.agents.index(name) for name in names]
    assert names == [*report.groups[0], *report.groups[1], *report.unaffiliated]
    np.testing.assert_array_equal(ax.images[0].get_array().filled(0), report.mi[rows][:, rows])
    boxes = [(box.get_x() + 0.5, box.get_width()) for box in ax.patches]
    assert boxes == [(0, 4), (0, 2), (2, 2), (4, 3)]


@pytest.mark.parametrize("size", [(4.4, 3.8), (3.6, 3.0), (4.8, 4.0)])
def test_a_square_panel_keeps_its_labels_on_the_page(make_report, size):
    figure, (ax,) = plots.new_figure(size=size)
    plots.plot_matrix(make_report([], 12), ax)
    figure.draw_without_rendering()
    drawn = figure.get_tightbbox()
    assert figure.bbox_inches.contains(*drawn.min)
    assert figure.bbox_inches.contains(*drawn.max)


def test_a_bare_matrix_is_checked_against_its_names(ax):
    with pytest.raises(ValueError, match="square"):
        plots.plot_matrix(np.ones((2, 3)), ax)
    with pytest.raises(ValueError, match="'c'"):
        plots.plot_matrix(np.ones((2, 2)), ax, agents="ab", groups=["ac"])


def test_the_tree_folds_agents_that_do_not_fit(make_report, ax):
    report = make_report([100, 80], 20)
    plots.plot_tree(report, ax)
    first = report.groups[0][0]
    assert texts(ax.get_yticklabels())[::4] == [f"1.1: {first} and 49 more", "20 in no coalition"]


def test_each_fiedler_value_is_on_its_agents_row(make_report, ax):
    report = make_report([3, 2], 1)
    plots.plot_fiedler(report, ax)
    names = texts(ax.get_yticklabels())
    points = np.concatenate([dots.get_offsets() for dots in ax.get_legend_handles_labels()[0]])
    drawn = {names[int(row)]: value for value, row in points}
    assert drawn == dict(zip(report.agents, report.cut.vector, strict=True))


def test_seeds_are_drawn_with_one_sign(ax):
    plots.plot_fiedler_seeds([[0.5, -0.4], [-0.5, 0.4]], ax)
    assert ax.collections[2].get_offsets()[:, 1].tolist() == [-0.4, -0.4]


def test_arrows_run_from_the_actor_to_the_moved(make_report, ax):
    report = make_report([3, 2], 1)
    plots.plot_influence(report, ax)
    name_at = {tuple(label.xy): label.get_text() for label in ax.texts}
    arrows = {tuple(name_at[tuple(end)] for end in arrow._posA_posB) for arrow in ax.patches}
    assert arrows == set(report.influence.edges)


def test_a_window_that_spans_a_change_is_drawn_as_its_two_sides(make_report, make_timeline, ax):
    report = make_report([3, 3])
    timeline = make_timeline(report)
    mixed = [replace(w, groups=()) if w.start < 275 < w.stop else w for w in timeline.windows]
    plots.plot_membership(replace(timeline, windows=mixed), ax)
    mesh = ax.collections[0]
    starts = mesh.get_coordinates()[0, :-1, 0]
    np.testing.assert_array_equal(mesh.get_array()[0], starts >= 275)
    assert not mesh.get_array()[1].any()


def test_a_group_keeps_its_colour_through_moves_gaps_and_reordering():
    partitions = [["abc", "def"], ["efa", "dbc"], [], ["dbc", "gh"]]
    identities = lasting_identities("abcdefgh", partitions)
    assert identities[[0, 1, 3, 6]].tolist() == [
        [0, 1, -1, -1],
        [0, 0, -1, 0],
        [1, 0, -1, 0],
        [-1, -1, -1, 2],
    ]


def test_the_sweep_shades_only_layers_with_coalitions(make_report, ax):
    reports = {"first": make_report([], 4), "second": make_report([2, 2])}
    plots.plot_layer_sweep(SimpleNamespace(reports=reports, best="second"), ax)
    within, across, best = ax.lines
    assert within.get_ydata()[1] == pytest.approx(0.31, abs=0.01)
    assert across.get_ydata()[1] == pytest.approx(0.01, abs=0.01)
    assert [span.get_x() for span in ax.patches] == [0.5]
    assert list(best.get_xdata()) == [1]


def test_without_an_axis_pyplot_gets_the_figure(make_report):
    import matplotlib.pyplot as plt

    figure = plots.plot_tree(make_report([2, 2])).figure
    assert isinstance(figure, Figure)
    assert plt.gcf() is figure
    plt.close(figure)
