// What GCC 14's output calls and an old libstdc++ lacks, where the archive's own member would bring
// a second copy of the library's state: the standard streams, or the terminate handler.
#include <cxxabi.h>

#include <cstdlib>
#include <exception>
#include <ios>

namespace std {

// <iostream> names this to say that the library opens the streams. An old one leaves that to us.
void ios_base_library_init() {}

}  // namespace std

namespace {

[[gnu::init_priority(101)]] const std::ios_base::Init streams;

}  // namespace

extern "C" void __cxa_call_terminate(void* exception) noexcept {
  if (exception != nullptr) abi::__cxa_begin_catch(exception);
  std::terminate();
}

namespace __cxxabiv1 {

// std::rethrow_exception calls this, which no shared libstdc++ exports.
[[noreturn]] void __terminate(std::terminate_handler handler) noexcept {
  handler();
  std::abort();
}

}  // namespace __cxxabiv1
