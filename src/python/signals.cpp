#include "python/signals.h"

#include <pybind11/pybind11.h>

#include "gpu/base/process.h"
#include "gpu/device/device.h"

namespace pumice {
namespace {

namespace py = pybind11;

unsigned long main_thread = 0;

// PyTorch passes this exception on to Python as it is.
void run_signal_handlers() {
  if (PyThread_get_thread_ident() != main_thread) return;
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void drop_queued_work() {
  gpu::set_interrupt_check(nullptr);
  gpu::Device::abandon_all();
}

}  // namespace

void follow_interrupts_and_exit() {
  main_thread =
      py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>();
  if (Py_AtExit(drop_queued_work) == 0) gpu::set_interrupt_check(run_signal_handlers);
}

}  // namespace pumice
