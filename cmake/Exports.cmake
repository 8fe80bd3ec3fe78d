# Keeps a shared library from exporting what it has compiled in from others, such as VMA. A program
# with its own copy would otherwise have its calls, or Pumice's, bound to the wrong one.

# The mangled names in namespace pumice: functions and variables, const methods, and what
# exceptions and virtual calls need. Then the C API.
set(PUMICE_OWN_SYMBOLS _ZN6pumice* _ZNK6pumice* _ZTIN6pumice* _ZTSN6pumice* _ZTVN6pumice* pumice_*)

function(export_only target)
  if(MSVC)
    # Its linker takes no patterns, and needs none: a DLL's own calls never bind to another's names.
    get_target_property(type ${target} TYPE)
    if(type STREQUAL SHARED_LIBRARY)
      set_target_properties(${target} PROPERTIES WINDOWS_EXPORT_ALL_SYMBOLS ON)
    endif()
    return()
  endif()
  set(list_file ${CMAKE_CURRENT_BINARY_DIR}/${target}.exports)
  if(APPLE)
    list(TRANSFORM ARGN PREPEND _)
    list(JOIN ARGN "\n" content)
    target_link_options(${target} PRIVATE LINKER:-exported_symbols_list,${list_file})
  else()
    set(content "{ global: ${ARGN}; local: *; };")
    target_link_options(${target} PRIVATE LINKER:--version-script=${list_file})
  endif()
  if(MINGW)
    target_link_options(${target} PRIVATE LINKER:--export-all-symbols)
  endif()
  file(CONFIGURE OUTPUT ${list_file} CONTENT "${content}\n")
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${list_file})
endfunction()
