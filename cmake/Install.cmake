# Installs libpumice and pumice-run, with what find_package(pumice) and pkg-config read. A wheel keeps
# them all in its Python package's folder.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The name of that package, and of its library's target.
set(package pumice)
if(PUMICE_RUNTIME_WHEEL)
  set(package pumice_runtime)
endif()

if(SKBUILD)
  set(CMAKE_INSTALL_BINDIR ${package})
  set(CMAKE_INSTALL_LIBDIR ${package})
  set(CMAKE_INSTALL_INCLUDEDIR ${package}/include)
endif()

cmake_path(RELATIVE_PATH CMAKE_INSTALL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_BINDIR}
           OUTPUT_VARIABLE from_programs_to_libraries)
set_target_properties(${package}-run PROPERTIES INSTALL_RPATH
                      ${CMAKE_INSTALL_RPATH}/${from_programs_to_libraries})
install(TARGETS ${package}-run)

if(PUMICE_RUNTIME_WHEEL)
  install(TARGETS pumice_runtime)
  # These lie outside the folder of its pyproject.toml.
  install(DIRECTORY python/pumice_runtime DESTINATION . PATTERN __pycache__ EXCLUDE)
  install(FILES LICENSE DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
else()
  install(TARGETS pumice EXPORT pumice INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY include/ TYPE INCLUDE)

  set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pumice)
  install(EXPORT pumice NAMESPACE pumice:: FILE pumice-config.cmake DESTINATION ${package_folder})
  write_basic_package_version_file(pumice-config-version.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES ${PROJECT_BINARY_DIR}/pumice-config-version.cmake DESTINATION ${package_folder})

  # Its paths start from its own, so that the installed files may move.
  cmake_path(APPEND CMAKE_INSTALL_PREFIX ${CMAKE_INSTALL_INCLUDEDIR} OUTPUT_VARIABLE headers)
  cmake_path(APPEND CMAKE_INSTALL_PREFIX ${CMAKE_INSTALL_LIBDIR} OUTPUT_VARIABLE libraries)
  cmake_path(RELATIVE_PATH headers BASE_DIRECTORY ${libraries}
             OUTPUT_VARIABLE from_libraries_to_headers)
  configure_file(cmake/pumice.pc.in pumice.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/pumice.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

# A wheel needs nothing of the machine that built it, if glslang is static or can be bundled.
if(SKBUILD)
  get_target_property(glslang_type glslang::glslang TYPE)
  find_program(PATCHELF patchelf)
  if(glslang_type STREQUAL SHARED_LIBRARY AND LINUX AND PATCHELF)
    install(CODE "
      set(PATCHELF \"${PATCHELF}\")
      set(PACKAGE ${package})
      set(FOLDER \"\${CMAKE_INSTALL_PREFIX}/${package}\")
      set(GLSLANG \"$<TARGET_SONAME_FILE:glslang::glslang>\"
                  \"$<TARGET_SONAME_FILE:glslang::glslang-default-resource-limits>\")")
    install(SCRIPT cmake/BundleCompiler.cmake)
  elseif(glslang_type STREQUAL SHARED_LIBRARY)
    message(WARNING "Without patchelf, this wheel will need the glslang that it is built with")
    set_target_properties(${package} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
endif()

# What else a wheel carries. tools/dev/manylinux and the release workflows set these.
set(PUMICE_LICENSES "" CACHE PATH "A folder of others' licences, for a wheel")
set(PUMICE_MOLTENVK "$ENV{PUMICE_MOLTENVK}" CACHE PATH "MoltenVK's unpacked release, for a wheel")
if(SKBUILD AND PUMICE_LICENSES)
  install(DIRECTORY ${PUMICE_LICENSES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
endif()
if(SKBUILD AND PUMICE_MOLTENVK)
  install(PROGRAMS ${PUMICE_MOLTENVK}/MoltenVK/dynamic/dylib/macOS/libMoltenVK.dylib
          DESTINATION ${CMAKE_INSTALL_LIBDIR})
  install(FILES ${PUMICE_MOLTENVK}/LICENSE DESTINATION ${SKBUILD_METADATA_DIR}/licenses/MoltenVK)
endif()
