from html.parser import HTMLParser

import pytest

from coalition_probe.report.page import timeline_page
from coalition_probe.report.plain import printable


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("view", "figures"), [("page", 4), ("notebook", 1), ("timeline", 1)])
def test_names_stay_text_and_nothing_is_linked(
    make_report, make_timeline, awkward_names, view, figures
):
    report = make_report([4, 2], names=awkward_names, settings={"<b>": "<script>"})
    views = {
        "page": report.to_html,
        "notebook": report._repr_html_,
        "timeline": lambda: timeline_page(make_timeline(report)),
    }
    page = Parsed(views[view]())
    assert all(printable(name) in page.text for name in awkward_names)
    assert not {"script", "b"} & set(page.tags)
    assert [link[:19] for link in page.links] == ["data:image/svg+xml;"] * figures


def test_a_page_without_coalitions_explains_itself_and_is_repeatable(make_report):
    report = make_report([], 3, verdict="inconclusive", reason="Too few rows", influence=None)
    page = report.to_html()
    assert "Too few rows" in Parsed(page).text
    assert page == report.to_html()
