import numpy as np
import torch

from coalition_baselines.language.subject import Subject

SEQUENCES = [(5, 6, 7), (5, 8)]


def counting(subject):
    calls = []
    subject.model.model.embed_tokens.register_forward_hook(lambda *_: calls.append(1))
    return calls


def test_a_later_run_resumes_from_the_cache_and_mends_it(tiny_qwen, tmp_path):
    expected = Subject.load(tiny_qwen, tmp_path).states(SEQUENCES, [2])
    later = Subject.load(tiny_qwen, tmp_path)
    calls = counting(later)
    assert np.array_equal(later.states(SEQUENCES, [2]), expected)
    assert not calls
    (entry,) = tmp_path.iterdir()
    for kept in (200, 0):
        entry.write_bytes(entry.read_bytes()[:kept])
        assert np.array_equal(later.states(SEQUENCES, [2]), expected)
    assert len(calls) == 2


def test_nothing_stale_is_reused(tiny_qwen, tmp_path):
    subject, retrained = (Subject.load(tiny_qwen, tmp_path) for _ in range(2))
    retrained.model.model.layers[0].mlp.up_proj.weight.data += 0.1
    state = torch.get_rng_state()
    results = [
        subject.states(SEQUENCES, [2]),
        subject.states(SEQUENCES, [3]),
        subject.states(SEQUENCES[::-1], [2]),
        subject.states(SEQUENCES, [2], untrained=1),
        subject.states(SEQUENCES, [2], untrained=2),
        retrained.states(SEQUENCES, [2]),
    ]
    assert len({result.tobytes() for result in results}) == len(results)
    assert torch.equal(state, torch.get_rng_state())
