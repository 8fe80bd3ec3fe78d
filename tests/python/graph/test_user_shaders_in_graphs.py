"""Users' own kernels, under torch.compile and in exported files."""

import numpy as np
import pytest
import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.testing import assert_close

import pumice
from pumice._cli import main as pumice_command
from support.archives import edited, in_json
from support.graphs import Function, Stateful, kernels_of, pumice_run, run_exported

SOURCE = """
kernel void cube(out tensor y, in tensor x, T factor) {
  T value = load(x, thread_index());
  store(y, thread_index(), factor * value * value * value);
}
kernel void cube_gradient(out tensor dx, in tensor dy, in tensor x, T factor) {
  index_t i = thread_index();
  store(dx, i, 3 * factor * load(x, i) * load(x, i) * load(dy, i));
}
kernel void tally(out tensor y, atomic tensor total, in tensor x, int rows, float share) {
  index_t i = thread_index();
  store(y, i, load(x, i) + rows + size(x, 0));
  atomic_add(total, 0, share * load(x, i));
}
kernel void wrong(out tensor y) { store(y, 0, missing); }
"""
SHADER = torch.vulkan.compile_shader(SOURCE)
ALLOW = "--allow-shaders"


def cube_directly(x: Tensor, factor: float) -> Tensor:
    y = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    SHADER.cube(y, x, factor)
    return y


def save(ctx, inputs, output):
    ctx.save_for_backward(inputs[0])
    ctx.factor = inputs[1]


def backward(ctx, dy):
    dx = dy.new_empty(dy.shape)
    SHADER.cube_gradient(dx, dy, *ctx.saved_tensors, ctx.factor)
    return dx, None


cube = torch.vulkan.shader_op("shader_tests::cube")(cube_directly)
cube.register_autograd(backward, setup_context=save)
opaque_cube = torch.library.custom_op("shader_tests::opaque", cube_directly, mutates_args=())
opaque_cube.register_fake(lambda x, factor: x.new_empty(x.shape))


class Cube(torch.autograd.Function):
    forward = staticmethod(lambda x, factor: cube_directly(x, factor))
    setup_context = staticmethod(save)
    backward = staticmethod(backward)


def tally(x):
    y, total = torch.empty_like(x), x.new_ones(1)
    SHADER.tally(y, total, x, x.shape[0], 1 / x.shape[0], threads=x.numel())
    return y, total


def tally_on_cpu(x):
    return x + 2 * len(x), 1 + x.sum().view(1) / len(x)


def operators_of(function, *inputs):
    """Those that a call dispatches once it is compiled, but for its allocations."""
    function(*inputs)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        function(*inputs)
    return [each.name for each in profile.events() if each.name.startswith(("aten::", "pumice::"))]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pt2"


@pytest.mark.parametrize("form", [cube_directly, cube], ids=["directly", "operator"])
def test_a_kernel_is_one_dispatch_of_one_plan(form):
    x = torch.randn(5, 3)
    compiled = torch.compile(lambda x: form(x + 1, 0.5).neg(), fullgraph=True)
    result, kernels = kernels_of(compiled, given := x.vulkan())
    assert_close(result.cpu(), -0.5 * (x + 1) ** 3)
    assert len(kernels) == 3 and kernels[1] == "cube<float32>"
    assert operators_of(compiled, given) == ["pumice::run_graph"]


def test_dynamic_sizes_and_several_results():
    compiled = torch.compile(tally, fullgraph=True, dynamic=True)
    compiled(torch.ones(2, 3).vulkan())
    with torch.compiler.set_stance("fail_on_recompile"):
        for rows in (4, 301):
            x = torch.randn(rows, 3)
            assert_close(compiled(given := x.vulkan()), tally_on_cpu(x), check_device=False)
        assert operators_of(compiled, given) == ["pumice::run_graph"]


def test_a_scalar_that_changes_and_a_layout_that_is_not_row_major():
    def function(x, factor):
        y = torch.empty_like(x)
        SHADER.cube(y, x, factor)
        return y

    compiled, x = torch.compile(function, fullgraph=True), torch.randn(3, 5).t()
    for factor in (1.0, 2.0, 3.0):
        result = compiled(x.vulkan(), factor)
        assert_close(result.cpu(), factor * x**3, check_stride=True)


def test_complex_tensors_and_scalars():
    def function(z):
        SHADER.cube(y := torch.empty_like(z), z.conj(), 2 + 3j)
        return y

    z = torch.randn(4, dtype=torch.complex64)
    compiled = torch.compile(function, fullgraph=True)
    # GLSL multiplies vectors by their parts.
    assert_close(compiled(given := z.vulkan()).cpu(), torch.complex(2 * z.real**3, -3 * z.imag**3))
    called = operators_of(compiled, given)
    assert [name for name in called if name.startswith("pumice::")] == ["pumice::run_graph"]


def test_a_part_of_an_input_is_written_and_the_rest_kept():
    def function(x):
        before = x + 1
        SHADER.cube(x[:, 1], x[0], 2.0, threads=2)
        return before, x * 2

    x = torch.arange(9.0).view(3, 3)
    eager, planned = x.vulkan(), x.vulkan()
    assert_close(torch.compile(function, fullgraph=True)(planned), function(eager))
    assert planned.tolist() == eager.tolist() == [[0, 0, 2], [3, 2, 5], [6, 7, 8]]


@pytest.mark.parametrize("form", [cube, Cube.apply], ids=["operator", "function"])
def test_gradients(form):
    def function(x):
        return form(x * 2, 0.5).sum()

    x = torch.randn(7).vulkan().requires_grad_()
    compiled = torch.compile(function, fullgraph=True)
    for run in (function, compiled):
        assert_close(torch.autograd.grad(run(x), x)[0], 12 * x.detach() ** 2)
    called = operators_of(lambda: torch.autograd.grad(compiled(x), x))
    assert [name for name in called if name.startswith("pumice::")] == ["pumice::run_graph"] * 2


def test_a_traced_call_is_checked_too(path):
    with pytest.raises(RuntimeError, match="x needs a gradient"):
        torch.compile(cube_directly)(torch.ones(2).vulkan().requires_grad_(), 1.0)

    def function(x):
        SHADER.tally(y := x + 1, y, x, 0, 1.0)
        return y

    with pytest.raises(RuntimeError, match="cannot write one tensor twice"):
        pumice.export(Function(function), (torch.ones(2),), path)


def test_a_plain_custom_operator_stays_opaque(path):
    x = torch.randn(4)
    model = Function(lambda x: opaque_cube(x + 1, 1.0) * 2)
    assert_close(torch.compile(model, fullgraph=True)(x.vulkan()).cpu(), 2 * (x + 1) ** 3)
    with pytest.raises(NotImplementedError, match=r"shader_tests\.opaque"):
        pumice.export(model, (x,), path)


def test_a_compile_error_is_raised_by_the_first_call_and_by_export(path):
    def function(x):
        y = x + 1
        SHADER.wrong(y)
        return y

    message = "line 15 of the shader: 'missing' : undeclared identifier, in `kernel void wrong"
    with pytest.raises(RuntimeError, match=message):
        torch.compile(function, fullgraph=True)(torch.ones(2).vulkan())
    with pytest.raises(NotImplementedError, match=message):
        pumice.export(Function(function), (torch.ones(2),), path)
    assert not path.exists()


class Model(nn.Linear):
    """One kernel reads only a weight, and so runs as the file is loaded."""

    def forward(self, x):
        bias = self.bias * 2
        SHADER.cube(bias, self.bias, 1.0)
        return tally(cube(x @ self.weight.t() + bias, 0.5))


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_export(device, path):
    model, x = Model(3, 3), torch.randn(6, 3)
    expected = tally_on_cpu(0.5 * (x @ model.weight.t() + model.bias**3).detach() ** 3)
    example = torch.ones(2, 3, device=device)
    pumice.export(model.to(device), (example,), path, dynamic_shapes=({0: Dim("rows", min=1)},))
    assert_close(run_exported(path, [x], 2, ALLOW), list(expected))
    loaded = torch.export.passes.move_to_device_pass(torch.export.load(path), "vulkan")
    assert_close(loaded.module()(x.vulkan()), expected, check_device=False)


def test_state_and_convert(path):
    def step(self, x):
        SHADER.tally(y := torch.empty_like(x), self.total, x, 0, 1.0)
        return self.total + y

    model, plain = Stateful(step, total=torch.zeros(1)), path.with_name("plain.pt2")
    torch.export.save(torch.export.export(model, (torch.ones(2),)), plain)
    assert pumice_command(["convert", str(plain), str(path)]) == 0
    results = run_exported(path, [torch.ones(2)] * 2, 2, ALLOW)
    assert [each.tolist() for each in results] == [[5, 5], [7, 7]]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("shader") / "model.pt2"
    pumice.export(Function(lambda x: cube(x, 2.0)), (torch.ones(3),), path)
    return path.read_bytes()


def changed(path, archive, **arguments):
    """Writes the model with other arguments, and returns the options that run it."""

    def change(program):
        for each in program["graph_module"]["graph"]["nodes"][-1]["inputs"]:
            each["arg"] = arguments.get(each["name"], each["arg"])

    path.write_bytes(archive)
    edited(path, "models/model.json", in_json(change))
    np.save(given := path.with_name("x.npy"), np.ones(3, np.float32))
    return path, "--input", given, "--output", path.with_name("y.npy")


def test_a_file_is_refused_before_its_source_is_read(path, archive):
    options = changed(path, archive, source={"as_string": "}"})
    refused = pumice_run(*options, check=False)
    assert refused.returncode == 1 and not options[-1].exists()
    assert "a shader of its own (cube)" in refused.stderr
    assert ALLOW in refused.stderr and "LoadOptions::allow_shaders" in refused.stderr
    assert "float32[3]" in pumice_run(path, "--describe").stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"source": {"as_string": SOURCE[:150]}}, "is never closed"),
        ({"source": {"as_string": SOURCE.replace("* value);", "* valeu);")}}, "line 4 of the"),
        ({"source": {"as_int": 1}}, "of the wrong kind"),
        ({"kernel": {"as_string": "other"}}, "no kernel called other"),
        ({"kernel": {"as_string": "cube_gradient"}}, "too few arguments"),
        ({"written": {"as_tensors": []}}, "too few arguments"),
        ({"read": {"as_optional_tensors": [{"as_none": True}]}}, "is missing"),
        ({"integers": {"as_ints": [1]}}, "too many arguments"),
        ({"threads": {"as_int": 2**62}}, "threads must be"),
        ({"group_size": {"as_int": -1}}, "group_size must be"),
    ],
)
def test_a_damaged_file(arguments, complaint, path, archive):
    done = pumice_run(*changed(path, archive, **arguments), ALLOW, check=False)
    assert done.returncode == 1 and complaint in done.stderr
