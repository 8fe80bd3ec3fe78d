#include "gpu/compiler/compiler.h"

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include "gpu/base/error.h"
#include "gpu/compiler/shader_sources.h"

namespace pumice::gpu {
namespace {

constexpr int kGlslVersion = 460;

class EmbeddedIncluder final : public glslang::TShader::Includer {
 public:
  IncludeResult* includeLocal(const char* path, const char* /*from*/, size_t /*depth*/) override {
    const std::string_view text = shader_text(path);
    return new IncludeResult(path, text.data(), text.size(), nullptr);
  }

  void releaseInclude(IncludeResult* result) override { delete result; }
};

}  // namespace

std::vector<uint32_t> compile(const std::string& source, Target target) {
  static const bool is_ready = glslang::InitializeProcess();
  if (!is_ready) fail("glslang could not start");

  const bool is_vulkan13 = target == Target::kVulkan13;
  const char* text = source.c_str();
  glslang::TShader shader(EShLangCompute);
  shader.setStrings(&text, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
  shader.setEnvClient(glslang::EShClientVulkan,
                      is_vulkan13 ? glslang::EShTargetVulkan_1_3 : glslang::EShTargetVulkan_1_2);
  shader.setEnvTarget(glslang::EShTargetSpv,
                      is_vulkan13 ? glslang::EShTargetSpv_1_6 : glslang::EShTargetSpv_1_5);

  const auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
  EmbeddedIncluder includer;
  if (!shader.parse(GetDefaultResources(), kGlslVersion, false, rules, includer)) {
    fail("a shader did not compile:\n", shader.getInfoLog(), source);
  }
  glslang::TProgram program;
  program.addShader(&shader);
  if (!program.link(rules)) fail("a shader did not link:\n", program.getInfoLog(), source);
  std::vector<uint32_t> spirv;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), spirv);
  return spirv;
}

std::string compiler_identity(Target target) {
  const glslang::Version version = glslang::GetVersion();
  return concat("glslang ", version.major, '.', version.minor, '.', version.patch, " for target ",
                static_cast<int>(target));
}

}  // namespace pumice::gpu
