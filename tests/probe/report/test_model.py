import json
from dataclasses import replace

import numpy as np

from coalition_probe.report.model import Coalition


def test_json_is_strict_and_holds_the_documented_keys(make_report):
    pair = Coalition(("agent_0", "agent_1"), np.float32(0.5), ratio=np.inf)
    report = make_report([2], 2, coalitions=(pair,), settings={"units": np.int64(8)})
    report = replace(report, cut=replace(report.cut, ratio=np.inf, phi=np.nan))

    data = json.loads(report.to_json(), parse_constant=lambda text: f"not JSON: {text}")

    assert data == report.to_dict()
    assert data["coalitions"] == [
        {
            "members": ["agent_0", "agent_1"],
            "p_value": 0.5,
            "stability": None,
            "ratio": None,
            "origin": "unknown",
            "cause": None,
            "children": [],
            "influence_p_value": None,
            "influence_ratio": None,
            "in_twin": None,
        }
    ]
    assert (data["phi"], data["ratio"], data["schema_version"]) == (None, None, 1)
    assert (data["unaffiliated"], data["settings"]) == (["agent_2", "agent_3"], {"units": 8})
    assert np.isclose(data["total_mi"], np.sum(data["mi"]) / 2)


def test_coalitions_are_numbered_parents_first(make_report):
    numbered = make_report([4, 2]).numbered()
    sizes = [(label, len(coalition.members)) for label, coalition in numbered]
    assert sizes == [("1", 4), ("1.1", 2), ("1.2", 2), ("2", 2)]
