# Run while a wheel is installed: copies the shared libraries of GLSLANG beside PACKAGE's own, in
# FOLDER. They get new names, because a Vulkan driver may load other versions of them.
file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${GLSLANG} RESOLVED_DEPENDENCIES_VAR needed
     PRE_INCLUDE_REGEXES "glslang|SPIRV" PRE_EXCLUDE_REGEXES ".")

function(patch)
  execute_process(COMMAND ${PATCHELF} ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

set(users ${FOLDER}/lib${PACKAGE}.so)
foreach(library IN LISTS GLSLANG needed)
  cmake_path(GET library FILENAME name)
  string(REGEX REPLACE "^lib" "lib${PACKAGE}-" new_name ${name})
  file(COPY_FILE ${library} ${FOLDER}/${new_name})
  patch(--set-soname ${new_name} ${FOLDER}/${new_name})
  patch(--set-rpath $ORIGIN ${FOLDER}/${new_name})
  list(APPEND users ${FOLDER}/${new_name})
  list(APPEND renamings --replace-needed ${name} ${new_name})
endforeach()
foreach(user IN LISTS users)
  patch(${renamings} ${user})
endforeach()
