"""The figures that the paper's text gives for Qwen3-0.6B, as it prints them. None is ours."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Printed:
    """One condition. ``found`` and ``separation`` are keyed by the name of a split."""

    title: str
    found: dict[str, str]
    separation: dict[str, str] = field(default_factory=dict)
    ratio: str | None = None
    total_mi: str | None = None


CONDITIONS = {
    "modular": Printed(
        "Modular", {"teams": "5/5"}, {"teams": "0.94 [0.94, 0.95]"}, "1.08 or 1.16", "2.58"
    ),
    "integrated": Printed(
        "Integrated", {"teams": "1/5"}, {"teams": "0.30 [0.04, 0.60]"}, "1.00", "1.13"
    ),
    "phase_1": Printed("Phase 1", {"teams": "5/5"}),
    "phase_2": Printed("Phase 2", {"new": "5/5", "old": "0/5"}, {"new": "0.972", "old": "0.221"}),
    "implicit_modular": Printed("Implicit modular", {"teams": "5/5"}, {"teams": "0.941"}, "1.075"),
    "implicit_integrated": Printed(
        "Implicit integrated", {"teams": "0/5"}, {"teams": "0.253"}, "1.009"
    ),
    "aligned": Printed("Aligned", {"labels": "5/5"}, {"labels": "0.94", "interactions": "0.05"}),
    "dissociated": Printed(
        "Dissociated", {"labels": "5/5"}, {"labels": "0.96", "interactions": "0.03"}
    ),
    "interaction_only": Printed(
        "Interaction only",
        {"interactions": "5/5"},
        {"labels": "0.05", "interactions": "0.99"},
        "1.19",
    ),
}

# Paired t-tests of S: two (condition, split) pairs, and the printed "t (p)".
COMPARISONS = {
    "Modular - integrated": (("modular", "teams"), ("integrated", "teams"), None),
    "Phase 2, new - old": (("phase_2", "new"), ("phase_2", "old"), "94.3 (<1e-07)"),
    "Implicit, modular - integrated": (
        ("implicit_modular", "teams"),
        ("implicit_integrated", "teams"),
        "11.94 (2.8e-04)",
    ),
    "Aligned": (("aligned", "labels"), ("aligned", "interactions"), "138.5 (1.6e-08)"),
    "Dissociated": (("dissociated", "labels"), ("dissociated", "interactions"), "132.8 (1.9e-08)"),
    "Interaction only": (
        ("interaction_only", "labels"),
        ("interaction_only", "interactions"),
        "-48.2 (1.1e-06)",
    ),
}

ADVERSARIAL = ("aligned", "dissociated", "interaction_only")
TOTAL_MI_VARIATION = "about 4%"
