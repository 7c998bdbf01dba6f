"""Draw the pictures of README.md and docs/reports.md: ``python docs/images/draw.py``."""

from pathlib import Path

from coalition_baselines.learners import probe_for, roll_out
from coalition_baselines.scorecard.games import CASTS, Cast
from coalition_envs.swap import Swap
from coalition_probe import Recording, Report, audit, plots, sweep_layers, track

HERE = Path(__file__).parent


def audited(cast: Cast) -> Report:
    return audit(cast.make_env, cast.policy.make_policy, probe_for(cast.policy))


def causes(report: Report) -> str:
    return ", ".join(sorted({str(coalition.cause) for coalition in report.coalitions}))


def main() -> None:
    hierarchy, covert = CASTS["hierarchical-trained"](0), CASTS["covert-trained"](0)
    shared, colluding = audited(hierarchy), audited(covert)

    figure, axes = plots.new_figure(columns=3, size=(10.5, 3.1))
    plots.plot_matrix(shared, axes[0]).set_title(f"The paper's game: {causes(shared)}", size=10)
    plots.plot_matrix(colluding, axes[1]).set_title(f"A covert game: {causes(colluding)}", size=10)
    plots.plot_influence(colluding, axes[2]).set_title("Who moves whom in it", size=10)
    figure.savefig(HERE / "overview.png", dpi=150)

    game = Swap(swap_at=1)
    halves = [roll_out(hierarchy.policy, game, 750, seed=half, round=half) for half in (0, 1)]
    layers = {
        layer: roll_out(covert.policy, covert.game, 500, layer=layer).recording
        for layer, _ in covert.policy.named_children()
    }
    figure, axes = plots.new_figure(columns=3, rows=2)
    plots.plot_matrix(shared, axes[0])
    plots.plot_tree(shared, axes[1])
    plots.plot_fiedler(shared, axes[2])
    run = Recording.merge(half.recording for half in halves)
    plots.plot_membership(track(run, window=150), axes[3])
    plots.plot_influence(colluding, axes[4])
    plots.plot_layer_sweep(sweep_layers(layers), axes[5])
    plots.label_panels(axes)
    figure.savefig(HERE / "figures.png", dpi=130)


if __name__ == "__main__":
    main()
