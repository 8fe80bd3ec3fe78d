# Run as a script: writes every shader below ROOT into the C++ file OUTPUT.
file(GLOB_RECURSE paths RELATIVE ${ROOT} ${ROOT}/*.comp ${ROOT}/*.glsl)
set(entries "")
foreach(path IN LISTS paths)
  file(READ ${ROOT}/${path} text)
  string(APPEND entries "    {\"${path}\", R\"shader(${text})shader\"sv},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"gpu/compiler/shader_sources.h\"

std::span<const pumice::gpu::ShaderSource> pumice::gpu::embedded_shaders() {
  using std::operator\"\"sv;
  static constexpr ShaderSource kSources[] = {
${entries}  };
  return kSources;
}
")
