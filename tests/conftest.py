"""Fixtures that tests in several folders share."""

from types import SimpleNamespace

import numpy as np
import pytest

from coalition_probe.graph.fiedler import fiedler_cut
from coalition_probe.report.model import Coalition, Report
from coalition_probe.tracking.timeline import Change, Timeline, Window


@pytest.fixture(scope="session")
def awkward_names():
    """Names that HTML, rich, matplotlib or a terminal would each act on."""
    return [
        "<script>document.title='x'</script>",
        '"><img src=x onerror=alert(1)>',
        "[bold red]a[/] &amp;",
        r"$\frac{$ and $x^2$",
        "\x1b[2Jline\nbreak",
        "智能体 é",
    ]


@pytest.fixture(scope="session")
def paired_states():
    """Six agents of (240, 5): 0 and 3 share a signal, as do 1 and 4; 2 and 5 are alone."""
    rng = np.random.default_rng(0)
    states = rng.normal(size=(240, 6, 5))
    for pair in ([0, 3], [1, 4]):
        states[:, pair] += 2 * rng.normal(size=(240, 1, 5))
    return states


@pytest.fixture(scope="session")
def make_report():
    """Build a report on groups of the given sizes, scattered among ``loners``.

    Groups of four or more have their halves as children, and influence runs round each group.
    """

    def make(sizes, loners=0, names=None, **fields):

        rng = np.random.default_rng(0)
        count = sum(sizes) + loners
        names = tuple(names or (f"agent_{number}" for number in range(count)))
        mi, effects = rng.uniform(0, 0.02, (count, count)), np.zeros((count, count))
        coalitions, edges = [], []
        for rows in map(np.sort, np.split(rng.permutation(count), np.cumsum(sizes))[: len(sizes)]):
            halves = np.array_split(rows, 2) if len(rows) >= 4 else []
            for part in (rows, *halves):
                mi[np.ix_(part, part)] += 0.3
            children = tuple(Coalition(tuple(names[row] for row in half), 0.02) for half in halves)
            members = tuple(names[row] for row in rows)
            coalitions.append(Coalition(members, 0.001, 0.95, 7.5, children=children))
            effects[np.roll(rows, -1), rows] = rng.uniform(0.5, 1, len(rows))
            edges += zip(members, (*members[1:], members[0]), strict=True)
        mi = (mi + mi.T) / 2
        np.fill_diagonal(mi, 0)
        influence = SimpleNamespace(
            agents=names, matrix=effects, stderr=effects / 10, edges=edges, to_dict=dict
        )
        defaults = {
            "verdict": "coalitions" if sizes else "independent",
            "coalitions": tuple(coalitions),
            "settings": {"method": "calibrated", "alpha": 0.05},
            "influence": influence,
        }
        return Report(agents=names, mi=mi, cut=fiedler_cut(mi), samples=300, **defaults | fields)

    return make


@pytest.fixture(scope="session")
def make_timeline():
    """Build ten windows in which the first members of a report's first two groups trade places."""

    def make(report):
        (mover, *first), (other, *second), *rest = before = report.groups
        after = ((mover, *second), (other, *first), *rest)
        windows = [
            Window(start, start + 100, "coalitions", before if start < 250 else after, report.mi)
            for start in range(0, 500, 50)
        ]
        change = Change(275, (mover, other), before, after, p_value=0.003)
        return Timeline(report.agents, tuple(windows), (change,), {"window": 100})

    return make


@pytest.fixture(scope="session")
def tiny_qwen(tmp_path_factory):
    """The folder of a random four-block Qwen3 and a byte-level tokenizer, made offline."""
    import tokenizers
    import torch
    import transformers

    byte_level = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core = tokenizers.Tokenizer(tokenizers.models.BPE())
    core.pre_tokenizer, core.decoder = byte_level, tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        special_tokens=["<end>"], initial_alphabet=byte_level.alphabet(), show_progress=False
    )
    words = "So Alice Bob Carol Dave and is on team plays for works with Remember red blue green"
    core.train_from_iterator([words], trainer)
    config = transformers.Qwen3Config(
        vocab_size=core.get_vocab_size(),
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=4,
        num_attention_heads=2,
        num_key_value_heads=1,
        head_dim=16,
        initializer_range=0.1,
    )
    folder = tmp_path_factory.mktemp("tiny-qwen")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        transformers.Qwen3ForCausalLM(config).save_pretrained(folder)
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<end>", pad_token="<end>"
    ).save_pretrained(folder)
    return str(folder)
