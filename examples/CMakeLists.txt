# This is also a project of its own, on an installed Frit:
#
#   cmake -S examples -B build/examples -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(frit_examples LANGUAGES CXX)

if(NOT TARGET frit::frit)
  find_package(frit 0.1 REQUIRED)
endif()

foreach(example rope generate)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE frit::frit)
endforeach()
