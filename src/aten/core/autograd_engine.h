// What the package needs to know of PyTorch's autograd engine.
#pragma once

namespace pumice::aten {

// The engine counts devices at the process's first backward pass, and serves none that come later.
bool has_autograd_counted_devices();

// The engine runs a backward pass on threads of its own. After this call, the faults of any pass
// that this thread starts are this thread's. It fails, and returns false, if a profiler came first.
bool own_backward_faults();

}  // namespace pumice::aten
