"""The smaller tiles and rolled loops that kernels take on a device with few registers."""

from support.device import needs_simulator
from support.process import run_limited


@needs_simulator
def test_results_stay_the_same(tmp_path):
    run_limited(
        "registers=32",
        """
        import torch.nn.functional as F
        from support.compare import check
        from support.exact import check_with_gradients

        torch.manual_seed(0)
        x = torch.randn(2, 8, 12, 12)
        packed, filters = x.contiguous(memory_format=torch.channels_last), torch.randn(8, 1, 3, 5)
        check_with_gradients(lambda x, w: F.conv2d(x, w, None, 2, 2, groups=8), packed, filters)
        check_with_gradients(lambda x: F.max_pool2d(x, 9, 1, 4), x)
        grid = torch.randint(-9, 10, (2, 5, 5, 2)) / 8
        check(F.grid_sample, packed.half(), grid.half(), "bilinear", "zeros", False)
        check_with_gradients(lambda x: F.layer_norm(x, (4100,)).softmax(1), torch.randn(3, 4100))
        check(torch.cummax, torch.randn(300, 8), 0)
        """,
        PUMICE_SIMULATOR_KERNELS=str(tmp_path),
    )
    # A kernel's SPIR-V quotes its preamble.
    kernels = [path.read_bytes() for path in tmp_path.glob("*.spv")]
    for shader, constant in (
        (b"fprop_dgrad.comp", b"UNROLLED_TAPS 2"),
        (b"pool_backward_tiled.comp", b"UNROLLS_LINES 0"),
        (b"grid_sample.comp", b"VECTOR_WIDTH 4"),
        (b"softmax.comp", b"STEPS 1"),
        (b"layer_norm.comp", b"STEPS 1"),
    ):
        assert any(shader in code and b"#define %s\n" % constant in code for code in kernels), (
            shader
        )
