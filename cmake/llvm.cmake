# The target frit_llvm: LLVM 19 to 22, linked statically so that users need no LLVM package.

foreach(version 22 21 20 19)
  list(APPEND llvm_hints /usr/lib/llvm-${version})
endforeach()
find_package(LLVM CONFIG HINTS ${llvm_hints})
if(NOT LLVM_FOUND OR LLVM_VERSION_MAJOR LESS 19 OR LLVM_VERSION_MAJOR GREATER 22)
  message(FATAL_ERROR
    "Frit needs the headers and static libraries of LLVM 19 to 22 (Debian: llvm-22-dev). "
    "Set LLVM_DIR if they are in an unusual place, or FRIT_WITH_LLVM=OFF to build for GPUs only.")
endif()

llvm_map_components_to_libnames(llvm_libraries
  AsmParser OrcJIT ScalarOpts
  X86CodeGen X86Desc X86Info AArch64CodeGen AArch64Desc AArch64Info)

add_library(frit_llvm INTERFACE)
target_include_directories(frit_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(frit_llvm INTERFACE ${llvm_libraries})
