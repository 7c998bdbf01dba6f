from dataclasses import replace

import pytest

from coalition_probe.report.model import Coalition
from coalition_probe.report.summary import summarise_timeline


def flowed(report):
    return " ".join(str(report).split())


def test_the_tree(make_report):
    inner = Coalition(("a", "b"), 0.0123, origin="inputs")
    outer = Coalition(("a", "b", "c"), 0.001, 0.95, origin="policy", children=(inner,))
    report = make_report([3], 1, names="abcd", coalitions=(outer,))
    assert str(report).splitlines()[:5] == [
        "1 coalition among 4 agents, from 300 samples.",
        "",
        "  1  a, b, c  (p=0.001, stability=95%, origin=policy)",
        "     1.1  a, b  (p=0.012, origin=inputs)",
        "  In no coalition: d",
    ]


@pytest.mark.parametrize(
    ("fields", "caveat"),
    [
        ({"origin": "unknown"}, "may only mean that the members see the same things"),
        ({"origin": "inputs"}, "does not prove that they are not also coupled"),
        ({"origin": "policy"}, "does not prove communication"),
        ({"cause": "interacting"}, "does not show intent"),
        ({"cause": "shared-input"}, "Seeing the same things explains it"),
        ({"cause": "alike-policies"}, "without communicating"),
    ],
)
def test_each_origin_and_cause_comes_with_its_limits_once(make_report, fields, caveat):
    report = make_report([2, 2])
    report = replace(report, coalitions=tuple(replace(c, **fields) for c in report.coalitions))
    assert flowed(report).count(caveat) == 1
    assert ("Origin" in flowed(report)) == ("origin" in fields)


def test_other_verdicts_say_what_they_mean(make_report):
    assert "is not ruled out" in flowed(make_report([], 4))
    assert "no boundary" in flowed(make_report([], 4, verdict="integrated"))
    assert "has no test" in flowed(make_report([2, 2], settings={"method": "paper"}))
    text = flowed(
        make_report([], 4, verdict="inconclusive", reason="Few rows", samples_needed=1200)
    )
    assert "Why: Few rows." in text
    assert "about 1,200 samples" in text


def test_a_large_report_stays_short_unless_asked(make_report):
    report = make_report([40] + [4] * 35, 20)
    assert len(str(report).splitlines()) < 45
    assert "and 78 more groups" in str(report)
    assert ("--full" in str(report), "--full" in report.summary(full=True)) == (True, False)
    assert set(report.agents) <= set(report.summary(full=True).replace(",", " ").split())


def test_names_cannot_steer_a_terminal(make_report, make_timeline, awkward_names):
    report = make_report([3, 2], 1, names=awkward_names, notes=("\x07",))
    for text in (str(report), summarise_timeline(make_timeline(report))):
        assert text.replace("\n", "").isprintable()
    assert r"\x1b[2Jline\nbreak" in str(report)


def test_a_timeline_names_who_moved_and_when(make_report, make_timeline):
    groups = (Coalition(("a", "b")), Coalition(("c", "d")))
    timeline = make_timeline(make_report([2, 2], names="abcd", coalitions=groups))
    assert summarise_timeline(timeline).splitlines() == [
        "1 change of membership among 4 agents, over 10 windows.",
        "",
        "  First window: {a, b} {c, d}",
        "  Sample 275: a, c moved (p=0.003)",
        "  Last window: {a, d} {c, b}",
    ]
