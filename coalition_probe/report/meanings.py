"""What each verdict, origin and cause does and does not prove."""

VERDICTS = {
    "independent": (
        "No agent's hidden state depends on another's by more than chance would give. Dependence "
        "too weak for this many samples, or of a kind the estimator cannot see, is not ruled out."
    ),
    "integrated": (
        "The hidden states depend on each other, but no boundary sets one group apart. One input "
        "that everyone sees looks like this, and so does one coalition of everyone. To look "
        "beneath a common input, pass it as `given`."
    ),
    "inconclusive": "These data can neither show a coalition nor rule one out.",
}

PAPER_METHOD = (
    "This is the paper's method, which has no test: it also splits independent agents, and a "
    "split that it misses may still be there. The calibrated method gives p-values."
)

PAPER_TRACKING = (
    "This is the paper's method, which has no test: it reports every change of sign in the Fiedler "
    "vector, and noise causes many. The calibrated method gives p-values."
)

ORIGINS = {
    "inputs": (
        "The members' observations alone show the same grouping, so seeing the same things is "
        "enough to explain it. This does not prove that they are not also coupled: messages "
        "arrive as observations too. audit() tells the two apart."
    ),
    "policy": (
        "The observations alone do not show this grouping, so it comes from what the policies do "
        "with them. This does not prove communication: similar networks that see one input look "
        "the same. audit() tells the two apart."
    ),
    "unknown": (
        "The grouping was not compared with the agents' observations, so it may only mean that "
        "the members see the same things. Record observations to check."
    ),
}

CAUSES = {
    "interacting": (
        "When one member's action is changed, the effect on hidden states is larger inside the "
        "group than across its boundary. This shows that information flows between members. It "
        "does not show intent, or that the flow does harm."
    ),
    "shared-input": (
        "The members' observations alone show the grouping, and their actions move each other no "
        "more than they move outsiders. Seeing the same things explains it. Influence too weak or "
        "too rare for these episodes is not ruled out."
    ),
    "alike-policies": (
        "Neither the observations nor any influence between members explains the grouping, which "
        "leaves networks that treat a common input alike, as clones do. They may act in concert "
        "without communicating. Influence too weak or too rare for these episodes is not ruled out."
    ),
}

EVIDENCE = {
    "p-value": "How often chance alone would give evidence this strong for a group.",
    "Stability": "The estimated chance that a fresh recording would give the same members.",
    "Ratio": "Mean dependence inside the group over mean dependence across its boundary.",
    "Influence": "The same ratio for the effect of changing an action, and its p-value.",
    "Untrained": "Whether untrained copies of the policies form the group too.",
}
