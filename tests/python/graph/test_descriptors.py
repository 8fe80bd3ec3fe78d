"""What the engine's operator descriptors say, and that the lowering follows them."""

import pytest
import torch
import torch.nn.functional as F
from torch._export.serde.serialize import _TORCH_TO_SERIALIZE_DTYPE

import pumice
from pumice._graph.operators import COMPILED, DESCRIPTORS, aten, objection_to_call
from pumice._graph.schema import DTYPE_NUMBERS
from support.graphs import Function

ATTENTION = aten.scaled_dot_product_attention.default


def test_mutation_and_aliasing_agree_with_the_schemas():
    for op, descriptor in DESCRIPTORS.items():
        written = [a.name for a in op._schema.arguments if a.alias_info and a.alias_info.is_write]
        assert written == ([descriptor.mutates] if descriptor.mutates else []), op
        # Its schema hides the alias from autograd.
        assert descriptor.is_view == (op.is_view or op is aten._unsafe_view.default), op


def test_torch_compile_takes_no_size_that_depends_on_data():
    for op, descriptor in DESCRIPTORS.items():
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*op.tags}:
            assert op not in COMPILED or descriptor.may_object, op


def test_dtype_numbers_are_those_of_torch_export():
    assert len(DTYPE_NUMBERS) == 17
    known = {torch.float8_e8m0fnu: 33} | _TORCH_TO_SERIALIZE_DTYPE  # PyTorch 2.11 lacks that one
    assert DTYPE_NUMBERS.items() <= known.items()


@pytest.mark.parametrize(
    ("op", "arguments", "reason"),
    [
        (aten.index.Tensor, {"indices": [None, torch.tensor([0])]}, None),
        (aten.index.Tensor, {"indices": [None, torch.tensor([True])]}, "a mask for an index"),
        (aten.index_put.default, {"indices": [torch.ones(1).byte()]}, "a mask for an index"),
        (aten.upsample_bilinear2d.vec, {"input": torch.ones(1)}, None),
        (aten.upsample_bilinear2d.vec, {"input": torch.ones(1).byte()}, None),
        (aten.upsample_linear1d.vec, {"input": torch.ones(1).byte()}, "integer pixels"),
        (aten.upsample_bicubic2d.default, {"self": torch.ones(1).int()}, "integer pixels"),
        (aten.upsample_nearest2d.default, {"self": torch.ones(1).byte()}, None),
        (aten._native_batch_norm_legit.no_stats, {"training": False}, "training=False"),
        (ATTENTION, {"dropout_p": 0.5}, "dropout"),
        (aten.add.Scalar, {"other": 1j}, None),
        (aten.fmod.Scalar, {"other": 1j}, "complex numbers"),
    ],
)
def test_objections(op, arguments, reason):
    assert objection_to_call(op, arguments) == reason
    assert objection_to_call(op, arguments, may_decompose=True) == reason


@pytest.mark.parametrize(
    ("query", "key", "enable_gqa", "is_fused"),
    [
        ((2, 4, 5, 8), (2, 4, 7, 8), False, True),
        ((4, 5, 8), (2, 7, 8), True, True),
        ((2, 4, 5, 264), (2, 4, 7, 264), False, True),
        ((2, 4, 5, 8), (2, 1, 7, 8), False, False),
        ((2, 4, 5, 8), (1, 4, 7, 8), False, False),
        ((5, 8), (7, 8), False, False),
    ],
)
def test_eager_mode_and_export_fuse_the_same_attention(query, key, enable_gqa, is_fused, tmp_path):
    q, k = torch.randn(query), torch.randn(key)
    choice = torch._fused_sdp_choice(q.vulkan(), k.vulkan(), k.vulkan(), enable_gqa=enable_gqa)
    assert (choice != int(torch.nn.attention.SDPBackend.MATH)) == is_fused

    model = Function(lambda q, k: F.scaled_dot_product_attention(q, k, k, enable_gqa=enable_gqa))
    pumice.export(model, (q, k), tmp_path / "model.pt2")
    exported = torch.export.load(tmp_path / "model.pt2")
    assert any(node.target is ATTENTION for node in exported.graph.nodes) == is_fused

    call = {"query": q, "key": k, "value": k, "dropout_p": 0.0, "enable_gqa": enable_gqa}
    assert objection_to_call(ATTENTION, call, may_decompose=True) is None
