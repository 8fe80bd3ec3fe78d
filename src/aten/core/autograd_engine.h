// What the package needs to know of PyTorch's autograd engine.
#pragma once

namespace pumice::aten {

// The engine counts devices at the process's first backward pass, and serves none that come later.
bool has_autograd_counted_devices();

}  // namespace pumice::aten
