#include "ops/recurrent/cells.h"

namespace pumice::ops {
namespace {

// A launch with a thread for each element of `state`. See cell.glsl.
class CellLaunch : public Launch {
 public:
  CellLaunch(Device& device, gpu::Name shader, const View& state)
      : Launch(device, shader), count_(state.count()) {
    compute_in(state.dtype).set_divisor("hidden_size", state.sizes[1]).set_index("count", count_);
  }

  void input(gpu::Name name, gpu::Name strides, const std::optional<View>& view) {
    if (view) read(name, *view).set_indices(strides, view->strides);
  }

  void output(gpu::Name name, gpu::Name strides, const View& view) {
    write(name, view).set_indices(strides, view.strides);
  }

  void gates(const Gates& from_input, const Gates& from_hidden) {
    input("input_gates", "input_gates_strides", from_input.projection);
    input("hidden_gates", "hidden_gates_strides", from_hidden.projection);
    input("input_bias", "input_bias_strides", from_input.bias);
    input("hidden_bias", "hidden_bias_strides", from_hidden.bias);
  }

  void run() { run_threads(count_); }

 private:
  int64_t count_;
};

}  // namespace

void lstm_cell(Device& device, const Gates& input, const Gates& hidden, const View& cell,
               const View& new_hidden, const View& new_cell, const View& workspace) {
  if (cell.count() == 0) return;
  CellLaunch launch(device, "ops/recurrent/lstm.comp", cell);
  launch.gates(input, hidden);
  launch.input("cell", "cell_strides", cell);
  launch.output("new_hidden", "new_hidden_strides", new_hidden);
  launch.output("new_cell", "new_cell_strides", new_cell);
  launch.output("workspace", "workspace_strides", workspace);
  launch.run();
}

void lstm_cell_backward(Device& device, const std::optional<View>& new_hidden_grad,
                        const std::optional<View>& new_cell_grad, const View& cell,
                        const View& new_cell, const View& workspace, const View& gates_grad,
                        const View& cell_grad) {
  if (cell.count() == 0) return;
  CellLaunch launch(device, "ops/recurrent/lstm_backward.comp", cell);
  launch.input("new_hidden_grad", "new_hidden_grad_strides", new_hidden_grad);
  launch.input("new_cell_grad", "new_cell_grad_strides", new_cell_grad);
  launch.input("cell", "cell_strides", cell);
  launch.input("new_cell", "new_cell_strides", new_cell);
  launch.input("workspace", "workspace_strides", workspace);
  launch.output("gates_grad", "gates_grad_strides", gates_grad);
  launch.output("cell_grad", "cell_grad_strides", cell_grad);
  launch.run();
}

void gru_cell(Device& device, const Gates& input, const Gates& hidden, const View& state,
              const View& new_state, const View& workspace) {
  if (state.count() == 0) return;
  CellLaunch launch(device, "ops/recurrent/gru.comp", state);
  launch.gates(input, hidden);
  launch.input("state", "state_strides", state);
  launch.output("new_state", "new_state_strides", new_state);
  launch.output("workspace", "workspace_strides", workspace);
  launch.run();
}

void gru_cell_backward(Device& device, const View& new_state_grad, const View& workspace,
                       const View& input_gates_grad, const View& hidden_gates_grad,
                       const View& state_grad) {
  if (state_grad.count() == 0) return;
  CellLaunch launch(device, "ops/recurrent/gru_backward.comp", state_grad);
  launch.input("new_state_grad", "new_state_grad_strides", new_state_grad);
  launch.input("workspace", "workspace_strides", workspace);
  launch.output("input_grad", "input_grad_strides", input_gates_grad);
  launch.output("hidden_grad", "hidden_grad_strides", hidden_gates_grad);
  launch.output("state_grad", "state_grad_strides", state_grad);
  launch.run();
}

}  // namespace pumice::ops
