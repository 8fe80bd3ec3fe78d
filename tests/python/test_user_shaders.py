"""torch.vulkan.compile_shader, in eager mode."""

import copy
import os
import pickle
import re

import pytest
import torch
from torch.testing import assert_close

import pumice
from support.compare import name_of
from support.device import has_feature, limit_of
from support.graphs import kernels_of
from support.manual import sections
from support.process import run_python

compile_shader = torch.vulkan.compile_shader

SCALE = """
kernel void scale(out tensor y, in tensor x, T factor) {
  index_t i = thread_index();
  store(y, i, load(x, i) * factor);
}
"""
# Kernels that could not be compiled with each other's functions and shared memory.
SHADER = compile_shader(
    SCALE
    + """
#define SQUARE(v) ((v) * (v))
shared T parts[THREADS];
shared float too_much[1 << 20];
T soft(T v);
T soft(T v) { return math_tanh(v); }
T element(index_t i) { return load(table, i); }
void wait() { barrier(); }

kernel void tanh(inout tensor x) { store(x, thread_index(), soft(load(x, thread_index()))); }
kernel void greedy(out tensor y) { too_much[local_index()] = 1; store(y, 0, too_much[0]); }
kernel void reverse(out tensor out, tensor input) {
  store(out, thread_index(), load(input, numel(input) - 1 - thread_index()));
}
kernel void count(atomic tensor counts, in tensor vector) {
  atomic_add(counts, load(vector, thread_index()), 1);
}
kernel void both(out tensor a, out tensor b) { store(a, 0, 1); store(b, 0, 2 > 1); }
kernel void squares(out tensor y, in tensor table) {
  T sum = T(0);
  for (index_t i = local_index(); i < size(table, -1); i += THREADS) {
    sum += SQUARE(element(group_index() * size(table, 1) + i));
  }
#if SUBGROUP_SIZE
  sum = subgroupAdd(sum) * T(gl_SubgroupInvocationID == 0);
#endif
  parts[local_index()] = sum;
  wait();
  if (local_index() > 0) return;
  for (uint i = 1; i < THREADS; ++i) sum += parts[i];
  store(y, group_index(), sum);
}
kernel void scalars(out tensor y, bool a, const int b, uint c, int64_t d, index_t e, in float f) {
  int64_t all[] = {int64_t(a), b, int64_t(c), d, int64_t(e), int64_t(4 * f)};
  store(y, thread_index(), all[uint(thread_index())]);
}
"""
)


def counting(*sizes, dtype=torch.float32):
    return torch.arange(torch.Size(sizes).numel()).view(sizes).to(dtype).vulkan()


def same(actual, expected):
    assert_close(actual.cpu(), expected.cpu(), rtol=0, atol=0)


@pytest.mark.no_fallback
@pytest.mark.parametrize(
    "dtype",
    [torch.float32, torch.float16, torch.bfloat16, torch.float64, torch.int8, torch.int64],
    ids=name_of,
)
def test_one_source_serves_every_dtype(dtype):
    x = counting(40, dtype=dtype)
    y = torch.empty_like(x)
    _, kernels = kernels_of(lambda: SHADER.scale(y, x, 3))
    assert kernels == [f"scale<{name_of(dtype)}>"]
    same(y, x.cpu() * 3)


def test_sizes_and_scalars_make_no_new_kernel():
    x = counting(1000)
    SHADER.scale(torch.empty_like(x), x, 1.0)
    before = pumice._C.compiled_kernels(0)
    SHADER.scale(x[:0], x[:0], 1.0)
    SHADER.scale(x[:7], x[500:], 2.5)
    assert pumice._C.compiled_kernels(0) == before
    same(x[:7], torch.arange(500.0, 507) * 2.5)


def test_only_so_many_threads_run():
    y = torch.zeros(300).vulkan()
    SHADER.scale(y, counting(300), 1.0, threads=70, group_size=64)
    same(y, torch.arange(300.0) * (torch.arange(300) < 70))


def test_every_type_of_scalar():
    y = torch.zeros(6, dtype=torch.int64).vulkan()
    SHADER.scalars(y, True, -(2**31), 2**32 - 1, -(2**62) - 1, 9, 0.75)
    assert y.tolist() == [1, -(2**31), 2**32 - 1, -(2**62) - 1, 9, 3]


@pytest.mark.parametrize("group_size", [None, 3])
def test_shared_memory_and_subgroups(group_size):
    table, y = counting(3, 70, dtype=torch.int32), torch.zeros(3, dtype=torch.int32).vulkan()
    threads = 2 * (group_size or min(256, limit_of("threads"))) + 1
    SHADER.squares(y, table, threads=threads, group_size=group_size)
    same(y, table.cpu().square().sum(1).int())


@pytest.mark.parametrize("dtype", [torch.int32, torch.float32, torch.bfloat16], ids=name_of)
def test_atomics(dtype):
    places, counts = torch.randint(3, (2000,)), torch.ones(3, dtype=dtype).vulkan()
    SHADER.count(counts, places.vulkan(), threads=2000)
    same(counts, (places.bincount() + 1).to(dtype))


def test_the_promised_math_functions():
    listed = re.search(
        r"```\n(math_.*?)```", sections("docs/shaders.md")["What a kernel can use"], re.DOTALL
    )[1].split()
    x = torch.tensor([0.25, 0.75])
    lines, expected = [], []
    for row, name in enumerate(listed):
        given = [x + 1] if name == "math_acosh" else [x]
        operands = "load(x, i) + 1" if name == "math_acosh" else "load(x, i)"
        if name[5:] in ("pow", "atan2", "hypot", "fmod", "divide"):
            given, operands = [x, torch.tensor(0.5)], operands + ", 0.5"
        lines.append(f"store(y, {2 * row} + i, {name}({operands}));")
        expected.append(getattr(torch, name[5:])(*given))
    body = "index_t i = thread_index();" + "\n".join(lines)
    y = torch.empty(len(listed), 2).vulkan()
    compile_shader(f"kernel void all(in tensor x, out tensor y) {{ {body} }}").all(x.vulkan(), y)
    assert_close(y.cpu(), torch.stack(expected))


def test_strided_and_expanded_tensors():
    whole = torch.zeros(4, 6).vulkan()
    SHADER.scale(whole[:, ::2].t(), counting(4).expand(3, 4), 2.0)
    expected = torch.zeros(4, 6)
    expected[:, ::2] = 2 * torch.arange(4.0)[:, None]
    same(whole, expected)
    SHADER.tanh(whole[:, 2])
    expected[:, 2].tanh_()
    assert_close(whole.cpu(), expected)


def test_lazy_conjugates_and_complex_scalars():
    z = torch.randn(5, dtype=torch.complex64)
    y = torch.zeros_like(z).vulkan()
    SHADER.scale(y.conj(), z.vulkan().conj(), 2 + 3j)  # GLSL multiplies vectors by their parts
    same(y, torch.complex(2 * z.real, 3 * z.imag))
    SHADER.scale(part := torch.empty(5).vulkan(), z.vulkan().conj().imag, 1.0)
    same(part, -z.imag)


def test_a_tensor_is_read_as_it_was_before_the_call():
    x = counting(5000)
    SHADER.reverse(x, x)
    same(x, torch.arange(5000.0).flip(0))


def test_writes_may_interleave_but_not_overlap():
    x = torch.zeros(2, 2).vulkan()
    SHADER.both(x[:, 0], x[:, 1])
    assert x.tolist() == [[1, 1], [0, 0]]
    with pytest.raises(RuntimeError, match="cannot write both a and b"):
        SHADER.both(x, x[1])
    with pytest.raises(RuntimeError, match="cannot write a, whose elements share memory"):
        SHADER.both(x[0].expand(2, 2), x[1])


def test_autograd_sees_a_write_and_refuses_a_missing_gradient():
    leaf, x = counting(4).requires_grad_(), counting(4)
    product = (leaf * x).sum()
    with pytest.raises(RuntimeError, match="x needs a gradient"):
        SHADER.scale(x, leaf, 1.0)
    with torch.no_grad():
        SHADER.scale(x, leaf, 1.0)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()
    with torch.inference_mode():
        SHADER.scale(y := torch.empty_like(x), x, 2.0)
    same(y, x * 2)


def test_capture_and_replay():
    x, y = counting(6), torch.zeros(6).vulkan()
    with torch.vulkan.graph(graph := torch.vulkan.VulkanGraph()):
        compile_shader(SCALE.replace("* factor", "+ factor")).scale(y, x * 2, 1.0)
    assert not y.any()
    x += 1
    graph.replay()
    same(y, torch.arange(6.0) * 2 + 3)


def test_a_library_is_copied_and_pickled():
    y = torch.empty(3).vulkan()
    pickle.loads(pickle.dumps(copy.deepcopy(SHADER))).scale(y, counting(3), 2.0)
    assert y.tolist() == [0, 2, 4]


@pytest.mark.skipif(os.getenv("PUMICE_CHECK") != "1", reason="accesses are not checked")
def test_a_bad_access_is_reported_by_name():
    y = torch.zeros(8).vulkan()
    SHADER.scale(y[:4], counting(8) + 1, 1.0, threads=8)
    with pytest.raises(RuntimeError, match="'y' of kernel scale<float32> was written outside"):
        torch.vulkan.synchronize()
    assert y.tolist() == [1, 2, 3, 4, 0, 0, 0, 0]


SAVED_AS = {
    "bom": lambda source: "\ufeff" + source,
    "crlf": lambda source: source.replace("\n", "\r\n"),
    "cr": lambda source: source.replace("\n", "\r"),
    "version": lambda source: "  # version 450 core" + source,
    "extension": lambda source: "#extension GL_KHR_shader_subgroup_basic : enable" + source,
    "comments": lambda source: source.replace("\n", ' // größe 🙂 } #include "x" \udce9\n'),
    "blocks": lambda source: source.replace(",", "/* kernel void f( */,").replace("\n", "/*\n*/"),
    "spaces": lambda source: source.replace("  ", "\t\xa0\u3000\f").rstrip(),
}


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_source_as_people_save_it(saved):
    x, y = counting(3), torch.empty(3).vulkan()
    compile_shader(saved(SCALE)).scale(y, x, 2.0)
    assert y.tolist() == [0, 2, 4]
    wrong = compile_shader(saved(SCALE.replace("* factor", "* fcator")))
    with pytest.raises(
        RuntimeError, match=r"line 4 of the shader: 'fcator' : undecl.*\* fcator\);"
    ):
        wrong.scale(y, x, 2.0)


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("store(x, 0, 1);", r"store\(\) cannot take the in tensor x"),
        ("store(y, 0, load(y, 0));", r"load\(\) cannot take the out tensor y"),
        ("atomic_add(y, 0, 1);", r"atomic_add\(\) cannot take the out tensor y"),
        ("store(y, 0, load(z, 0));", "z is not a tensor of this kernel"),
        ("store(z, 0, 1);", "z is not a tensor of this kernel"),
        ("store(y, 0, numel(z));", "z is not a tensor of this kernel"),
        ("store(y, 0, size(x, 1));", ".*out of range.*"),
        ("float a = 1 +;", "syntax error.*"),
        ("WRONG;", "'wrong' : undeclared identifier"),
    ],
)
def test_an_error_in_a_body_is_raised_by_each_call(statement, complaint):
    header = "#define WRONG \\\n  wrong\nkernel void k(out tensor y,\n  in tensor x) {\n"
    kernel = compile_shader(f"{header}\t{statement}\n}}").k
    message = (
        rf"^kernel k<float32>: line 5 of the shader: {complaint}, in `{re.escape(statement)}`$"
    )
    for size in (0, 1, 1):
        with pytest.raises(RuntimeError, match=message):
            kernel(counting(size), counting(size))


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("", "has no kernel"),
        ("void main() {}", "has no kernel"),
        ("\nkernel float k(out tensor y) {}", "line 2 .* written as"),
        ("kernel void k(out tensor y);", "line 1 .* written as"),
        ("kernel void", "line 1 .* written as"),
        ("kernel void k(out tensor y,\n float* x) {}", "line 2 .* parameter 2 must be"),
        ("kernel void k(out tensor y,, int n) {}", "parameter 2 must be"),
        ("kernel void k(out tensor y, int y) {}", "two parameters are called y"),
        ("kernel void k(in tensor x) {}", "needs an out, inout or atomic tensor"),
        (f"kernel void k({','.join(f'out tensor y{i}' for i in range(17))}) {{}}", "at most 16"),
        (SCALE + SCALE, "line 7 .* two kernels are called scale"),
        (SCALE.replace("}", ""), "line 2 .* this { is never closed"),
        (SCALE.replace("factor);", "factor;"), r"line 4 .* this \( is never closed"),
        ("#ifdef A" + SCALE, "line 1 .* has no #endif"),
        ("kernel void k(out tensor T) {}", "cannot be called T"),
        (SCALE + "}", "line 6 .* this } closes nothing"),
        (SCALE + "/* and", "line 6 .* comment never ends"),
        (SCALE.replace("*", "\u00d7"), "line 4 .* ASCII.*\u00d7"),
        (SCALE.replace("*", "\0"), "line 4 .* ASCII"),
        ('#include "mine.glsl"' + SCALE, "line 1 .* includes no files"),
        ("#extension GL_EXT_ray_query : require" + SCALE, "line 1 .* this extension"),
        ("layout(local_size_x = 64) in;" + SCALE, "line 1 .* group_size"),
        ("buffer B { float b[]; };" + SCALE, "line 1 .* take tensors"),
        (SCALE.replace("thread_index()", "gl_GlobalInvocationID.x"), "line 3 .* thread_index"),
    ],
)
def test_an_error_outside_the_bodies_is_raised_at_once(source, complaint):
    with pytest.raises(RuntimeError, match=complaint):
        compile_shader(source)


@pytest.mark.parametrize(
    ("call", "kind", "complaint"),
    [
        (lambda x: compile_shader(b""), TypeError, "must be a str"),
        (lambda x: SHADER.scael, AttributeError, "no kernel scael, only scale, "),
        (lambda x: SHADER.scale(x, x), TypeError, r"T factor\) takes 3 arguments, not 2"),
        (lambda x: SHADER.scale(x, 1.0, 1.0), TypeError, "x must be a tensor, not float"),
        (lambda x: SHADER.scale(x, x, x), TypeError, "factor must be a real number, not Tensor"),
        (lambda x: SHADER.scale(x, x, 1j), TypeError, "factor must be a real number"),
        (lambda x: SHADER.scale(x.int(), x, 0.5), TypeError, "factor must be an integer"),
        (lambda x: SHADER.scale(x.int(), x, 2**31), RuntimeError, "does not fit T factor"),
        (lambda x: SHADER.scale(x.long(), x, 2**64), OverflowError, "more than 64 bits"),
        (lambda x: SHADER.scale(x, x.cpu(), 1), RuntimeError, "scale: x is on cpu"),
        (lambda x: SHADER.scale(x.cpu(), x.cpu(), 1), RuntimeError, "scale: y is on cpu"),
        (lambda x: SHADER.scale(x, x, 1, threads=(2, 2)), TypeError, "threads must be an integer"),
        (lambda x: SHADER.scale(x, x, 1, threads=-1), RuntimeError, "threads must be from 0"),
        (lambda x: SHADER.scale(x, x, 1, group_size=0), RuntimeError, "group_size must be from 1"),
        (lambda x: SHADER.scale(x, x, 1, group_size=4096), RuntimeError, r"to \d+, not 4096"),
        (lambda x: SHADER.greedy(x), RuntimeError, "needs 4194304 bytes of shared memory"),
    ],
)
def test_a_wrong_call(call, kind, complaint):
    with pytest.raises(kind, match=complaint):
        call(counting(4))


def test_subgroups_that_would_not_be_full_are_refused():
    kernel = compile_shader("kernel void k(out tensor y) { store(y, 0, subgroupAdd(1)); }").k
    y = counting(1)
    with pytest.raises(RuntimeError, match=r"line 1 .* group_size that is a multiple"):
        kernel(y, group_size=3)
    if has_feature("subgroups"):
        kernel(y)
        assert y.item() == torch.vulkan.get_device_properties().warp_size


def test_a_small_device_and_the_disk_cache(tmp_path):
    run_python(
        f"""
        import pathlib, pytest
        y = torch.zeros(100).vulkan()
        wide = "kernel void k(out tensor y) {{ store(y, 0, double(numel(y)) / 3); }}"
        with pytest.raises(NotImplementedError, match="uses double"):
            torch.vulkan.compile_shader(wide).k(y)
        torch.vulkan.compile_shader({SCALE!r}).scale(y, torch.ones(100).vulkan(), 3.0, group_size=8)
        assert y.tolist() == [3] * 100
        files = [each for each in pathlib.Path({str(tmp_path)!r}).rglob("*") if each.is_file()]
        assert any(b"user_kernel_body" in file.read_bytes() for file in files)
        """,
        PUMICE_LIMITS="float64=0,narrow_bytes=0,groups=2",
        PUMICE_CACHE_DIR=str(tmp_path),
    )
