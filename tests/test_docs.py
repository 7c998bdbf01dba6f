"""The manual is run, and held to the product."""

import importlib
import re
from pathlib import Path

import pytest
import typer.main

from coalition_baselines.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC_MODULES = [
    "coalition_probe",
    "coalition_probe.plots",
    "coalition_envs",
    "coalition_baselines.learners",
]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    """The fenced blocks of a language, each padded so that tracebacks give the page's lines."""
    text = page.read_text("utf-8")
    for match in re.finditer(rf"^```{language}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE):
        yield "\n" * text.count("\n", 0, match.start(1)) + match[1]


def commands(command, name="coalition"):
    yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")


@each_page
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for code in blocks(page, "python"):
        exec(compile(code, page, "exec"), namespace)


@each_page
def test_excerpts_are_from_the_examples(page):
    examples = "\n".join(path.read_text("utf-8") for path in (ROOT / "examples").rglob("*.py"))
    lines = [line for code in blocks(page, "py") for line in code.splitlines()]
    statements = [re.sub(r"(^|\s)#.*", "", line).strip() for line in lines]
    assert [line for line in statements if line != "..." and line not in examples] == []


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("module", PUBLIC_MODULES)
def test_the_api_page_lists_exactly_the_public_names(module):
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    section = text.split(f"## `{module}`\n")[1].split("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
    listed = re.findall(r"`(\w+)[^`]*`", first_cells)
    assert sorted(listed) == sorted(importlib.import_module(module).__all__)


def test_every_command_and_option_is_in_the_manual():
    manual = "\n".join(page.read_text("utf-8") for page in PAGES)
    for name, command in commands(typer.main.get_command(app)):
        options = [flag for option in command.params for flag in option.opts if flag[0] == "-"]
        assert [words for words in (name, *options) if words not in manual] == []
