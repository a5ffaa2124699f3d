# Faster builds where the tools for them are installed, and the warnings for Frit's own code.

find_program(FRIT_CCACHE ccache)
if(FRIT_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${FRIT_CCACHE})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=gold FRIT_HAS_GOLD)
if(FRIT_HAS_GOLD)
  add_link_options(-fuse-ld=gold)
endif()

add_library(frit_warnings INTERFACE)
target_compile_options(frit_warnings INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers
  # GCC 12 reports false positives of these two inside the standard library.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>
  $<$<BOOL:${FRIT_WARNINGS_AS_ERRORS}>:-Werror>)

# With FRIT_BUILD_BY_FOLDER, compiles each folder of a target's sources as one unit. A unit takes in
# the subfolders of src/NAME, python/NAME and tests/NAME/NAME.
function(frit_build_by_folder target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${FRIT_BUILD_BY_FOLDER} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE path)
    cmake_path(GET path PARENT_PATH folder)
    string(REGEX REPLACE "^((src|python|tests/[^/]+)/[^/]+)/.*" "\\1" folder "${folder}")
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
