#include "cli/reports.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "text/printable.h"

namespace pumice::cli {

void print_signature(std::FILE* to, const Signature& signature) {
  for (const auto& [role, tensors] :
       {std::pair("input", &signature.inputs), {"output", &signature.outputs}}) {
    for (const TensorInfo& info : *tensors) {
      std::fprintf(to, "%-6s %s: %s\n", role, text::printable(info.name).c_str(),
                   info.description.c_str());
    }
  }
}

// As `pumice bench` does: the median of several batches, each between two synchronisations.
void print_time(std::FILE* to, const Device& device, const Model& model,
                const std::vector<Tensor>& inputs) {
  constexpr int kBatches = 7;
  constexpr double kBatchSeconds = 0.02;
  constexpr double kWarmUpSeconds = 0.4;
  const auto seconds_each = [&](int runs) {
    device.synchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < runs; ++i) model.run(inputs);
    device.synchronize();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / runs;
  };
  const auto median = [&](int runs) {
    std::array<double, kBatches> times{};
    for (double& time : times) time = seconds_each(runs);
    std::ranges::sort(times);
    return times[kBatches / 2];
  };
  // An idle GPU is slow to raise its clock.
  for (double warmed = 0; warmed < kWarmUpSeconds;) warmed += seconds_each(1);
  const double alone = median(1);
  const double queued = median(std::max(static_cast<int>(kBatchSeconds / alone), 1));
  std::fprintf(to, "%.4f ms a run when queued, %.4f ms when each is waited for\n", queued * 1e3,
               alone * 1e3);
}

void print_log(std::FILE* to, const Device& device, const Model& model,
               const std::vector<Tensor>& inputs) {
  struct Row {
    std::string name;
    int count = 0;
    double microseconds = 0;
  };
  std::vector<Row> rows;
  for (const KernelTime& time : device.profile([&] { model.run(inputs); })) {
    auto row = std::ranges::find(rows, time.name, &Row::name);
    if (row == rows.end()) row = rows.insert(row, {time.name});
    ++row->count;
    row->microseconds += time.microseconds;
  }
  std::ranges::sort(rows, std::greater(), &Row::microseconds);
  std::fprintf(to, "%12s %6s  %s\n", "total, us", "count", "kernel");
  for (const Row& row : rows)
    std::fprintf(to, "%12.1f %6d  %s\n", row.microseconds, row.count, row.name.c_str());
}

}  // namespace pumice::cli
