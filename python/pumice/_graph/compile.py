"""The torch.compile back end."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext
from torch.fx import Graph, GraphModule, Node
from torch.utils._pytree import tree_leaves

from pumice._graph import (
    cross_entropy,
    decompositions,
    int4_packing,
    interpolate,
    layouts,
    memory_cuts,
    quantized_decomposed,
    recomputation,
    slice_gradients,
    strided_inputs,
)
from pumice._graph.flex import rewriting as flex
from pumice._graph.operators import aten, value_of
from pumice._graph.partition import Partition, Subgraph, ancestors, is_tensor, symbols_of
from pumice._graph.runner import Runner, eager_target, warn_of_eager_run
from pumice._name import NAME

interpolate.keep_whole()


class _Rewriter:
    """Makes a graph that calls the engine for each subgraph, and the dispatcher for the rest."""

    def __init__(self, module: GraphModule, is_training: bool, tunes: bool) -> None:
        visible_outputs = module.meta.get("visible_outputs")
        cuts = memory_cuts.find_cuts(module.graph) if is_training else set()
        self.tunes = tunes
        self.partition = Partition(module.graph, cuts)
        self.places = {node: place for place, node in enumerate(module.graph.nodes)}
        self.graph = Graph()
        self.copies: dict[Node, Node] = {}
        # The values that leave a subgraph, and whether each must have its traced strides. One that
        # only another subgraph or the backward pass sees may keep the engine's layout.
        self.live_out: dict[Node, bool] = {}
        for node, subgraph in self.partition.subgraphs.items():
            for base in self.partition.bases(node, through_sizes=False):
                if self.partition.subgraphs.get(base) is not subgraph:
                    self.live_out.setdefault(base, False)
        for step in self.partition.steps:
            if isinstance(step, Node):
                self._note_eager_operands(step, visible_outputs)
        for step in self.partition.steps:
            if isinstance(step, Node):
                self._copy(step)
            else:
                self._call(step)

    def _note_eager_operands(self, node: Node, visible_outputs: int | None) -> None:
        for base in self.partition.bases(node):
            self.live_out[base] = self.live_out.get(base, False) or node.op != "output"
        if node.op != "output":
            return
        for output in tree_leaves(node.args)[:visible_outputs]:
            if isinstance(output, Node):
                bases = self.partition.bases(output) if output in self.partition.free else [output]
                self.live_out.update(dict.fromkeys(bases, True))

    def _copy(self, node: Node) -> Node:
        """With the free nodes that it needs."""
        if node not in self.copies:
            needed = {node, *ancestors(node, lambda each: each not in self.copies)}
            for each in sorted(needed.difference(self.copies), key=self.places.__getitem__):
                self.copies[each] = self.graph.node_copy(each, self.copies.__getitem__)
                self.copies[each].target = eager_target(each)
        return self.copies[node]

    def _gather(self, subgraph: Subgraph) -> tuple[list[Node], list[Node]]:
        """A subgraph's inputs, and its nodes with the views that they need."""
        nodes, inputs = set(subgraph.nodes), set()
        unseen = list(subgraph.nodes)
        while unseen:
            for operand in unseen.pop().all_input_nodes:
                if operand in nodes or not is_tensor(operand):
                    continue
                if operand in self.partition.free:
                    nodes.add(operand)
                    unseen.append(operand)
                else:
                    inputs.add(operand)
        return sorted(inputs, key=self.places.__getitem__), sorted(
            nodes, key=self.places.__getitem__
        )

    def _call(self, subgraph: Subgraph) -> None:
        inputs, nodes = self._gather(subgraph)
        used = (symbols_of(each) for node in nodes for each in (node, *node.all_input_nodes))
        symbols = sorted(set().union(*used), key=str)
        outputs = {
            node: layouts.traced_order(value_of(node)) if self.live_out[node] else None
            for node in subgraph.nodes
            if node in self.live_out
        }
        sizes = [
            self._copy(source)
            if dim is None
            else self.graph.call_function(aten.sym_size.int, (self._copy(source), dim))
            for source, dim in map(self.partition.sources.__getitem__, symbols)
        ]
        runner = Runner(subgraph.device.index, symbols, inputs, nodes, outputs, self.tunes)
        results = self.graph.call_function(runner, ([*map(self._copy, inputs)], sizes))
        for place, node in enumerate(outputs):
            self.copies[node] = self.graph.call_function(operator.getitem, (results, place))


def _consuming_its_inputs(module: GraphModule, graph: Graph) -> Callable[[list[Any]], Any]:
    """Takes its inputs in a list, which it empties, so that each is freed after its last use."""
    placeholders = graph.find_nodes(op="placeholder")
    with graph.inserting_before(next(iter(graph.nodes))):
        box = graph.placeholder("inputs")
        for place, node in enumerate(placeholders):
            node.replace_all_uses_with(graph.call_function(operator.getitem, (box, place)))
        graph.call_method("clear", (box,))
    for node in placeholders:
        graph.erase_node(node)
    run: Any = partial(GraphModule(module, graph).forward)
    run._boxed_call = True
    return run  # type: ignore[no-any-return]


def _compile_forward(
    module: GraphModule, inputs: Sequence[Any], tunes: bool, addressed: set[strided_inputs.Layout]
) -> Any:
    context = TracingContext.try_get()
    about = context.fw_metadata if context else None
    has_outer_changes = bool(about and about.mutated_inp_runtime_indices)
    strided_inputs.check_changes(module.graph, addressed, has_outer_changes)
    quantized_decomposed.rewrite(module.graph)
    is_training = "visible_outputs" in module.meta
    if not is_training:
        flex.rewrite(module)
        cross_entropy.rewrite(module.graph)
    if about and not is_training:  # in training, memory counts for more
        for place, node in enumerate(module.graph.find_nodes(op="placeholder")):
            node.meta["is_weight"] = place in about.static_input_indices
    rewritten = _Rewriter(module, is_training, tunes).graph
    return make_boxed_func(GraphModule(module, rewritten).forward)


def _compile_backward(module: GraphModule, inputs: Sequence[Any], tunes: bool) -> Any:
    layouts.restore_in_backward(module.graph)
    return _consuming_its_inputs(module, _Rewriter(module, is_training=True, tunes=tunes).graph)


def _split_passes(joint: GraphModule, inputs: Any, **options: Any) -> Any:
    flex.rewrite(joint)
    cross_entropy.rewrite(joint.graph)
    slice_gradients.rewrite(joint.graph)
    forward, backward = recomputation.split_passes(joint, inputs, **options)
    # The outputs after these are only kept for the backward pass.
    forward.meta["visible_outputs"] = options["num_fwd_outputs"]
    return forward, backward


def is_for_vulkan(module: GraphModule, inputs: Sequence[Any]) -> bool:
    """A graph may make all of its tensors itself."""
    made = [*map(strided_inputs.example_of, module.graph.nodes)]
    return any(
        isinstance(x, torch.Tensor) and x.device.type == NAME for x in tree_leaves([inputs, made])
    )


def backend(module: GraphModule, inputs: Sequence[Any], **settings: Any) -> Callable[..., Any]:
    """`settings` are torch.compile's `mode` and `options`, of which only autotuning counts."""
    if not is_for_vulkan(module, inputs):
        inductor = torch._TorchCompileInductorWrapper(
            settings.get("mode"), settings.get("options"), None
        )
        compiled: Callable[..., Any] = inductor(module, inputs)
        return compiled
    tunes = str(settings.get("mode")).startswith("max-autotune") or bool(
        (settings.get("options") or {}).get("max_autotune")
    )
    names = (node.name for node in module.graph.find_nodes(op="placeholder"))
    int4_packing.check(module.graph, dict(zip(names, inputs, strict=False)))
    addressed = strided_inputs.find_addressed(module.graph)
    try:
        return aot_autograd(
            fw_compiler=partial(_compile_forward, tunes=tunes, addressed=addressed),
            bw_compiler=partial(_compile_backward, tunes=tunes),
            partition_fn=_split_passes,
            decompositions=decompositions.for_compile(),
            keep_inference_input_mutations=True,
        )(module, inputs)
    except strided_inputs.LostStorageError:
        warn_of_eager_run("it changes an input whose storage it also addresses by strides")
        return module.forward
