from tools.check_includes import violations


def test_a_forbidden_include_is_found_through_a_chain(tmp_path):
    files = {
        "src/gpu/leaky.h": "#include <vulkan/vulkan_core.h>",
        "src/ops/fine.cpp": "#include <vector>",
        "src/ops/indirect.cpp": '#include "gpu/leaky.h"',
        "src/gpu/upward.cpp": '#include "ops/fine.cpp"\n#include <ATen/ATen.h>',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(violations(tmp_path.resolve())) == [
        "src/gpu/upward.cpp: src/gpu may not include src/ops (ops/fine.cpp)",
        "src/gpu/upward.cpp: src/gpu may not include PyTorch (ATen/ATen.h)",
        "src/ops/indirect.cpp: src/ops may not include Vulkan (gpu/leaky.h > vulkan/vulkan_core.h)",
    ]
