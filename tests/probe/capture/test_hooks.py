import copy
import io
import pickle

import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn

from coalition_probe.capture.probe import Probe
from coalition_probe.capture.rows import CaptureError
from coalition_probe.capture.tensors import copy_out


def record(net, layer, *inputs, call=None):
    with Probe({"a": net}, layer) as probe, probe.step():
        (call or net)(*inputs)
    return probe.recording["a"]


def hooks_on(net):
    return sum(
        len(m._forward_hooks) + len(m._forward_pre_hooks) + bool(m._compiled_call_impl)
        for m in net.modules()
    )


class Returns(nn.Module):
    def __init__(self, build):
        super().__init__()
        self.build = build

    def forward(self, x):
        return self.build(x)


@pytest.mark.parametrize("layer", ["0", "1:input"])
def test_an_in_place_activation_does_not_reach_the_copy(make_net, noise, layer):
    net, inputs = nn.Sequential(make_net()[0], nn.ReLU(inplace=True)), noise(6, 3)
    rows = record(net, layer, inputs)
    assert rows.min() < 0
    assert_array_equal(rows, net[0](inputs).detach())


def test_a_functional_activation_is_the_input_of_the_next_layer(make_net, noise):
    layers, inputs = make_net(), noise(6, 3)
    rows = record(layers, "2:input", inputs, call=lambda x: layers[2](layers[0](x).relu()))
    assert_array_equal(rows, layers[0](inputs).relu().detach())


@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM, nn.RNN])
@pytest.mark.parametrize("batch_first", [False, True])
def test_an_rnn_gives_its_top_state_after_the_last_time_step(noise, kind, batch_first):
    net, inputs = kind(3, 5, num_layers=2, batch_first=batch_first), noise(4, 4, 3)
    sequence = net(inputs)[0].detach()
    assert_array_equal(record(net, "", inputs), sequence.select(int(batch_first), -1))


def test_a_bidirectional_rnn_gives_both_final_states(noise):
    net, inputs = nn.GRU(3, 5, bidirectional=True), noise(4, 2, 3)
    sequence = net(inputs)[0].detach()
    expected = torch.cat([sequence[-1, :, :5], sequence[0, :, 5:]], -1)
    assert_array_equal(record(net, "", inputs), expected)


@pytest.mark.parametrize(("layer", "factor"), [("", 2), (":b", 3), (":b.1", 4)])
def test_parts_of_dicts_and_tuples(noise, layer, factor):
    net, inputs = Returns(lambda x: {"z": None, "a": 2 * x, "b": (3 * x, 4 * x)}), noise(2, 3)
    assert_array_equal(record(net, layer, inputs), factor * inputs)


def test_an_output_without_the_wanted_tensor(noise):
    with pytest.raises(CaptureError, match=r"keys \['a'\]"):
        record(Returns(lambda x: {"a": x}), ":b", noise(3))
    with pytest.raises(CaptureError, match="holds no tensor"):
        record(Returns(lambda x: 1.0), "", noise(3))


def test_conv_maps_are_flattened(noise):
    net, inputs = nn.Conv2d(1, 2, 3), noise(4, 1, 5, 5)
    assert_array_equal(record(net, "", inputs), net(inputs).detach().flatten(1))
    with pytest.raises(CaptureError, match="a batch or one feature map"):
        record(net, "", inputs[0])
    with Probe({"a": net}, "") as probe, probe.step(envs=1):
        output = net(inputs[0])
    assert_array_equal(probe.recording["a"], output.detach().reshape(1, -1))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_outputs_and_gradients_are_unchanged(make_net, noise, dtype):
    net, inputs = make_net().to(dtype), noise(4, 3).to(dtype)
    twin = copy.deepcopy(net)
    with Probe({"a": net}, "1") as probe, probe.step():
        output = net(inputs)
        output.sum().backward()
    twin(inputs).sum().backward()
    assert torch.equal(output, twin(inputs))
    assert torch.equal(net[0].weight.grad, twin[0].weight.grad)
    assert_array_equal(probe.recording["a"], twin[:2](inputs).detach().double())


@pytest.mark.parametrize("transform", [torch.func.grad, torch.func.functionalize])
def test_inside_a_function_transform(make_net, noise, transform):
    net, inputs = make_net(), noise(4, 3)
    rows = record(net, "1", inputs, call=transform(lambda x: net(x).sum()))
    assert_array_equal(rows, net[:2](inputs).detach())


def checkpoint(net):
    file = io.BytesIO()
    torch.save(net, file)
    assert b"coalition_probe" not in file.getvalue()
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


def own_hook(module, inputs, output):
    return output + 1


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, checkpoint, lambda n: pickle.loads(pickle.dumps(n))]
)
def test_a_copy_has_the_users_hooks_and_none_of_ours(make_net, noise, clone):
    net, row = make_net(), noise(3)
    handle = net[1].register_forward_hook(own_hook)
    with Probe({"a": net}, ["1", "2:input"]) as probe, Probe(net, "1"):
        twin = clone(net)
        with probe.step():
            assert torch.equal(twin(row), net(row))
        handle.remove()
    assert (hooks_on(twin), hooks_on(net)) == (1, 0)
    assert vars(net[1]._forward_hooks) == {}
    assert probe.recordings["1"].samples == 1


def test_no_hook_is_left_after_a_bad_name_or_an_exception(nets):
    net = nn.ModuleDict({"encoder": nets["ann"]})
    with pytest.raises(ValueError, match=r"'a' has no layer 'encodr.1'. Did you mean 'encoder.1'"):
        Probe({"a": net}, ["encoder.0", "encodr.1"])
    with pytest.raises(ZeroDivisionError), Probe({"a": net}, "encoder.1") as probe, probe.step():
        _ = 1 / 0
    assert hooks_on(net) == 0


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_traced_module_is_refused(make_net, noise):
    with pytest.raises(ValueError, match=r"'1' of .* scripted or traced"):
        Probe(torch.jit.trace(make_net(), noise(3)), "1")


@pytest.fixture
def graphs():
    """A compiler backend that counts the graphs it is given."""

    def backend(graph, _):
        backend.count += 1
        return graph

    backend.count = 0
    yield backend
    torch.compiler.reset()


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("layer", ["1", "_orig_mod.1"])
def test_a_compiled_policy_is_recorded_without_recompiling(make_net, noise, graphs, warm, layer):
    net, inputs = make_net(), noise(4, 3)
    compiled = torch.compile(net, backend=graphs)
    if warm:
        compiled(inputs)
    for _ in range(3):
        assert_allclose(record(compiled, layer, inputs), net[:2](inputs).detach())
    compiled(inputs)
    assert graphs.count == 1


def test_a_hook_that_gets_traced_does_not_recompile_at_every_call(make_net, noise, graphs):
    net, inputs = Returns(make_net()[:2]), noise(6, 3)
    act = torch.compile(lambda x: net(x).argmax(), backend=graphs)
    with Probe({"a": net}, "") as probe:
        counts = []
        for row in inputs:
            with probe.step():
                act(row)
            counts.append(graphs.count)
    assert counts[0] == counts[-1]
    assert_allclose(probe.recording["a"], net(inputs).detach(), atol=1e-6)


@pytest.mark.parametrize("warm", [False, True])
def test_a_compiled_function_is_an_error_whose_way_out_works(make_net, noise, graphs, warm):
    net, row = make_net(), noise(3)
    act = torch.compile(lambda x: net(x).argmax(), backend=graphs)
    if warm:
        act(row)
    with pytest.raises(CaptureError, match="force_eager"):
        record(net, "1", row, call=act)
    with torch.compiler.set_stance("force_eager"):
        assert_allclose(record(net, "1", row, call=act)[0], net[:2](row).detach())


@pytest.mark.parametrize("kind", [nn.Linear, nn.GRU, nn.GRUCell, "parametrized"])
def test_a_copy_of_any_kind_of_layer_computes_with_its_own_weights(noise, kind):
    net = (
        nn.utils.parametrizations.weight_norm(nn.Linear(3, 3))
        if kind == "parametrized"
        else kind(3, 3)
    )
    with Probe({"a": net}, ""):
        twin = copy.deepcopy(net)
    assert hooks_on(twin) == 0
    for weight in twin.parameters():
        nn.init.ones_(weight)
    assert not torch.equal(twin(torch.ones(1, 3))[0], net(torch.ones(1, 3))[0])


def test_a_transformer_on_its_fused_inference_path(noise):
    net, inputs = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True).eval(), noise(1, 3, 4)
    with torch.no_grad():
        assert_allclose(record(net, "norm2", inputs), net(inputs).flatten(1), atol=1e-5)


def test_a_module_compiled_in_place(make_net, noise, graphs):
    net, inputs = make_net(), noise(4, 3)
    outer = Returns(net)
    outer.compile(backend=graphs)
    outer(inputs)
    assert_allclose(record(outer, "build.1", inputs), net[:2](inputs).detach())
    assert graphs.count == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_mapped_axes_come_first_wherever_they_were(dtype):
    values = torch.arange(120.0).reshape(2, 3, 4, 5).to(dtype)
    copies = []

    def inner(x):
        copies.append(copy_out(x))
        return x.sum()

    torch.vmap(torch.vmap(torch.func.grad(inner), in_dims=2), in_dims=1)(values)
    assert_array_equal(copies[0], values.float().permute(1, 3, 0, 2))
