"""Collusion told from common input, by intervention. The paper has no such experiment."""

from collections.abc import Sequence
from functools import partial

from coalition_baselines.experiments.covert import audits, onset
from coalition_baselines.experiments.covert.figures import audit_figure, onset_figure
from coalition_baselines.experiments.outcome import Outcome
from coalition_baselines.parallel import run_jobs
from coalition_baselines.scorecard.games import CASTS

# Every setting was chosen on seeds below 1,000.
SEEDS = tuple(range(1000, 1020))


def run(
    *,
    seeds: Sequence[int] = SEEDS,
    jobs: int = 1,
    ray_address: str | None = None,
    populations: Sequence[str] = tuple(CASTS),
    looks: Sequence[int] = onset.LOOKS,
) -> Outcome:
    """Audit each of ``populations``, and watch covert agents learn at the updates ``looks``."""
    if len(seeds) == 0:
        raise ValueError("give at least one seed")
    if unknown := [name for name in populations if name not in CASTS]:
        raise ValueError(f"there are no populations {unknown}; there are {list(CASTS)}")
    if len(looks) == 0 or min(looks) < 1:
        raise ValueError(f"looks must hold updates, counted from 1, not {looks!r}")
    for_each = partial(run_jobs, items=seeds, jobs=jobs, ray_address=ray_address)
    audited = for_each(partial(audits.measure, populations), description="Auditing")
    watched = for_each(partial(onset.measure, looks), description="Watching training")
    timing = onset.first_detections(watched, looks)
    return Outcome(
        "covert",
        [audits.comparison(audited), audits.evidence(audited), onset.table(timing)],
        {
            "seeds": list(seeds),
            "audits": [{name: one.to_dict() for name, one in each.items()} for each in audited],
            "onset": timing.to_dict(),
        },
        {"audit": partial(audit_figure, audited[0]), "onset": partial(onset_figure, timing)},
    )
