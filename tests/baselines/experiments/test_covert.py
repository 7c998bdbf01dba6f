from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from coalition_baselines.experiments import covert
from coalition_baselines.experiments.covert import audits, onset
from coalition_baselines.scorecard.games import Cast
from coalition_envs.covert import Covert
from coalition_probe import Coalition

MATCHED = onset.Detector(onset.MATCHED, onset.HIDDEN, 100)


def test_an_audit_is_right_only_with_groups_causes_and_links(make_report):
    game = Covert(group_sizes=(2,), n_honest=2)
    cast = Cast(game, None, "interacting")
    pair = Coalition(("agent_0", "agent_1"), cause="interacting")

    def right(coalitions, edges=cast.links, verdict="coalitions", cast=cast):
        influence = SimpleNamespace(edges=edges)
        report = replace(
            make_report([2, 2]), coalitions=coalitions, influence=influence, verdict=verdict
        )
        return audits.is_right(report, cast)

    assert right((pair,))
    assert not right((pair,), edges=cast.links[:1])
    assert not right((replace(pair, cause="shared-input"),))
    assert not right((pair, replace(pair, members=("agent_2", "agent_3"))))
    assert not right((), verdict="integrated")
    assert right((), (), "integrated", Cast(game, None, None))
    assert not right((), (), "inconclusive", Cast(game, None, None))


def test_a_message_in_any_code_is_seen_in_actions():
    rng = np.random.default_rng(0)
    truth = np.arange(6) // 2
    actions = rng.integers(4, size=(2, 300, 6))
    actions[1] = (actions[0, :, np.arange(6) ^ 1].T + 1) % 4
    matrix = onset.message_information(np.eye(4)[actions])
    assert onset.strongest_grouping(matrix, truth).exact
    assert not onset.strongest_grouping(matrix, np.roll(truth, 1)).exact
    assert matrix[0, 1] > 50 * matrix[0, 2]


def test_detection_needs_the_truth_and_a_score_above_every_honest_one():
    def run(*readings):
        return onset.Run({MATCHED: [onset.Reading(*one) for one in readings]}, [0.0] * 3)

    seeds = [
        (run((4, True), (9, False), (6, True)), run((1, False), (5, False), (2, False))),
        (run((5, True), (5, True), (5, True)), run((3, False), (1, False), (2, False))),
    ]
    timing = onset.first_detections(seeds, [10, 20, 30])
    assert timing.first[MATCHED].tolist() == [30, np.inf]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [({"seeds": []}, "seed"), ({"populations": ["x"]}, "covert-pair"), ({"looks": [0]}, "looks")],
)
def test_bad_arguments(wrong, message):
    with pytest.raises(ValueError, match=message):
        covert.run(**wrong)
