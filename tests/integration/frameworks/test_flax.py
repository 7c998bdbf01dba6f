import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen as nn
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

from coalition_probe.capture.recorder import Recorder
from coalition_probe.capture.rows import CaptureError
from coalition_probe.integrations.flax import with_hidden

AGENTS = ("ann", "bob", "cat")
KEYS = jax.random.split(jax.random.key(0), 3)


class Policy(nn.Module):
    dtype: type = jnp.float32

    @nn.compact
    def __call__(self, x):
        hidden = nn.relu(nn.Dense(3, dtype=self.dtype)(x))
        return nn.Dense(2)(hidden)


def direct(weights, number, x):
    first = weights["Dense_0"]
    return np.maximum(x @ first["kernel"][number] + first["bias"][number], 0)


def test_a_whole_rollout_under_jit_vmap_and_scan():
    model = Policy()
    weights = jax.vmap(model.init)(KEYS, jnp.ones((3, 4)))
    apply = jax.vmap(with_hidden(model, "Dense_1:input"), in_axes=(0, 1), out_axes=1)

    def step(seen, time):
        logits, hidden = apply(weights, seen)
        done = (time + 1) % jnp.array([2, 3, 4]) == 0
        return jnp.sin(3 * seen + logits[..., :1]), (hidden, seen, done)

    rollout = jax.jit(lambda seen, times: jax.lax.scan(step, seen, times))
    recorder, seen, shown = Recorder(AGENTS), jax.random.normal(KEYS[0], (3, 3, 4)), []
    for times in jnp.arange(10).reshape(2, 5):
        seen, (hidden, observations, done) = rollout(seen, times)
        recorder.extend(hidden, observations=observations, done=done)
        shown.append(observations)
    recording, shown = recorder.recording, np.concatenate(shown).reshape(30, 3, 4)
    index = [(env, *divmod(time, env + 2)) for time in range(10) for env in range(3)]
    assert_array_equal(recording.index, index)
    for number, agent in enumerate(AGENTS):
        assert_array_equal(recording.observations[agent], shown[:, number])
        assert_allclose(
            recording[agent], direct(weights["params"], number, shown[:, number]), atol=1e-6
        )


@pytest.mark.parametrize("listed", [True, False])
def test_a_lifted_vmap(listed):
    axes = {"params": 0, "intermediates": 0} if listed else {"params": 0}
    model = nn.vmap(Policy, variable_axes=axes, split_rngs={"params": True})()
    seen = jax.random.normal(KEYS[1], (3, 3, 4))
    weights = model.init(KEYS[0], seen)
    apply = jax.jit(with_hidden(model, "Dense_1:input"))
    if not listed:
        with pytest.raises(CaptureError, match="variable_axes"):
            apply(weights, seen)
        return
    recorder = Recorder(AGENTS, agent_axis=0)
    with recorder.step():
        recorder.add(apply(weights, seen)[1])
    assert_allclose(recorder.recording["cat"], direct(weights["params"], 2, seen[2]), atol=1e-6)


def test_a_recurrent_cell_under_a_lifted_scan():
    class Recurrent(nn.Module):
        @nn.compact
        def __call__(self, carry, x):
            carry, hidden = nn.LSTMCell(3, name="cell")(carry, x)
            return carry, 2 * hidden

    model = nn.scan(
        Recurrent,
        variable_broadcast="params",
        variable_axes={"intermediates": 0},
        split_rngs={"params": False},
    )()
    inputs = (jnp.zeros((2, 3)),) * 2, jax.random.normal(KEYS[0], (5, 2, 4))
    (_, doubled), hidden = with_hidden(model, "cell")(model.init(KEYS[0], *inputs), *inputs)
    assert_allclose(2 * hidden, doubled)


def test_several_layers_bfloat16_and_mutable_state():
    model, seen = Policy(jnp.bfloat16), jax.random.normal(KEYS[0], (3, 4))
    weights = model.init(KEYS[0], seen)
    layers = ["Dense_0", "Dense_1:input"]
    (output, state), hidden = with_hidden(model, layers)(weights, seen, mutable="batch_stats")
    assert_array_equal(output, model.apply(weights, seen))
    assert state == {}
    recorder = Recorder(layers=layers)
    with recorder.step(rows=AGENTS):
        for layer in layers:
            recorder.add(hidden[layer], layer=layer)
    before, after = (np.stack(list(recorder.recordings[x].values())) for x in layers)
    assert before.dtype == np.float32
    assert before.min() < 0
    assert_array_equal(after, np.maximum(before, 0))


def test_a_wrong_name_and_a_layer_that_fires_twice():
    class Twice(nn.Module):
        @nn.compact
        def __call__(self, x):
            dense = nn.Dense(4)
            return dense(dense(x))

    weights = Twice().init(KEYS[0], jnp.ones(4))
    with pytest.raises(ValueError, match="Dense_0"):
        with_hidden(Twice(), "dense_0")(weights, jnp.ones(4))
    with pytest.raises(CaptureError, match="fired 2 times"):
        with_hidden(Twice(), "Dense_0")(weights, jnp.ones(4))


def test_arrays_returned_by_an_nnx_module():
    encoder, seen = nnx.Linear(4, 3, rngs=nnx.Rngs(0)), jax.random.normal(KEYS[0], (3, 4))
    recorder = Recorder()
    with recorder.step(rows=AGENTS):
        recorder.add(nnx.jit(lambda net, x: nnx.relu(net(x)))(encoder, seen))
    assert_allclose(recorder.recording["bob"][0], nnx.relu(encoder(seen[1])), atol=1e-6)


def test_the_example(run_example, assert_planted_groups):
    example = run_example("flax_reinforce.py")
    assert_planted_groups(example["report"], example["recorder"].recording)
