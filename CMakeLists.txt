cmake_minimum_required(VERSION 3.22)
project(frit VERSION 0.1.0 LANGUAGES C CXX)

option(FRIT_BUILD_TESTS "Build the C++ tests and examples" OFF)
option(FRIT_BUILD_PYTHON "Build the Python extension" OFF)
option(FRIT_SELF_CONTAINED
  "Link Frit, libstdc++, zlib and zstd into the Python extension, and build no library" OFF)
option(FRIT_WITH_LLVM "Build the CPU back end, which needs LLVM" ON)
option(FRIT_BUILD_BY_FOLDER
  "Compile each folder as one unit: far quicker from scratch, and slower after one edit" OFF)
option(FRIT_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(FRIT_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(FRIT_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -D_GLIBCXX_ASSERTIONS")
  string(APPEND CMAKE_CXX_FLAGS
    " -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all")
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/toolchain.cmake)
if(FRIT_SELF_CONTAINED)
  include(cmake/self_contained.cmake)
endif()
find_package(Threads REQUIRED)
find_package(fmt 8 REQUIRED)
# Stored models need these two, as headers only.
find_path(FRIT_JSON_DIR nlohmann/json.hpp HINTS ${FRIT_OFFLINE_DIR}/usr/include REQUIRED)
find_path(FRIT_XXHASH_DIR xxhash.h HINTS ${FRIT_OFFLINE_DIR}/usr/include REQUIRED)

file(GLOB_RECURSE frit_sources CONFIGURE_DEPENDS src/*.cpp)
if(FRIT_WITH_LLVM)
  include(cmake/llvm.cmake)
  list(FILTER frit_sources EXCLUDE REGEX "/src/cpu/absent\\.cpp$")
else()
  list(FILTER frit_sources EXCLUDE REGEX "/src/cpu/")
  list(APPEND frit_sources src/cpu/absent.cpp)
endif()
if(FRIT_SELF_CONTAINED)
  add_library(frit OBJECT ${frit_sources})
else()
  add_library(frit SHARED ${frit_sources})
endif()
frit_build_by_folder(frit)
# LLVM's headers stay out of the other files.
set_source_files_properties(src/cpu/host/jit.cpp src/cpu/host/machine.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)
if(FRIT_SANITIZE)
  # LLVM's inline allocators would poison memory that its own libraries then use.
  set_source_files_properties(src/cpu/host/jit.cpp src/cpu/host/machine.cpp PROPERTIES
    COMPILE_OPTIONS -fno-sanitize=address)
endif()
add_library(frit::frit ALIAS frit)
target_include_directories(frit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE src)
target_include_directories(frit SYSTEM PRIVATE ${FRIT_JSON_DIR} ${FRIT_XXHASH_DIR})
target_compile_features(frit PUBLIC cxx_std_20)
# The reference interpreter must round each operation, as kernels do.
target_compile_options(frit PRIVATE -ffp-contract=off -fno-semantic-interposition)
target_link_libraries(frit PRIVATE frit_warnings $<TARGET_NAME_IF_EXISTS:frit_llvm>
  fmt::fmt-header-only Threads::Threads ${CMAKE_DL_LIBS})
# The build ID is part of each key of the disk cache.
set(frit_link_options LINKER:--gc-sections LINKER:--as-needed LINKER:--build-id)
# See src/support/os/background.cpp.
list(APPEND frit_link_options LINKER:--wrap=__cxa_atexit)
if(FRIT_SELF_CONTAINED)
  target_link_options(frit INTERFACE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/self_contained.map ${frit_link_options})
else()
  target_link_options(frit PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map ${frit_link_options})
  include(cmake/package.cmake)
endif()

if(FRIT_BUILD_PYTHON)
  add_subdirectory(python/bindings)
endif()

if(FRIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/emulator)
  add_subdirectory(tests/cpp)
  add_subdirectory(tests/launch)
  add_subdirectory(tests/fuzz)
  if(FRIT_WITH_LLVM)
    add_subdirectory(tests/package)
  endif()
endif()
