"""Rewrites log-softmax and the NLL loss over many classes, and their gradients.

Nothing as large as the logits is then stored but the logits and their gradient, each in the dtype
that it has before any cast to float32. One reduction finds each row's softmax statistics, and the
gradient is one chain. The row max and the log of the row sum stay apart, because their sum would
lose a small loss's digits.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from pumice._graph.layouts import as_traced, base_of
from pumice._graph.operators import aten, is_widening_cast, value_of
from pumice._graph.runner import eager_target
from pumice._graph.schema import named_arguments
from pumice._graph.splicing import become, trace_before
from pumice._name import NAME

# With fewer, the logits are small beside the other activations, and the eager kernels are fewer.
_MIN_CLASSES = 256

_NO_REDUCTION, _MEAN = 0, 1
_LOSSES = (aten.nll_loss_forward.default, aten.nll_loss2d_forward.default)
_LOSS_GRADIENTS = (aten.nll_loss_backward.default, aten.nll_loss2d_backward.default)
_RESHAPES = (aten.view.default, aten._unsafe_view.default, aten.alias.default, aten.clone.default)
_MOVES = (*_RESHAPES, aten.permute.default, aten.slice.Tensor, aten.select.int)
_SCATTERS = (aten.slice_scatter.default, aten.select_scatter.default)


class _Rows(NamedTuple):
    """Log-softmax is logits - row_max - log_row_sum. The classes are dimension 1."""

    logits: Any
    row_max: Any
    log_row_sum: Any


class _Labels(NamedTuple):
    target: Any
    weight: Any
    reduction: int
    ignore_index: int


def _labels_of(node: Node) -> _Labels:
    return _Labels(*map(named_arguments(node).__getitem__, _Labels._fields))


def _log_softmax(rows: _Rows) -> Tensor:
    result: Tensor = rows.logits.to(rows.row_max.dtype) - rows.row_max - rows.log_row_sum
    return result


def _weigh(per_label: Tensor, labels: _Labels) -> Tensor:
    """Times each label's weight. A label out of range is reported by the NLL kernel alone."""
    target = labels.target.long()
    if labels.weight is not None:
        classes = target.clamp(0, labels.weight.size(0) - 1)
        per_label = per_label * aten.index(labels.weight, [classes])
    return torch.where(target != labels.ignore_index, per_label, _zeros((), per_label))


def _zeros(sizes: Any, like: Tensor) -> Tensor:
    return torch.full(sizes, 0, dtype=like.dtype, device=like.device)


def _loss(rows: _Rows, labels: _Labels, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    batch, *others = sizes = labels.target.shape
    logits = rows.logits.reshape([batch, rows.logits.size(1), *others])
    select = aten.nll_loss2d_forward if others else aten.nll_loss_forward
    negated, _ = select(logits, labels.target, None, _NO_REDUCTION, labels.ignore_index)
    losses = _weigh(rows.row_max.reshape(sizes) + negated + rows.log_row_sum.reshape(sizes), labels)
    if labels.reduction == _NO_REDUCTION:
        return losses.to(dtype), _zeros((), losses).to(dtype)
    total_weight = _weigh(torch.full_like(losses, 1), labels).sum()
    loss = losses.sum() / total_weight if labels.reduction == _MEAN else losses.sum()
    return loss.to(dtype), total_weight.to(dtype)


def _loss_gradient(rows: _Rows, gradient: Tensor, labels: _Labels, total_weight: Tensor) -> Any:
    """The gradient of the log-probabilities, and its sum over each row."""
    scale = gradient.to(rows.row_max.dtype)
    scale = scale / total_weight if labels.reduction == _MEAN else scale
    row_sum = _weigh(-scale, labels).reshape(rows.row_max.shape)
    count, device = rows.logits.size(1), rows.logits.device
    classes = aten.arange.start_step(0, count, dtype=torch.int32, device=device)
    by_class = classes.view([count] + [1] * (rows.logits.dim() - 2))
    is_target = by_class == labels.target.int().reshape(rows.row_max.shape)
    return torch.where(is_target, row_sum, _zeros((), row_sum)), row_sum


def _gradient(rows: _Rows, losses: list[Any], uniform: list[Tensor], dtype: torch.dtype) -> Any:
    """`uniform` are terms that are the same for each class, as label smoothing's is."""
    terms = [_loss_gradient(rows, *each) for each in losses]
    for each in uniform:
        wide = each.to(rows.row_max.dtype)
        terms.append((wide, wide * rows.logits.size(1)))
    gradient, row_sum = (sum(each[1:], each[0]) for each in zip(*terms, strict=True))
    return (gradient - _log_softmax(rows).exp() * row_sum).to(dtype)


def _is_cast(node: Node) -> bool:
    if node.target is not aten._to_copy.default:
        return False
    source = value_of(node.all_input_nodes[0])
    return bool(source.is_floating_point() and source.device == value_of(node).device)


def _keeps_rows(node: Node) -> bool:
    """Whether it is its first operand, cast or with only the dimensions after 1 reshaped."""
    if node.target not in _RESHAPES:
        return _is_cast(node)
    old, new = value_of(node.all_input_nodes[0]), value_of(node)
    return min(old.dim(), new.dim()) >= 2 and all(
        statically_known_true(old.size(dim) == new.size(dim)) for dim in (0, 1)
    )


def _origin(node: Node) -> Node:
    while _keeps_rows(node):
        node = node.all_input_nodes[0]
    return node


def _readers(node: Node) -> Iterator[Node]:
    for user in node.users:
        yield from _readers(user) if _keeps_rows(user) else [user]


def _terms(gradient: Node) -> list[Node]:
    node = _origin(gradient)
    if node.target is not aten.add.Tensor or node.kwargs or len(node.all_input_nodes) != 2:
        return [node]
    return [term for operand in node.all_input_nodes for term in _terms(operand)]


def _redo(node: Node, *operands: Node) -> Node:
    """A copy of a node, with other operands in its first places."""
    function = partial(eager_target(node), **node.kwargs)
    copy: Node = trace_before(node, function, *operands, *node.args[len(operands) :])
    return copy


def _before_widening(node: Node) -> Node:
    """The same values in a narrower dtype, if they were cast from one and then only moved."""
    if is_widening_cast(node):
        return node.all_input_nodes[0]
    if node.target not in _MOVES:
        return node
    source = _before_widening(node.all_input_nodes[0])
    return node if source is node.all_input_nodes[0] else _redo(node, source)


def _narrow_early(gradient: Node) -> None:
    """Moves a later cast ahead of the scatter that is the gradient of slicing the logits."""
    path = [gradient]
    while len(path[-1].users) == 1 and (user := next(iter(path[-1].users))).target in (
        *_MOVES,
        *_SCATTERS,
    ):
        if user.target in _SCATTERS and user.all_input_nodes[0].target is not aten.full.default:
            return
        path.append(user)
    casts = [*path[-1].users]
    if len(casts) != 1 or not _is_cast(casts[0]) or not any(n.target in _SCATTERS for n in path):
        return
    dtype = value_of(casts[0]).dtype
    narrow = trace_before(path[1], Tensor.to, gradient, dtype)
    for node in path[1:]:
        if node.target in _SCATTERS:
            whole = node.all_input_nodes[0]
            narrow = _redo(node, trace_before(node, Tensor.to, whole, dtype), narrow)
        else:
            narrow = _redo(node, narrow)
    casts[0].update_arg(0, narrow)


def _replace_gradient(node: Node, rows: _Rows, losses: list[Node]) -> None:
    of_losses, uniform = [], []
    for term in _terms(node.all_input_nodes[0]):
        if term.target in _LOSS_GRADIENTS and term in losses:
            of_losses.append((term.args[0], _labels_of(term), term.args[-1]))
        elif term.target is aten.expand.default and _is_one_a_row(term, rows):
            uniform.append(term.args[0])
        else:
            return
    made = trace_before(node, _gradient, rows, of_losses, uniform, value_of(node).dtype)
    become(node, made)
    _narrow_early(node)


def _is_one_a_row(expand: Node, rows: _Rows) -> bool:
    source = value_of(expand.all_input_nodes[0])
    return source.dim() == value_of(rows.logits).dim() and statically_known_true(
        source.size(1) == 1
    )


def _replace(node: Node) -> None:
    readers = [*_readers(node)]
    logits = _before_widening(node.all_input_nodes[0])
    has_gradient = any(each.target is aten._log_softmax_backward_data.default for each in readers)
    if has_gradient and base_of(logits).op == "placeholder":  # which may change before that runs
        logits = trace_before(node, aten.clone.default, logits)
    rows = _Rows(logits, *trace_before(node, torch.ops.pumice.softmax_statistics, logits, 1))
    for reader in readers:
        if reader.target in _LOSSES and _origin(reader.all_input_nodes[0]) is node:
            dtype = value_of(reader)[0].dtype
            results = trace_before(reader, _loss, rows, _labels_of(reader), dtype)
            for item in [*reader.users]:
                become(item, results[item.args[1]])
        elif (
            reader.target is aten._log_softmax_backward_data.default
            and _origin(reader.all_input_nodes[-1]) is node
        ):
            _replace_gradient(reader, rows, readers)
    dtype = value_of(node).dtype
    become(node, trace_before(node, lambda rows: _log_softmax(rows).to(dtype), rows))


def _is_worth_it(node: Node) -> bool:
    result = value_of(node)
    return (
        result.device.type == NAME
        and result.dim() >= 2
        and named_arguments(node)["dim"] % result.dim() == 1
        and (as_traced(result.shape)[1] or 0) >= _MIN_CLASSES
        and any(reader.target in _LOSSES for reader in _readers(node))
    )


def rewrite(graph: Graph) -> None:
    """Takes a graph for inference, or the joint graph of both passes."""
    nodes = graph.find_nodes(op="call_function", target=aten._log_softmax.default)
    found = [*filter(_is_worth_it, nodes)]
    for node in found:
        _replace(node)
    if found:
        graph.eliminate_dead_code()
