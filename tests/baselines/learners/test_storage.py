import pytest
import safetensors.torch
import torch

from coalition_baselines.learners import Settings, load_policy, save_policy, storage, train
from coalition_envs import covert, hierarchical


@pytest.fixture
def saved(tmp_path):
    [policy] = train(hierarchical.parallel_env, Settings(updates=3, hidden=(8, 6)))
    save_policy(policy, tmp_path / "policy.safetensors")
    return policy, tmp_path / "policy.safetensors"


def test_a_loaded_policy_has_the_same_weights_and_acts_alike(saved):
    policy, path = saved
    loaded = load_policy(path)
    torch.testing.assert_close(loaded.state_dict(), policy.state_dict(), atol=0, rtol=0)
    seen, _ = hierarchical.parallel_env().reset(seed=0)
    assert loaded.make_policy(1)(seen) == policy.make_policy(1)(seen)


def test_saving_keeps_an_existing_file(saved):
    policy, path = saved
    path.write_text("mine")
    with pytest.raises(FileExistsError):
        save_policy(policy, path)
    assert path.read_text() == "mine"
    save_policy(policy, path, overwrite=True)
    assert load_policy(path).agents == policy.agents


def test_unusual_spaces_come_from_the_env(tmp_path, motley):
    [policy] = train(motley, Settings(updates=1))
    save_policy(policy, tmp_path / "p")
    with pytest.raises(ValueError, match="needs its env"):
        load_policy(tmp_path / "p")
    seen, _ = motley().reset(seed=0)
    assert load_policy(tmp_path / "p", motley()).make_policy(1)(seen) == policy.make_policy(1)(seen)
    with pytest.raises(ValueError, match="does not fit the env"):
        load_policy(tmp_path / "p", covert.parallel_env())


def test_other_files_are_refused(saved, tmp_path):
    policy, path = saved
    (tmp_path / "cut").write_bytes(path.read_bytes()[:-9])
    torch.save(policy.state_dict(), tmp_path / "pickle")
    safetensors.torch.save_file(policy.state_dict(), tmp_path / "bare")
    for name in "cut", "pickle", "bare":
        with pytest.raises(ValueError, match="not a saved policy"):
            load_policy(tmp_path / name)

    policy.logits.bias.data = policy.logits.bias.data[:3]
    save_policy(policy, path, overwrite=True)
    with pytest.raises(ValueError, match="do not fit together"):
        load_policy(path)


def test_a_file_from_a_later_format_is_refused(saved, monkeypatch):
    monkeypatch.setattr(storage, "VERSION", 0)
    with pytest.raises(ValueError, match="newer release"):
        load_policy(saved[1])
