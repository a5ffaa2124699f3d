find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS *.cpp)
# NOMINSIZE, because a call of `execute` on small tensors spends much of its time here.
nanobind_add_module(_core NOMINSIZE NB_DOMAIN frit NB_SUPPRESS_WARNINGS ${binding_sources})
frit_build_by_folder(_core)
target_include_directories(_core PRIVATE .)
target_compile_definitions(_core PRIVATE FRIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE frit frit_warnings)

install(TARGETS _core LIBRARY DESTINATION frit COMPONENT python)
if(NOT FRIT_SELF_CONTAINED)
  set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS frit LIBRARY DESTINATION frit COMPONENT python)
endif()
