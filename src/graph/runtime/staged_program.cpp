#include "graph/runtime/staged_program.h"

#include <map>

#include "gpu/memory/transfer.h"
#include "graph/ir/arguments.h"
#include "graph/ir/operator.h"

namespace pumice::graph {

// Takes the stages in turn: plan(), and then execute().
class StagedProgram::Run {
 public:
  Run(StagedProgram& program, std::span<const View> given, std::vector<int64_t> symbols,
      ops::PhiloxState philox)
      : program_(program), given_(given), symbols_(std::move(symbols)), philox_(philox) {}

  bool is_at_last() const { return number_ + 1 == program_.stages_.size(); }
  ops::PhiloxState philox() const { return philox_; }

  const Plan& plan() {
    for (const Stage::Sizing& sizing : stage().sizings) find_size(sizing);
    // A size that the stage does not use must not cost it a new plan.
    std::vector<int64_t> used(symbols_.size());
    for (const int symbol : stage().symbols) used[symbol] = symbols_[symbol];
    if (number_ > 0) gather_inputs();
    plan_ = program_.programs_[number_].plan(program_.device_, inputs(), used);
    return *plan_;
  }

  // Returns the stage's outputs.
  std::vector<OwnedView> execute() {
    std::vector<OwnedView> outputs;
    std::vector<gpu::Pointer> pointers;
    for (const View& layout : plan_->outputs()) {
      pointers.push_back(outputs.emplace_back(allocate_like(program_.device_, layout)).view.data);
    }
    plan_->run(inputs(), pointers, philox_);
    philox_.offset += plan_->philox_offsets();
    for (const size_t place : stage().last_uses) handed_on_.erase(place);
    for (size_t i = 0; i < stage().outputs.size(); ++i) handed_on_[stage().outputs[i]] = outputs[i];
    for (const Stage::ReadBack& one : stage().read_backs) read_back(one, outputs[one.output].view);
    ++number_;
    return outputs;
  }

 private:
  const Stage& stage() const { return program_.stages_[number_]; }
  std::span<const View> inputs() const { return number_ == 0 ? given_ : std::span(gathered_); }

  void gather_inputs() {
    gathered_.clear();
    for (const size_t place : stage().inputs) {
      gathered_.push_back(place < given_.size() ? given_[place] : handed_on_.at(place).view);
    }
  }

  void find_size(const Stage::Sizing& sizing) {
    const Node& node = sizing.call.nodes[0];
    naming_errors([&] { return node.op->name; },
                  [&] {
                    const Dims sizes = node.op->find_sizes({sizing.call, node, symbols_});
                    expect(sizing.dim < sizes.size(), "its result has too many dimensions");
                    symbols_[sizing.symbol] = sizes[sizing.dim];
                  });
  }

  void read_back(const Stage::ReadBack& wanted, const View& view) {
    int64_t found = 0;
    gpu::download(program_.device_, {view.data, sizeof found}, &found);
    if (wanted.symbol) symbols_[*wanted.symbol] = found;
    if (const int64_t stated = wanted.number.evaluate_whole(symbols_); stated != found) {
      fail(wanted.name, " came to ", found, ", where it was exported only for ", stated);
    }
  }

  StagedProgram& program_;
  const std::span<const View> given_;
  std::vector<int64_t> symbols_;
  ops::PhiloxState philox_;
  std::map<size_t, OwnedView> handed_on_;  // by place

  // Of the current stage.
  size_t number_ = 0;
  std::vector<View> gathered_;
  std::shared_ptr<const Plan> plan_;
};

StagedProgram::StagedProgram(gpu::Device& device, Graph graph, size_t variables)
    : device_(device),
      is_random_(std::ranges::any_of(graph.nodes, [](auto& node) { return node.op->is_random; })),
      stages_(cut_into_stages(std::move(graph), variables)) {
  for (Stage& stage : stages_) programs_.emplace_back(std::move(stage.graph));
}

std::vector<OwnedView> StagedProgram::run(std::span<const View> inputs,
                                          std::vector<int64_t> symbols, ops::PhiloxState& philox) {
  Run run(*this, inputs, std::move(symbols), philox);
  for (run.plan(); !run.is_at_last(); run.plan()) run.execute();
  std::vector<OwnedView> outputs = run.execute();
  philox = run.philox();
  return outputs;
}

std::string StagedProgram::describe(std::span<const View> inputs, std::vector<int64_t> symbols,
                                    ops::PhiloxState philox) {
  Run run(*this, inputs, std::move(symbols), philox);
  std::string text = run.plan().text();
  while (!run.is_at_last()) {
    run.execute();
    text += "the host waits for a size, and plans what follows\n" + run.plan().text();
  }
  return text;
}

}  // namespace pumice::graph
