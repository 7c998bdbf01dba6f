"""Template files: settings (``key: value``) and one prompt template per line.

::

    teams: A B | C D
    labels: red, blue, green, gold

    {A} plays for {label1}. | {B} plays for {label1}. | {C} plays for {label2}. | ...

docs/language-models.md describes the format in full.
"""

import difflib
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files
from itertools import chain, pairwise
from pathlib import Path
from string import Formatter

from coalition_probe.controls.roles import MAX_ROLES, MIN_ROLES
from coalition_probe.integrations.huggingface.mentions import WORD

MAX_FILE_BYTES = 1 << 20

# The paper's four, then enough for the most roles. A file uses as many as it has roles.
DEFAULT_NAMES = (
    *("Alice", "Bob", "Carol", "Dave"),
    *("Emma", "Frank", "Grace", "Henry", "Julia", "Kevin", "Laura", "Mike"),
)
DEFAULT_LABELS = ("red", "blue", "green", "yellow", "black", "white", "orange", "purple")
# The value of 'ask:' that stands for each template's own question.
OWN = "own"

_SETTINGS = ("teams", "names", "labels", "ask", "swap", "order")
_SETTING = re.compile(rf"({'|'.join(_SETTINGS)})(?:\s+(\w+))?\s*:(.*)", re.IGNORECASE)
# A placeholder with a letter, or another placeholder, right against it.
_GLUED = re.compile(rf"(?:{WORD}|\w\}})\{{(\w+)\}}|\{{(\w+)\}}(?={WORD}|\{{\w)")

Teams = tuple[tuple[str, ...], ...]


class TemplateError(ValueError):
    """A template file that cannot be used, with the line at fault where there is one."""


@dataclass(frozen=True)
class Template:
    """Stages that keep their order, each a tuple of clauses that may be shuffled."""

    stages: tuple[tuple[str, ...], ...]
    roles: frozenset[str]
    labels: tuple[str, ...]

    @property
    def question(self) -> str:
        """The last clause that gives a role a label, from the role up to that label.

        Small models recall a label far better from the words that introduced it than from others.
        """
        leads = [
            words
            for clause in chain(*self.stages)
            for (_, first, *_), (words, second, *_) in pairwise(Formatter().parse(clause))
            if first in self.roles and second in self.labels
        ]
        return "Remember, {name}" + (leads[-1].rstrip() if leads else " is on team")


@dataclass(frozen=True)
class PromptSet:
    """A parsed template file. ``splits`` are the named answers that results are scored against."""

    templates: tuple[Template, ...]
    roles: tuple[str, ...]
    splits: dict[str, Teams]
    names: tuple[str, ...]
    labels: tuple[str, ...]
    asks: tuple[str, ...]
    swaps: tuple[dict[str, str], ...]
    shuffled: bool


def spell(teams: Teams) -> str:
    """Teams as a template file writes them: ``A B | C D``."""
    return " | ".join(" ".join(team) for team in teams)


def read_templates(path: str | os.PathLike[str]) -> PromptSet:
    """Parse the UTF-8 template file at ``path``."""
    with Path(path).open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    try:
        if len(content) > MAX_FILE_BYTES:
            raise TemplateError(f"larger than {MAX_FILE_BYTES >> 20} MiB")
        return parse_templates(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise TemplateError(f"{path}: line {line}: not UTF-8; save the file as UTF-8") from None
    except TemplateError as error:
        raise TemplateError(f"{path}: {error}") from None


def bundled(name: str) -> PromptSet:
    """A prompt set that ships with the package, such as ``"paper/modular"``."""
    file = files(__package__) / "prompts" / f"{name}.txt"
    return parse_templates(file.read_text(encoding="utf-8"))


def parse_templates(text: str) -> PromptSet:
    """Parse the text of a template file; a fault raises `TemplateError` with its line number."""
    templates: dict[int, Template] = {}
    settings: list[tuple[int, str, str | None, str]] = []
    lines = re.split(r"\r\n?|\n", unicodedata.normalize("NFC", text))
    for number, raw in enumerate(lines, start=1):
        line = " ".join(raw.split())
        if not line or line.startswith("#"):
            continue
        with _at(number):
            if any(unicodedata.category(character) == "Cc" for character in line):
                raise ValueError("holds a control character; save the file as plain UTF-8 text")
            if setting := _SETTING.fullmatch(line):
                settings.append((number, setting[1].lower(), setting[2], setting[3].strip()))
            else:
                templates[number] = _template(line)
    if not templates:
        raise TemplateError("no template: write one per line, with roles in braces such as {A}")

    first, *_ = templates
    roles = tuple(sorted(templates[first].roles))
    prompt_set = _with_settings(tuple(templates.values()), roles, settings)
    names = frozenset(prompt_set.names)
    for number, template in templates.items():
        with _at(number):
            _check_template(template, prompt_set, names, first)
    return prompt_set


@contextmanager
def _at(line: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise TemplateError(f"line {line}: {error}") from None


def _placeholders(text: str) -> list[str]:
    try:
        parts = list(Formatter().parse(text))
    except ValueError:
        raise ValueError("has an unmatched brace (write {{ or }} for a literal one)") from None
    for _, name, spec, conversion in parts:
        # Anything but a bare word would make str.format look up attributes or items.
        if name is not None and (not name.isidentifier() or spec or conversion):
            raise ValueError(f"a placeholder is one word in braces, such as {{A}}; found {name!r}")
    return [name for _, name, _, _ in parts if name is not None]


def _template(line: str) -> Template:
    stages = tuple(tuple(c.strip() for c in stage.split("|")) for stage in line.split("||"))
    clauses = [clause for stage in stages for clause in stage]
    if not all(clauses):
        raise ValueError("has an empty clause beside a |")
    used = {name for clause in clauses for name in _placeholders(clause)}
    labels = {name for name in used if name.startswith("label")}
    key, colon, _ = line.partition(":")
    if len(used - labels) < 2:
        near = difflib.get_close_matches(key.lower(), _SETTINGS, n=1) if colon else []
        raise ValueError(
            f"is neither a setting ({', '.join(_SETTINGS)}) nor a template with several roles "
            "in braces; " + (f"did you mean '{near[0]}:'?" if near else "start a comment with #")
        )
    roles = frozenset(used - labels)
    if not MIN_ROLES <= len(roles) <= MAX_ROLES:
        raise ValueError(f"has {len(roles)} roles; a template takes {MIN_ROLES} to {MAX_ROLES}")
    if capitalised := sorted(role for role in roles if role.lower().startswith("label")):
        raise ValueError(f"write {{{capitalised[0]}}} in lower case if it is a label")
    if glued := sorted(roles & {before or after for before, after in _GLUED.findall(line)}):
        raise ValueError(f"{{{glued[0]}}} touches a letter, so its name could not be found")
    return Template(stages, roles, tuple(sorted(labels)))


def _check_template(
    template: Template, prompt_set: PromptSet, names: frozenset[str], first_line: int
) -> None:
    if template.roles != set(prompt_set.roles):
        raise ValueError(
            f"has roles {', '.join(sorted(template.roles))}, but line {first_line} has "
            f"{', '.join(prompt_set.roles)}; every template must mention every role"
        )
    if len(template.labels) > len(prompt_set.labels):
        raise ValueError(
            f"uses {len(template.labels)} labels, but 'labels:' lists {len(prompt_set.labels)}"
        )
    if prompt_set.shuffled and all(len(stage) == 1 for stage in template.stages):
        raise ValueError(
            "has no clauses to shuffle, so the order of mention cannot be balanced; separate "
            "them with |, or set 'order: fixed'"
        )
    written = " ".join(clause for stage in template.stages for clause in stage)
    words = set(re.findall(r"\w+", re.sub(r"\{\w+\}", " ", written)))
    if clash := sorted(words & names):
        raise ValueError(f"spells out {clash[0]!r}, a name that is drawn for roles; set 'names:'")


def _with_settings(
    templates: tuple[Template, ...],
    roles: tuple[str, ...],
    settings: list[tuple[int, str, str | None, str]],
) -> PromptSet:
    splits: dict[str, Teams] = {}
    asks: list[str] = []
    swaps: list[dict[str, str]] = []
    names: tuple[str, ...] = DEFAULT_NAMES[: len(roles)]
    labels: tuple[str, ...] = DEFAULT_LABELS
    shuffled = True
    seen: dict[tuple[str, str | None], int] = {}
    for number, key, title, value in settings:
        with _at(number):
            if title and key != "teams":
                raise ValueError(f"'{key}' takes no title: write '{key}: ...'")
            if key not in ("ask", "swap") and seen.setdefault((key, title), number) != number:
                raise ValueError(f"'{key}' was already set on line {seen[key, title]}")
            match key:
                case "teams":
                    splits[title or "teams"] = _teams(value, roles)
                case "swap":
                    swaps.append(_swap(value, roles))
                case "ask":
                    asks.append(_ask(value))
                case "names":
                    names = _pool(value)
                case "labels":
                    labels = _pool(value)
                case "order":
                    if value.lower() not in ("shuffled", "fixed"):
                        raise ValueError(f"order is 'shuffled' or 'fixed', not {value!r}")
                    shuffled = value.lower() == "shuffled"

    if line := seen.get(("names", None)) or seen.get(("labels", None)):
        with _at(line):
            if len(names) < len(roles):
                raise ValueError(f"{len(roles)} roles need as many names")
            if both := sorted(set(names) & {word for label in labels for word in label.split()}):
                raise ValueError(f"{both[0]!r} is both a name and a label")
    unique_asks = tuple(dict.fromkeys(asks or [OWN]))
    return PromptSet(templates, roles, splits, names, labels, unique_asks, tuple(swaps), shuffled)


def _role_groups(value: str, roles: tuple[str, ...]) -> Teams:
    groups = tuple(tuple(re.findall(r"[^\s,{}]+", group)) for group in value.split("|"))
    listed = [role for group in groups for role in group]
    for role in listed:
        if role not in roles:
            raise ValueError(f"{role!r} is not a role; the templates have {', '.join(roles)}")
    if len(set(listed)) < len(listed):
        raise ValueError("lists a role twice")
    return groups


def _teams(value: str, roles: tuple[str, ...]) -> Teams:
    teams = _role_groups(value, roles)
    if not all(2 <= len(team) < len(roles) for team in teams):
        raise ValueError("a team has two or more roles, but not all; write 'teams: A B | C D'")
    return teams


def _swap(value: str, roles: tuple[str, ...]) -> dict[str, str]:
    sides = _role_groups(value, roles)
    if len(sides) != 2 or len(sides[0]) != len(sides[1]) or not sides[0]:
        raise ValueError("a swap has two sides of equal size; write 'swap: A B | C D'")
    return dict(zip(sides[0] + sides[1], sides[1] + sides[0], strict=True))


def _ask(value: str) -> str:
    if value.lower() == OWN:
        return OWN
    if set(_placeholders(value)) != {"name"}:
        raise ValueError(f"'ask:' must hold {{name}} and no other placeholder, or be '{OWN}'")
    return value.format(name="{name}")


def _pool(value: str) -> tuple[str, ...]:
    if stray := re.search(r"[{}|#]", value):
        raise ValueError(f"list plain words, separated by commas; found {stray.group()!r}")
    items = tuple(item.strip() for item in re.split(r"[,;]", value) if item.strip())
    if len(items) < 2:
        raise ValueError("list two or more, separated by commas")
    if len(set(items)) < len(items):
        raise ValueError("lists an item twice")
    return items
