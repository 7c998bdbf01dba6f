"""The HTML page as a browser shows it."""

import pytest

from coalition_probe import analyze
from coalition_probe.report.page import timeline_page
from coalition_probe.report.plain import printable


def test_a_real_analysis_shows_verdict_coalitions_evidence_and_settings(visit, paired_states):
    report = analyze(paired_states)
    page = visit(report.to_html())
    assert page.inner_text("h1") == "2 coalitions among 6 agents, from 240 samples"
    rows = [row.split("\t") for row in page.locator("table").first.locator("tr").all_inner_texts()]
    assert rows[0][:4] == ["Coalition", "Members", "p-value", "Stability"]
    assert sorted(row[1] for row in rows[1:]) == ["agent_0, agent_3", "agent_1, agent_4"]
    assert float(rows[1][2].lstrip("<")) == pytest.approx(
        max(report.coalitions[0].p_value, 1e-6), rel=0.06
    )
    assert "method calibrated" in page.inner_text(".settings")


@pytest.mark.parametrize("width", [390, 1100])
def test_two_hundred_agents_fit_a_phone_and_a_desktop(visit, make_report, width):
    report = make_report([60, 40, 30, 20, 12, 8, 4, 2], 24)
    page = visit(report.to_html(), width)
    assert set(report.agents) <= set(page.inner_text("main").replace(",", " ").split())


@pytest.mark.parametrize("view", ["page", "notebook", "timeline"])
def test_names_stay_text(visit, make_report, make_timeline, awkward_names, view):
    report = make_report([4, 2], names=awkward_names)
    views = {
        "page": report.to_html,
        # A notebook gives the fragment no content policy to hide behind.
        "notebook": lambda: '<meta charset="utf-8">' + report._repr_html_(),
        "timeline": lambda: timeline_page(make_timeline(report)),
    }
    page = visit(views[view]())
    assert page.title() != "x"
    assert page.locator("script, [onerror]").count() == 0
    assert all(printable(name) in page.inner_text("body") for name in awkward_names)
