// Ties the runtime's waits to the life of the interpreter.
#pragma once

namespace pumice {

// Ctrl-C then ends a wait on the main thread, and exit drops the work that has not begun.
void follow_interrupts_and_exit();

}  // namespace pumice
