"""Building HTML as a tree of elements, so that text can never turn into markup."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

import matplotlib
from matplotlib.axes import Axes

from coalition_probe.plots.style import new_figure

# Even if something slipped into the page, the browser would run and fetch nothing.
CONTENT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def tag(name: str, /, *content: str | Element, **attributes: str) -> Element:
    """An element holding text and other elements. Write ``class_`` for ``class``."""
    keys = (key.rstrip("_").replace("_", "-") for key in attributes)
    element = Element(name, dict(zip(keys, attributes.values(), strict=True)))
    for part in content:
        if not isinstance(part, str):
            element.append(part)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + part
        else:
            element.text = (element.text or "") + part
    return element


def table(columns: Sequence[str], rows: Iterable[Sequence[str | Element]]) -> Element:
    """A table that scrolls sideways when the screen is too narrow."""
    head = tag("thead", tag("tr", *(tag("th", column, scope="col") for column in columns)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body), class_="scroll")


def picture(draw: Callable[[Axes], object], caption: str, *, wide: bool = False) -> Element:
    """A captioned figure, drawn on a new axis and embedded as an SVG image."""
    figure, (ax,) = new_figure(size=(8.8, 3.8) if wide else (4.4, 3.8))
    image = io.BytesIO()
    # The browser sets the text, so names in scripts that matplotlib's font lacks still show.
    # A fixed salt and no date make the same report give the same bytes.
    settings = matplotlib.rc_context(
        {"svg.fonttype": "none", "svg.hashsalt": "coalitions", "svg.image_inline": True}
    )
    with settings, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        draw(ax)
        figure.savefig(image, format="svg", dpi=200, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
    parts = tag("img", src=source, alt=caption), tag("figcaption", caption)
    return tag("figure", *parts, class_="wide" if wide else "narrow")


def fragment(*content: Element) -> str:
    """HTML to put inside another page. Its styles touch nothing outside it."""
    return _text(tag("div", _styles(), *content, class_="coalition-report"))


def document(title: str, *content: Element) -> str:
    """A whole page that needs no other file, no script and no network."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=CONTENT_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        _styles(),
    )
    footer = tag("footer", f"Made by hidden-coalitions {version('hidden-coalitions')}")
    body = tag("body", tag("main", *content, footer, class_="coalition-report"))
    return f"<!DOCTYPE html>\n{_text(tag('html', head, body, lang='en'))}\n"


def _styles() -> Element:
    return tag("style", files("coalition_probe.report").joinpath("page.css").read_text("utf-8"))


def _text(element: Element) -> str:
    return tostring(element, encoding="unicode", method="html")
