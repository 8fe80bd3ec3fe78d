// What fork() means for open devices.
#pragma once

namespace pumice::gpu {

// Called when Vulkan is first started. From then on a forked child cannot use it.
void watch_for_fork();

bool is_forked_child();
void refuse_forked_child();

}  // namespace pumice::gpu
