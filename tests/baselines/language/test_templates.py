import re
import unicodedata
from importlib.resources import files

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coalition_baselines.language.sampling import draw_prompts
from coalition_baselines.language.templates import (
    MAX_FILE_BYTES,
    TemplateError,
    bundled,
    parse_templates,
    read_templates,
)
from coalition_probe.integrations.huggingface.mentions import find_mentions

CLEAN = """\
# Deux équipes
teams: A B | C D
names: Zoé, José Núñez, Léa, Noël
labels: doré, bleu
ask: Donc, {name} est

Voilà: || {A} est {label1}. | {B} est {label1}. | {C} est {label2}. | {D} est {label2}.
"""
LINE = "{A} won. | {B} won. | {C} lost. | {D} lost."


def test_a_file_means_what_it_says():
    found = parse_templates(CLEAN)
    assert found.roles == ("A", "B", "C", "D")
    assert found.splits == {"teams": (("A", "B"), ("C", "D"))}
    assert found.names == ("Zoé", "José Núñez", "Léa", "Noël")
    assert (found.labels, found.asks) == (("doré", "bleu"), ("Donc, {name} est",))
    assert [len(stage) for stage in found.templates[0].stages] == [1, 4]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \t\n\n  "),
        CLEAN.replace(" ", "\u00a0"),
        CLEAN.rstrip(),
        unicodedata.normalize("NFD", CLEAN),
        CLEAN.replace("teams: A B | C D", "Teams : {A}, {B}|C,D").replace("doré,", "doré;"),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(tmp_path, saved):
    (tmp_path / "t.txt").write_bytes(saved.encode())
    assert read_templates(tmp_path / "t.txt") == parse_templates(CLEAN)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{A} and {B | {C} {D}", "unmatched brace"),
        ("{A.__class__} | {B} {C} {D}", "one word in braces"),
        ("{A:>9999999999} | {B} {C} {D}", "one word in braces"),
        ("{} | {B} {C} {D}", "one word in braces"),
        ("{A} | {B} | {C}", "but line 1 has A, B, C, D"),
        ("{A} {B} {C} {D}", "no clauses to shuffle"),
        ("{A} {B} | | {C} {D}", "empty clause"),
        ("{A} {B} met Bob | {C} {D}", "spells out 'Bob'"),
        ("{A} {B} \x1b[2J | {C} {D}", "control character"),
        ("{A} | {B}", "has 2 roles"),
        ("{A}s dog | {B} {C} {D}", "{A} touches a letter"),
        ("{A} | {B} {C}{D}", "{C} touches a letter"),
        ("{A} {Label1} | {B} {C} {D}", "in lower case"),
        ("names: Al, Bo, Cy, Di # short", "found '#'"),
        ("My teams", "start a comment with #"),
        ("team: A B | C D", "did you mean 'teams:'"),
        ("teams: A B | C E", "'E' is not a role"),
        ("teams: A B | B C", "twice"),
        ("teams: A B C D", "but not all"),
        ("swap: A B | C", "equal size"),
        ("names: Al Bo Cy Di", "separated by commas"),
        ("names: Al, Bo, Cy", "4 roles need as many names"),
        ("names: Al, Bo, Cy, red", "both a name and a label"),
        ("ask: Who is {A}?", "must hold {name}"),
        ("order: random", "'shuffled' or 'fixed'"),
    ],
)
def test_a_fault_gets_its_line_number(line, message):
    with pytest.raises(TemplateError, match=f"^line 3: .*{re.escape(message)}"):
        parse_templates(f"{LINE}\r\n\r\n{line}\r\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"# nothing\n", "no template"),
        (CLEAN.encode("utf-16"), "line 1: not UTF-8"),
        (f"{LINE}\n# é".encode("cp1252"), "line 2: not UTF-8"),
        (f"order: fixed\norder: fixed\n{LINE}".encode(), "line 2: 'order' was already set"),
        (b"#" * (MAX_FILE_BYTES + 1), "larger than 1 MiB"),
    ],
    ids=range(5),
)
def test_an_unusable_file_is_named(tmp_path, content, message):
    (tmp_path / "t.txt").write_bytes(content)
    with pytest.raises(TemplateError, match=f"t.txt: {message}"):
        read_templates(tmp_path / "t.txt")


PIECES = ["{", "}", "{A}", "{E}", "{label3}", "{name}", "|", "||", "\n", ":", ",", "#", " ", "Léa"]
PIECES += ["teams", "swap: A | C\n", "order: fixed\n", "labels: ", "names: ", "{{", "}}", "!r"]
EDITS = st.tuples(
    st.integers(0, len(CLEAN)), st.integers(0, 8), st.sampled_from(PIECES) | st.text(max_size=2)
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(EDITS, min_size=1, max_size=3))
def test_a_damaged_file_is_refused_by_line_or_gives_sound_prompts(edits):
    text = CLEAN
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    try:
        prompt_set = parse_templates(text)
    except TemplateError as error:
        complaint = str(error)
    else:
        for prompt, names in draw_prompts(prompt_set, 3, seed=0):
            assert len(set(names.values())) == len(prompt_set.roles)
            assert all(find_mentions(prompt, names).values())
        return
    assert re.match(r"line \d+: |no template", complaint)


def test_bundled_sets_have_four_roles_and_held_out_templates_are_held_out():
    folders = (files("coalition_baselines.language") / "prompts").iterdir()
    names = [f"{folder.name}/{file.name[:-4]}" for folder in folders for file in folder.iterdir()]
    assert len(names) == 15
    assert {bundled(name).roles for name in names} == {("A", "B", "C", "D")}
    chosen_on, reported_on = bundled("balanced/development"), bundled("balanced/teams")
    assert set(chosen_on.templates).isdisjoint(reported_on.templates)


@pytest.mark.parametrize(
    ("line", "question"),
    [
        (
            "{A} is {label1}. | {B} is {label1}. || {C} has left for {label2}. | {D} won.",
            "has left for",
        ),
        ("{label1} took {A}. | {label1} took {B}. | {C} won. | {D} won.", "is on team"),
    ],
)
def test_a_template_asks_in_the_words_that_last_gave_a_label(line, question):
    assert parse_templates(line).templates[0].question == f"Remember, {{name}} {question}"
