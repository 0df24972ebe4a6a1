# The module standfast._native, and the native files that lie beside it in the package.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

standfast_sources(binding_sources python/binding)
nanobind_add_module(_native NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE ${binding_sources})
target_link_libraries(_native PRIVATE standfast)
add_dependencies(product _native)

# The default build type leaves NDEBUG unset, and nanobind would check itself on every call.
target_compile_definitions(nanobind-static PUBLIC NDEBUG)

# nanobind's own sources are not held to this project's warnings.
target_compile_options(nanobind-static PRIVATE -w)

if(SKBUILD)
  set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS _native standfast LIBRARY DESTINATION standfast)
  install(TARGETS standfast_command RUNTIME DESTINATION standfast/bin)

  # The notices of what is compiled in or carried along, where the system has them.
  get_directory_property(packages CACHE_VARIABLES)
  list(FILTER packages INCLUDE REGEX "-dev_INCLUDE_DIR$")
  list(TRANSFORM packages REPLACE "_INCLUDE_DIR$" "")
  foreach(package IN LISTS packages ITEMS libcpp-httplib-dev libbrotli1)
    if(EXISTS /usr/share/doc/${package}/copyright)
      file(REAL_PATH /usr/share/doc/${package}/copyright notice)
      install(FILES ${notice} DESTINATION standfast/notices RENAME ${package})
    endif()
  endforeach()
else()
  # The package is used where it lies, so building is all it takes to refresh it.
  set(package ${PROJECT_SOURCE_DIR}/python/standfast)
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(MAKE_DIRECTORY ${package}/bin)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin/standfast ${package}/bin/standfast SYMBOLIC)
endif()
