"""Keeping small torch work on one thread."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

# Below this many multiplications, a call is over before a second thread can help. On a busy
# machine, waiting for that thread made the paper's training ten times slower.
SMALL = 20_000_000


@contextmanager
def threads_for(multiplications: int) -> Iterator[None]:
    """Run the block on one thread if its forward pass is small; then restore torch's setting."""
    threads = torch.get_num_threads()
    if threads == 1 or multiplications >= SMALL:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
