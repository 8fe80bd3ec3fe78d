#include "gpu/cache/kernel_cache.h"

#include <algorithm>
#include <bit>
#include <filesystem>

#include "gpu/base/error.h"
#include "gpu/base/settings.h"
#include "gpu/cache/pipeline_builder.h"
#include "gpu/compiler/preamble.h"
#include "gpu/compiler/user_code.h"
#include "gpu/stream/compile_queue.h"
#include "gpu/vulkan/pipeline.h"

namespace pumice::gpu {
namespace {

size_t hash_of(const Variant& variant) {
  auto hash = reinterpret_cast<uintptr_t>(variant.options.shader);
  for (const Declaration& declaration : variant.declarations) {
    hash = std::rotl(hash, 5) ^ (static_cast<uint64_t>(declaration.detail) * 0x9E3779B97F4A7C15);
  }
  return hash;
}

// Such as "max_pool<float16>".
std::string name_for(const Variant& variant) {
  const VariantOptions& options = variant.options;
  const std::string name = options.label != nullptr
                               ? options.label
                               : std::filesystem::path(options.shader).stem().string();
  const auto buffer = std::ranges::find_if(variant.declarations, &Declaration::is_buffer);
  return buffer == variant.declarations.end() ? name
                                              : concat(name, '<', name_of(buffer->dtype()), '>');
}

}  // namespace

const Resources& Kernel::resources() const { return pipeline->resources(); }

KernelCache::Entry KernelCache::get(const Variant& variant) {
  const size_t hash = hash_of(variant);
  const std::lock_guard lock(mutex_);
  const auto [first, last] = kernels_.equal_range(hash);
  const auto found = std::find_if(first, last, [&](const auto& entry) {
    return entry.second.options == variant.options &&
           std::ranges::equal(entry.second.declarations, variant.declarations);
  });
  if (found != last) return {found->second, false};
  return {kernels_.emplace(hash, describe(variant))->second, true};
}

size_t KernelCache::size() const {
  const std::lock_guard lock(mutex_);
  return kernels_.size();
}

// The capabilities are read now, since a tier's self-test may narrow them before a compiler starts.
Kernel KernelCache::describe(const Variant& variant) {
  KernelSource source{
      .name = name_for(variant),
      .glsl = write_source(variant, capabilities_, context_.physical.quirks, settings().check),
      .subgroup_size = variant.options.subgroup_size,
      .uses_float16 = capabilities_.float16};
  const bool is_user_code =
      std::ranges::count(variant.declarations, kIsUserCode.text(), &Declaration::name) > 0;
  if (is_user_code) source.held_to = capabilities_;
  std::vector<std::string> sites;
  for (const Declaration& declaration : variant.declarations) {
    if (!declaration.is_buffer()) continue;
    const char* name = declaration.name + (is_user_code ? kUserPrefix.size() : 0);
    sites.push_back(concat("'", name, "' of kernel ", source.name));
  }
  const auto pipeline = std::make_shared<vulkan::Pipeline>(context_);
  return {
      .options = variant.options,
      .declarations = {variant.declarations.begin(), variant.declarations.end()},
      .name = source.name,
      .first_fault_site = faults_.add_sites(sites),
      .pipeline = pipeline,
      .compilation = std::make_shared<Compilation>([this, pipeline, source = std::move(source)] {
        build_pipeline(context_, source, *pipeline);
      })};
}

}  // namespace pumice::gpu
