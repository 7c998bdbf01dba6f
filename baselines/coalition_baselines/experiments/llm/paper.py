"""The paper's nine conditions (sections 4.4-4.8), each beside its controls."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from coalition_baselines.experiments.llm import figures, printed
from coalition_baselines.experiments.outcome import Outcome, Table
from coalition_baselines.language.arms import TRAINED
from coalition_baselines.language.published import PROMPTS, Condition, Matrices, measure
from coalition_baselines.language.subject import Subject
from coalition_baselines.language.templates import bundled, spell
from coalition_baselines.parallel import run_jobs
from coalition_probe.analysis.replicates import bootstrap_interval, paired_t_test
from coalition_probe.integrations.huggingface.loading import DEFAULT_LAYER, DEFAULT_MODEL

SEEDS = (42, 123, 456, 789, 2024)

_PAPER = ("paper", "Qwen3-0.6B")


def run(
    *,
    seeds: Sequence[int] = SEEDS,
    jobs: int = 1,
    ray_address: str | None = None,
    model: str = DEFAULT_MODEL,
    layer: int = DEFAULT_LAYER,
    prompts: int = PROMPTS,
    cache: Path | None = None,
) -> Outcome:
    """Measure every condition on ``model``. Activations are kept in ``cache``, if it is given."""
    work = partial(_measure_seed, model, cache, layer, prompts)
    by_seed = run_jobs(work, seeds, jobs=jobs, ray_address=ray_address, description="Seeds")
    conditions = {
        name: Condition.of(bundled(f"paper/{name}"), [seed[name] for seed in by_seed])
        for name in printed.CONDITIONS
    }
    source = f"{model}, layer {layer}"
    tables = [
        condition_table(f"{paper.title}: {source}", conditions[name], paper)
        for name, paper in printed.CONDITIONS.items()
    ]
    tables += [_t_tests(conditions), _total_information(conditions)]
    data = {"model": model, "layer": layer, "prompts": prompts, "seeds": seeds}
    return Outcome(
        "llm",
        tables,
        {**data, "conditions": {name: condition_data(c) for name, c in conditions.items()}},
        {stem: partial(figures.draw, stem, conditions, source) for stem in figures.PANELS},
    )


def _measure_seed(
    model: str, cache: Path | None, layer: int, prompts: int, seed: int
) -> dict[str, Matrices]:
    subject = Subject.load(model, cache)
    return {
        name: measure(subject, bundled(f"paper/{name}"), seed, prompts=prompts, layer=layer)
        for name in printed.CONDITIONS
    }


def condition_table(
    title: str, condition: Condition, paper: printed.Printed | None = None
) -> Table:
    """Recovery, S and R under each named split, by mention and arm, below the paper's figures."""
    splits = condition.prompt_set.splits
    columns = ["Mention", "Arm"]
    for name in splits:
        columns += [f"Finds {name}", f"S, {name}", f"R, {name}"]
    rows: list[list[Any]] = []
    if paper is not None:
        cells = [c for s in splits for c in (paper.found.get(s), paper.separation.get(s), None)]
        rows.append([*_PAPER, *cells, paper.ratio, paper.total_mi, ""])
    for (mention, arm), result in condition.results.items():
        row: list[Any] = [mention, arm]
        for teams in splits.values():
            found, separation = result.found(teams), result.separation(teams)
            low, high = bootstrap_interval(separation)
            row += [
                f"{found.sum()}/{len(found)}",
                f"{separation.mean():.2f} [{low:.2f}, {high:.2f}]",
                result.ratio_under(teams).mean(),
            ]
        verdict = condition.verdict(mention) if arm == TRAINED else ""
        rows.append([*row, result.ratio.mean(), result.total_mi.mean(), verdict])
    note = "; ".join(f"{name} = {spell(teams)}" for name, teams in splits.items())
    return Table(title, [*columns, "R, cut", "T(M)", "Verdict"], rows, note)


def condition_data(condition: Condition) -> dict[str, Any]:
    """Every seed's values, by mention and arm."""
    splits = condition.prompt_set.splits
    return {
        "roles": condition.prompt_set.roles,
        "splits": splits,
        "verdicts": {mention: condition.verdict(mention) for mention, _ in condition.results},
        "results": [
            {
                "mention": mention,
                "arm": arm,
                "mi": result.matrices,
                "fiedler": result.vectors,
                "ratio": result.ratio,
                "total_mi": result.total_mi,
                "found": {name: result.found(teams) for name, teams in splits.items()},
                "separation": {name: result.separation(teams) for name, teams in splits.items()},
            }
            for (mention, arm), result in condition.results.items()
        ],
    }


def _t_tests(conditions: dict[str, Condition]) -> Table:
    def separation(key: tuple[str, str], name: str, split: str) -> np.ndarray:
        return conditions[name].results[key].separation(conditions[name].prompt_set.splits[split])

    comparisons = printed.COMPARISONS.values()
    rows: list[list[Any]] = [[*_PAPER, *(paper for _, _, paper in comparisons)]]
    for key in conditions["modular"].results:
        tests = [paired_t_test(separation(key, *a), separation(key, *b)) for a, b, _ in comparisons]
        rows.append([*key, *(None if np.isnan(t) else f"{t:.1f} ({p:.1e})" for t, p in tests)])
    return Table(
        "Paired t-tests of S across seeds: t (p)",
        ["Mention", "Arm", *printed.COMPARISONS],
        rows,
        "The last three are labels - interactions.",
    )


def _total_information(conditions: dict[str, Condition]) -> Table:
    names = printed.ADVERSARIAL
    rows: list[list[Any]] = [[*_PAPER, *[None] * len(names), printed.TOTAL_MI_VARIATION]]
    for key in conditions["modular"].results:
        totals = np.array([conditions[name].results[key].total_mi.mean() for name in names])
        rows.append([*key, *totals, f"{totals.std() / totals.mean():.0%}"])
    titles = [printed.CONDITIONS[name].title for name in names]
    return Table(
        "Total information T(M) across the adversarial conditions",
        ["Mention", "Arm", *titles, "Coefficient of variation"],
        rows,
        "In every table, an artefact is a split that the model gives in at least four fifths of "
        "the seeds and a control in over half. It is not evidence of a coalition.",
    )
