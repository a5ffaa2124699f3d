# For `./dev wheel`: the Python extension holds all that manylinux does not promise.
#
# That includes Frit's library. As two files, each would have its own libstdc++, and an exception
# that passed between them would corrupt both counts of uncaught exceptions.

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# libgcc stays shared: glibc unwinds an exiting thread with it, and two unwinders do not mix.
add_link_options(-static-libstdc++)

# LLVM's targets ask for the shared zlib and zstd, and get the static ones under those names.
set(ZLIB_USE_STATIC_LIBS ON)
set(CMAKE_DISABLE_FIND_PACKAGE_zstd ON)
find_library(FRIT_STATIC_ZSTD libzstd.a REQUIRED)
add_library(zstd::libzstd_shared STATIC IMPORTED)
set_target_properties(zstd::libzstd_shared PROPERTIES IMPORTED_LOCATION ${FRIT_STATIC_ZSTD})

# The libraries that are linked in ask for their notices to travel with them.
if(FRIT_LICENSES_DIR)
  install(DIRECTORY ${FRIT_LICENSES_DIR}/ DESTINATION frit/licenses COMPONENT python)
endif()
