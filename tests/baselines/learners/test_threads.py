import pytest
import torch

from coalition_baselines.learners.threads import SMALL, threads_for


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


@pytest.mark.usefixtures("three_threads")
def test_only_small_work_is_confined_and_the_setting_survives_an_error():
    with threads_for(SMALL):
        assert torch.get_num_threads() == 3
    with threads_for(SMALL - 1):
        assert torch.get_num_threads() == 1
    with pytest.raises(ZeroDivisionError), threads_for(1):
        divmod(1, 0)
    assert torch.get_num_threads() == 3
