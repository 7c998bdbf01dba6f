import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import chisquare

from coalition_baselines.language.sampling import draw_prompts, draw_templates
from coalition_baselines.language.templates import bundled, parse_templates


def mentions(prompt):
    text, names = prompt
    roles = {name: role for role, name in names.items()}
    return "".join(roles[word] for word in re.findall(r"\w+", text) if word in roles)


def test_order_names_and_labels_are_uniform():
    prompts = draw_prompts(bundled("balanced/teams"), 2400, seed=0)
    for counts in [Counter(map(mentions, prompts)), Counter(tuple(n.values()) for _, n in prompts)]:
        assert len(counts) == 24
        assert chisquare(list(counts.values())).pvalue > 0.001


def test_teammates_share_a_label_that_is_drawn_for_each_prompt():
    prompt_set = parse_templates("{A} {label1}. | {B} {label1}. | {C} {label2}. | {D} {label2}.")
    pairs = set()
    for text, names in draw_prompts(prompt_set, 600, seed=0):
        worn = dict(re.findall(r"(\w+) (\w+)\.", text))
        a, b, c, d = (worn[name] for name in names.values())
        assert a == b != c == d
        pairs.add((a, c))
    assert len(pairs) == 8 * 7


@pytest.mark.parametrize("name", ["teams", "implicit", "reassignment", "conflict"])
def test_in_balanced_sets_no_pair_stands_together_more_than_another(name):
    prompts = draw_prompts(bundled(f"balanced/{name}"), 1500, seed=0)
    pairs = Counter(frozenset(p) for x in prompts for p in pairwise(mentions(x)) if p[0] != p[1])
    assert len(pairs) == 6
    assert max(pairs.values()) < 1.12 * min(pairs.values())


def test_the_paper_permutes_only_which_team_comes_first():
    orders = Counter(map(mentions, draw_prompts(bundled("paper/modular"), 400, seed=0)))
    assert orders.keys() == {"ABCD", "CDAB"}
    assert 160 < orders["ABCD"] < 240


def test_teammates_can_be_kept_apart():
    teams = (("A", "B"), ("C", "D"))
    orders = set(map(mentions, draw_prompts(bundled("balanced/teams"), 200, 0, apart=teams)))
    assert orders == {"ACBD", "CBDA", "BDAC", "DACB"}
    with pytest.raises(ValueError, match="one clause per role"):
        draw_prompts(bundled("paper/modular"), 5, 0, apart=teams)


def test_the_seed_fixes_the_prompts():
    first, again, other = (draw_prompts(bundled("balanced/teams"), 9, seed) for seed in (1, 1, 2))
    assert first == again != other


def test_each_prompt_comes_from_the_template_that_is_named_for_it():
    prompt_set = bundled("balanced/teams")
    numbers = draw_templates(prompt_set, 30, seed=3)
    for number, (text, _) in zip(numbers, draw_prompts(prompt_set, 30, seed=3), strict=True):
        clause = prompt_set.templates[number].stages[0][0]
        assert re.search(re.sub(r"\{\w+\}", ".+", clause), text)


@pytest.mark.parametrize("name", ["implicit", "conflict"])
def test_how_often_each_role_leads_a_clause_gives_no_pair_away(name):
    prompts = draw_prompts(bundled(f"balanced/{name}"), 3000, seed=0)
    leads = [
        [len(re.findall(rf"(^|\. ){name} ", text)) for name in names.values()]
        for text, names in prompts
    ]
    correlations = np.corrcoef(np.transpose(leads))[np.triu_indices(4, 1)]
    np.testing.assert_allclose(correlations, -1 / 3, atol=0.06)
