import copy

import pytest
import torch
from torch import nn
from torch.nn.utils import rnn
from torch.utils._pytree import tree_leaves, tree_map_only

from support.compare import HALVES, assert_same, name_of, to_device


def results_and_gradients(module, run, inputs):
    inputs = tree_map_only(torch.Tensor, lambda x: x.detach().requires_grad_(), inputs)
    results = tree_leaves(run(module, *inputs))
    loss = sum((result * result).sum() for result in results)
    return results, torch.autograd.grad(loss, [*tree_leaves(inputs), *module.parameters()])


def check_module(module, *inputs, run=nn.Module.__call__):
    actual = results_and_gradients(copy.deepcopy(module).to("vulkan"), run, to_device(inputs))
    assert_same(actual, results_and_gradients(module, run, inputs))


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM], ids=name_of)
def test_layers_in_both_directions(kind, bias):
    module = kind(5, 7, num_layers=2, bias=bias, bidirectional=True, batch_first=True)
    check_module(module, torch.randn(3, 4, 5))


@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_projections():
    module = nn.LSTM(5, 7, num_layers=2, proj_size=3)
    check_module(module, torch.randn(4, 2, 5), (torch.randn(2, 2, 3), torch.randn(2, 2, 7)))


@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM], ids=name_of)
def test_packed_sequences(kind):
    def run(module, padded):
        packed, state = module(rnn.pack_padded_sequence(padded, [5, 3, 3, 1]))
        return rnn.pad_packed_sequence(packed)[0], state

    check_module(kind(5, 7, bidirectional=True), torch.randn(5, 4, 5), run=run)


def test_cells_take_strided_states():
    x, state = torch.randn(9, 5), torch.randn(3, 33, 9)[1].T
    check_module(nn.GRUCell(5, 33), x, state)
    check_module(nn.LSTMCell(5, 33), x, (state, torch.randn(9, 66)[:, 1::2]))


@pytest.mark.parametrize("kind", [nn.GRUCell, nn.LSTMCell], ids=name_of)
def test_float64(kind):
    check_module(kind(5, 7).double(), torch.randn(3, 5).double())


@pytest.mark.parametrize("used", [0, 1])
def test_lstm_cell_with_one_result_unused(used):
    check_module(nn.LSTMCell(5, 7), torch.randn(3, 5), run=lambda cell, x: cell(x)[used])


@pytest.mark.parametrize("dtype", HALVES, ids=name_of)
def test_halves_round_once(dtype):
    gates, cell = torch.randn(2, 3, 28).to(dtype), torch.randn(3, 7).to(dtype)
    entry, forget, candidate, output = gates.float().sum(0).chunk(4, 1)
    new_cell = forget.sigmoid() * cell + entry.sigmoid() * candidate.tanh()
    actual = torch.ops.aten._thnn_fused_lstm_cell(*gates.to("vulkan"), cell.to("vulkan"))
    assert_same(actual[:2], ((output.sigmoid() * new_cell.tanh()).to(dtype), new_cell.to(dtype)))


def test_an_empty_batch():
    assert nn.GRUCell(5, 7).to("vulkan")(torch.empty(0, 5, device="vulkan")).shape == (0, 7)


def test_gates_must_fit_the_state():
    gates = torch.zeros(3, 20, device="vulkan")
    with pytest.raises(RuntimeError, match="Expected the gates to have size"):
        torch.ops.aten._thnn_fused_gru_cell(gates, gates, gates[:, :7])
