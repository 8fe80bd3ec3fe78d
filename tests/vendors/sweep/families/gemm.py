import torch
import torch.nn.functional as F

from sweep.runner import Runner, setting


def _quantized(r: Runner, rows: int) -> None:
    x, group = r.data(rows, 4096), 128
    packed = torch._convert_weight_to_int4pack(r.data(4096, 2048, dtype=torch.uint8), 8)
    groups = r.data(4096 // group, 4096, 2)
    r.run(f"int4, {rows} rows", torch._weight_int4pack_mm, x, packed, group, groups)
    weight = r.data(4096, 4096, dtype=torch.int8)
    r.run(f"int8, {rows} rows", torch._weight_int8pack_mm, x, weight, r.data(4096))


def _int8(r: Runner) -> None:
    square = r.data(4096, 4096, dtype=torch.int8)
    r.main("int8, K-major", torch._int_mm, square, square.T)
    r.main("int8, N-major", torch._int_mm, square, square)
    r.run("int8, small", torch._int_mm, square[:197, :768], square[:768, :768].T)
    r.run("int8, unaligned", torch._int_mm, square[:301, :333], square[:333, :303])
    r.run("int8, 1 row", torch._int_mm, square[:1], square.T)


def _float8(r: Runner) -> None:
    weight = r.data(4096, 4096, dtype=torch.float8_e4m3fn)
    scales = r.data(4096, 1, dtype=torch.float32)
    for rows in (1, 4096):
        operands = weight[:rows], weight.T, scales[:rows], scales.T
        r.run(f"float8, {rows} rows", torch._scaled_mm, *operands, out_dtype=r.dtype)


def _grouped(r: Runner) -> None:
    offsets = r.data(64, dtype=torch.int32)
    for name, experts in (("K", r.data(64, 512, 2048).mT), ("N", r.data(64, 2048, 512))):
        r.run(f"8 rows, {name}-major experts", torch._grouped_mm, r.data(8, 2048), experts, offsets)
    r.run("grouped", torch._grouped_mm, r.leaf(16384, 1024), r.leaf(64, 512, 1024).mT, offsets)


def _siblings(r: Runner) -> None:
    torch.compiler.reset()
    layers = torch.compile(lambda x, weights: [x @ each.T for each in weights], dynamic=False)
    for rows, count in ((1, 3), (4, 2)):
        weights = [r.data(4096, 4096) for _ in range(count)]
        r.run(f"{count} siblings, {rows} rows", layers, r.data(rows, 4096), weights)


def sweep(r: Runner) -> None:
    square = r.leaf(4096, 4096)
    r.main("a @ b", torch.mm, square, r.leaf(4096, 4096))
    r.main("linear", F.linear, r.leaf(4096, 768), r.leaf(3072, 768), r.leaf(3072))
    r.main("batched", torch.bmm, r.leaf(96, 512, 64), r.leaf(96, 64, 512))
    r.run("small", torch.mm, r.data(197, 768), r.data(768, 768))
    r.run("unaligned", torch.mm, r.data(1001, 333), r.data(333, 1003))
    r.run("long K", torch.mm, r.data(128, 32768), r.data(32768, 128))
    for rows in (1, 4, 32):
        r.run(f"linear, {rows} rows", F.linear, r.data(rows, 4096), r.data(11008, 4096))
    for rows in (1, 4):
        r.run(f"a @ b, {rows} rows", torch.mm, r.data(rows, 4096), r.data(4096, 4096))
    for rows in (1, 32, 512):
        _quantized(r, rows)
    _float8(r)
    _grouped(r)
    _siblings(r)

    matmul = torch.backends.cuda.matmul
    if r.dtype == torch.float16:
        with setting(matmul, "allow_fp16_accumulation"):
            r.main("float16 sums", torch.mm, square, r.leaf(4096, 4096))
    if r.dtype == torch.float32:
        _int8(r)
        numbers = r.data(1024, 1024, dtype=torch.complex64)
        r.run("complex", torch.mm, numbers, numbers.mH)
        with setting(matmul, "allow_tf32"):
            r.main("TF32 allowed", F.linear, r.data(4096, 4096), r.data(4096, 4096))
