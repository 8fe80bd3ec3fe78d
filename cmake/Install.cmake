# Installs libpumice and pumice-run, with the package that find_package(pumice) reads. A wheel keeps
# them all in the Python package's folder.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(SKBUILD)
  set(CMAKE_INSTALL_BINDIR pumice)
  set(CMAKE_INSTALL_LIBDIR pumice)
  set(CMAKE_INSTALL_INCLUDEDIR pumice/include)
endif()

cmake_path(RELATIVE_PATH CMAKE_INSTALL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_BINDIR}
           OUTPUT_VARIABLE from_programs_to_libraries)
set_target_properties(pumice-run PROPERTIES INSTALL_RPATH
                      ${CMAKE_INSTALL_RPATH}/${from_programs_to_libraries})

install(TARGETS pumice EXPORT pumice INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS pumice-run)
install(DIRECTORY include/ TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pumice)
install(EXPORT pumice NAMESPACE pumice:: FILE pumice-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(pumice-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/pumice-config-version.cmake DESTINATION ${package_folder})
