import numpy as np
import pytest

from coalition_probe.integrations.huggingface.packing import batches, pack


@pytest.mark.parametrize("branch", [True, False])
@pytest.mark.parametrize("seed", range(10))
def test_each_end_sees_exactly_its_own_sequence(branch, seed):
    rng = np.random.default_rng(seed)
    sequences = {tuple(rng.integers(2, size=rng.integers(1, 40)).tolist()) for _ in range(80)}
    rows = [row for batch in batches(pack(sequences, branch=branch), 400) for row in batch]
    assert sorted(end for row in rows for end in row.ends) == sorted(sequences)
    for row in rows:
        visible = row.visible(len(row) + 2)
        for sequence, column in row.ends.items():
            seen = np.flatnonzero(visible[column])
            assert tuple(row.tokens[i] for i in seen) == sequence
            assert [row.positions[i] for i in seen] == list(range(len(sequence)))


def test_a_long_prompt_is_not_repeated_for_each_continuation():
    prompt = tuple(range(1000))
    rows = pack([(*prompt, role, 7, 8) for role in range(12)], branch=True)
    assert sum(map(len, rows)) == 1000 + 12 * 3
