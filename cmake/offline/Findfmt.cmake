# For `./dev gpu`: fmt, from the headers that `./dev gpu --prepare` unpacked.

if(NOT TARGET fmt::fmt-header-only)
  add_library(fmt::fmt-header-only INTERFACE IMPORTED GLOBAL)
  target_include_directories(fmt::fmt-header-only INTERFACE ${FRIT_OFFLINE_DIR}/usr/include)
  target_compile_definitions(fmt::fmt-header-only INTERFACE FMT_HEADER_ONLY=1)
endif()
set(fmt_FOUND TRUE)
