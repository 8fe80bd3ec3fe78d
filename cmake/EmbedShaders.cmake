# Run as a script: writes every shader below ROOT into the C++ file OUTPUT.
file(GLOB_RECURSE paths RELATIVE ${ROOT} ${ROOT}/*.comp ${ROOT}/*.glsl)
set(entries "")
foreach(path IN LISTS paths)
  file(READ ${ROOT}/${path} text)
  string(LENGTH "${text}" length)
  set(literals "")
  # MSVC takes no literal of more than 16,380 bytes, but joins several.
  foreach(start RANGE 0 ${length} 8000)
    string(SUBSTRING "${text}" ${start} 8000 piece)
    string(APPEND literals " R\"shader(${piece})shader\"sv")
  endforeach()
  string(APPEND entries "    {\"${path}\",${literals}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"gpu/compiler/shader_sources.h\"

std::span<const pumice::gpu::ShaderSource> pumice::gpu::embedded_shaders() {
  using std::operator\"\"sv;
  static constexpr ShaderSource kSources[] = {
${entries}  };
  return kSources;
}
")
