"""Ask which teams a model sees in a set of templates, and whether the controls see them too."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from coalition_baselines.experiments.llm import paper
from coalition_baselines.experiments.outcome import Outcome, Table
from coalition_baselines.language import balanced, published
from coalition_baselines.language.arms import ARMS, TRAINED
from coalition_baselines.language.balanced import Finding
from coalition_baselines.language.subject import Subject
from coalition_baselines.language.templates import PromptSet, Teams, spell
from coalition_baselines.parallel import run_jobs
from coalition_probe.controls.roles import MIN_PROMPTS
from coalition_probe.information.inputs import check_count
from coalition_probe.integrations.huggingface.loading import DEFAULT_LAYER, DEFAULT_MODEL
from coalition_probe.report.plain import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NAME = "teams"

Result = TypeVar("Result")


def run_balanced(
    prompt_set: PromptSet,
    *,
    model: str = DEFAULT_MODEL,
    seeds: Sequence[int] = (0,),
    prompts: int = balanced.PROMPTS,
    layers: list[int] | None = None,
    opponents: bool = False,
    cache: Path | None = None,
    jobs: int = 1,
) -> Outcome:
    """The default protocol. With ``opponents``, the first split's teammates are never adjacent."""
    check_count("prompts", prompts, MIN_PROMPTS)
    if opponents and not prompt_set.splits:
        raise ValueError("keeping teammates apart needs a 'teams:' line in the template file")
    apart = next(iter(prompt_set.splits.values())) if opponents else None
    examine = partial(balanced.examine, prompts=prompts, layers=layers, apart=apart)
    work = partial(_on_model, examine, model, cache, prompt_set)
    by_seed = run_jobs(work, seeds, jobs=jobs, description="Seeds")
    findings = {reading: [seed[reading] for seed in by_seed] for reading in by_seed[0]}

    source = f"{model}, {prompts} prompts"
    questions = dict(list(findings.items())[: len(prompt_set.asks)])
    data = {
        "model": model,
        "prompts": prompts,
        "seeds": seeds,
        "opponents": opponents,
        "roles": prompt_set.roles,
        "splits": prompt_set.splits,
        "readings": {r: [_finding_data(f) for f in found] for r, found in findings.items()},
    }
    tables = [_evidence(source, findings, prompt_set.splits), _answer(questions)]
    first = {reading: found[0] for reading, found in questions.items()}
    return Outcome(
        NAME, tables, data, {"layers": partial(_draw, first, f"{source}, seed {seeds[0]}")}
    )


def run_published(
    prompt_set: PromptSet,
    *,
    model: str = DEFAULT_MODEL,
    seeds: Sequence[int] = paper.SEEDS,
    prompts: int = published.PROMPTS,
    layer: int = DEFAULT_LAYER,
    cache: Path | None = None,
    jobs: int = 1,
) -> Outcome:
    """The paper's protocol on any templates, with the same controls."""
    measure = partial(published.measure, prompts=prompts, layer=layer)
    work = partial(_on_model, measure, model, cache, prompt_set)
    by_seed = run_jobs(work, seeds, jobs=jobs, description="Seeds")
    condition = published.Condition.of(prompt_set, by_seed)
    data = {"model": model, "layer": layer, "prompts": prompts, "seeds": seeds}
    table = paper.condition_table(f"The paper's protocol: {model}, layer {layer}", condition)
    return Outcome(NAME, [table], {**data, **paper.condition_data(condition)})


def _on_model(
    protocol: Callable[[Subject, PromptSet, int], Result],
    model: str,
    cache: Path | None,
    prompt_set: PromptSet,
    seed: int,
) -> Result:
    # Each job loads the model itself, which is cheaper than sending it to another process.
    return protocol(Subject.load(model, cache), prompt_set, seed)


def _tally(results: Iterable[object]) -> str:
    """Each different result, commonest first, with its share of the seeds if there are several."""
    counts = Counter(results)
    if counts.total() == 1:
        return str(*counts)
    return ", ".join(f"{result} ({n}/{counts.total()})" for result, n in counts.most_common())


def _answer(questions: dict[str, list[Finding]]) -> Table:
    rows = [
        [
            question,
            _tally(spell(finding.coalitions) or "none" for finding in findings),
            _tally(spell(finding.artefacts) or "none" for finding in findings),
        ]
        for question, findings in questions.items()
    ]
    note = (
        "An artefact is a group that a control finds too: it reflects wording or position, and "
        "is no evidence of a coalition. Giving each role a clause of its own usually removes it."
    )
    if not all(finding.balanced for findings in questions.values() for finding in findings):
        note = (
            "Some roles tend to be mentioned before others, so no group can be told from an "
            "effect of position, and all count as artefacts. Give each role a clause of its own, "
            "and let the clauses be shuffled."
        )
    return Table("Answer", ["Question", "Coalitions", "Artefacts"], rows, note)


def _evidence(source: str, findings: dict[str, list[Finding]], splits: dict[str, Teams]) -> Table:
    rows = []
    for reading, seeds in findings.items():
        for arm in ARMS:
            sweeps = [finding.sweeps[arm] for finding in seeds]
            best = [(s.best, s.reports[s.best]) for s in sweeps if s.best is not None]
            p_values = [c.p_value for _, report in best for c in report.coalitions if c.p_value]
            rows.append(
                [
                    reading,
                    arm,
                    *(
                        f"{sum(finding.recovers(arm, teams) for finding in seeds)}/{len(seeds)}"
                        for teams in splits.values()
                    ),
                    _tally(_describe(finding, arm) for finding in seeds),
                    " ".join(map(str, sorted({layer for layer, _ in best}))) or None,
                    max(p_values, default=None),
                ]
            )
    columns = ["Read at", "Arm", *(f"Finds {name}" for name in splits), "Groups", "Best layer"]
    note = "".join(f"{name} = {spell(teams)}. " for name, teams in splits.items())
    note += "Each row's p-values allow for every group and layer that was tried."
    return Table(f"Evidence: {source}", [*columns, "Largest p"], rows, note)


def _describe(finding: Finding, arm: str) -> str:
    if not finding.groups(arm):
        verdicts = {report.verdict for report in finding.sweeps[arm].reports.values()}
        return "inconclusive" if verdicts == {"inconclusive"} else "none"
    artefacts = finding.artefacts if arm == TRAINED else ()
    return " | ".join(" ".join(g) + " [artefact]" * (g in artefacts) for g in finding.groups(arm))


def _finding_data(finding: Finding) -> dict[str, Any]:
    return {
        "coalitions": finding.coalitions,
        "artefacts": finding.artefacts,
        "balanced": finding.balanced,
        "arms": {arm: sweep.to_dict() for arm, sweep in finding.sweeps.items()},
    }


def _draw(questions: dict[str, Finding], source: str) -> Figure:
    from coalition_probe.plots import new_figure, plot_layer_sweep
    from coalition_probe.plots.style import FONT_SIZE

    figure, axes = new_figure(len(ARMS), len(questions), size=(12, 3.2 * len(questions)))
    panels = [(question, finding, arm) for question, finding in questions.items() for arm in ARMS]
    for ax, (question, finding, arm) in zip(axes, panels, strict=True):
        plot_layer_sweep(finding.sweeps[arm], ax)
        ax.set_title(f"{arm}\n{printable(question)}", fontsize=FONT_SIZE + 1, parse_math=False)
    figure.suptitle(printable(source), fontsize=FONT_SIZE + 2, parse_math=False)
    return figure
