// The start and the end of processes and threads.
#pragma once

#include <string>
#include <vector>

namespace pumice::system {

// For main(): its arguments in UTF-8, the program's name first.
std::vector<std::string> arguments(int count, char** words);

// For main(): makes the standard streams carry bytes as they are, and a write that cannot be done
// fail like any other, with no signal.
void prepare_standard_streams();

// Calls `enter` in every child that is forked from now on. Such a child runs no exit code.
void on_fork(void (*enter)());

// Calls `finish` in exit(), while the other threads still run.
void at_exit(void (*finish)());

#ifdef _WIN32
// Windows runs a library's own exit code only after it has ended all threads but one.
constexpr bool kDriversExitAmongThreads = false;

// Not for the last thread, since one that Windows has ended may have held any lock.
void at_thread_exit(void (*finish)(void*), void* object);
#else
constexpr bool kDriversExitAmongThreads = true;
#endif

// This thread's one object of that type, made at the first call. It stands for a thread_local with
// a destructor, which MinGW would run after it has freed the object.
template <class Object, class... Arguments>
Object& per_thread(const Arguments&... arguments) {
#ifdef _WIN32
  thread_local Object* object = nullptr;
  if (object == nullptr) {
    object = new Object(arguments...);
    at_thread_exit([](void* ended) { delete static_cast<Object*>(ended); }, object);
  }
  return *object;
#else
  thread_local auto object = Object(arguments...);
  return object;
#endif
}

}  // namespace pumice::system
