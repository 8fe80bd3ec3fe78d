// Takes the simulator's place on Windows, where the tests that need it are skipped.
#include "controls.h"

bool simulator_is_active() { return false; }
void simulator_exhaust_memory(int64_t /*spared*/, int64_t /*failed*/) {}
void simulator_lose_devices_at(const char* /*function*/) {}
void simulator_reset_devices(const char* /*reporting_function*/) {}
int64_t simulator_heal() { return 0; }
void simulator_break_capability(uint32_t /*capability*/, bool /*refuses*/) {}
int64_t simulator_live_allocations() { return 0; }
void simulator_set_budget(int64_t /*bytes*/) {}
int64_t simulator_count_calls(const char* /*function*/) { return 0; }
