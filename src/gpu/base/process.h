// What fork() and signals mean for open devices.
#pragma once

namespace pumice::gpu {

// Called when Vulkan is first started. From then on a forked child cannot use it.
void watch_for_fork();

bool is_forked_child();
void refuse_forked_child();

// A long wait calls `check` several times a second, holding no lock of the stream's. What it throws
// ends the wait, and the work stays queued.
void set_interrupt_check(void (*check)());
void check_for_interrupt();

}  // namespace pumice::gpu
