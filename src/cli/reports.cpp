#include "cli/reports.h"

#include <algorithm>
#include <chrono>

#include "text/printable.h"

namespace pumice::cli {
namespace {

constexpr double kWarmUpSeconds = 0.4;  // an idle GPU is slow to raise its clock

double seconds_for(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median_of(int count, const std::function<double()>& measure) {
  std::vector<double> values(count);
  std::ranges::generate(values, measure);
  std::ranges::sort(values);
  return values[count / 2];
}

// Brings the state to what the last run found.
void rewind(const Device& device, const Model& model, const Runs& runs) {
  model.reset();
  for (const std::vector<Tensor>& inputs : std::span(runs).first(runs.size() - 1))
    model.run(inputs);
  device.synchronize();
}

// As `pumice bench` does: the median of several batches, each between two synchronisations.
void time_without_state(std::FILE* to, const Device& device, const Model& model,
                        const std::vector<Tensor>& inputs) {
  constexpr int kBatches = 7;
  constexpr double kBatchSeconds = 0.02;
  const auto seconds_each = [&](int runs) {
    device.synchronize();
    const auto batch = [&] {
      for (int i = 0; i < runs; ++i) model.run(inputs);
      device.synchronize();
    };
    return seconds_for(batch) / runs;
  };
  for (double warmed = 0; warmed < kWarmUpSeconds;) warmed += seconds_each(1);
  const double alone = median_of(kBatches, [&] { return seconds_each(1); });
  const int batch = std::max(static_cast<int>(kBatchSeconds / alone), 1);
  const double queued = median_of(kBatches, [&] { return seconds_each(batch); });
  std::fprintf(to, "%.4f ms a run when queued, %.4f ms when each is waited for\n", queued * 1e3,
               alone * 1e3);
}

// Repeating a run could overflow a cache, so each is timed alone, after a rewind.
void time_with_state(std::FILE* to, const Device& device, const Model& model, const Runs& runs) {
  constexpr int kSamples = 21;
  std::vector<std::byte> host;
  const auto run_and_read = [&] {
    for (const Tensor& output : model.run(runs.back())) {
      host.resize(std::max(host.size(), output.bytes()));
      output.read(std::span(host).first(output.bytes()));
    }
    if (model.signature().outputs.empty()) device.synchronize();
  };
  const auto sample = [&] {
    rewind(device, model, runs);
    return seconds_for(run_and_read);
  };
  for (double warmed = 0; warmed < kWarmUpSeconds;) warmed += seconds_for(sample);
  std::fprintf(to, "%.4f ms a run, with its outputs read back\n",
               median_of(kSamples, sample) * 1e3);
}

}  // namespace

void print_signature(std::FILE* to, const Signature& signature) {
  for (const auto& [role, tensors] : {std::pair("input", &signature.inputs),
                                      {"output", &signature.outputs},
                                      {"state", &signature.state}}) {
    for (const TensorInfo& info : *tensors) {
      std::fprintf(to, "%-6s %s: %s\n", role, text::printable(info.name).c_str(),
                   info.description.c_str());
    }
  }
}

void print_time(std::FILE* to, const Device& device, const Model& model, const Runs& runs) {
  if (model.signature().state.empty()) return time_without_state(to, device, model, runs.back());
  time_with_state(to, device, model, runs);
}

void print_log(std::FILE* to, const Device& device, const Model& model, const Runs& runs) {
  struct Row {
    std::string name;
    int count = 0;
    double microseconds = 0;
  };
  std::vector<Row> rows;
  rewind(device, model, runs);
  for (const KernelTime& time : device.profile([&] { model.run(runs.back()); })) {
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
