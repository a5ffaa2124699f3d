# For `./dev gpu`: GoogleTest, built from the sources that `./dev gpu --prepare` unpacked.

if(NOT TARGET GTest::gtest)
  set(INSTALL_GTEST OFF CACHE BOOL "")
  add_subdirectory(${FRIT_OFFLINE_DIR}/usr/src/googletest ${PROJECT_BINARY_DIR}/googletest
    EXCLUDE_FROM_ALL)
endif()
set(GTest_FOUND TRUE)
