cmake_minimum_required(VERSION 3.25)
project(
  standfast
  VERSION 0.1.0
  DESCRIPTION "A communication runtime for jobs that must outlive their parts"
  LANGUAGES CXX)

option(STANDFAST_DEVELOPER "Build the examples and tests, with warnings as errors and ccache" OFF)
option(STANDFAST_PYTHON "Build the Python module" OFF)
set(STANDFAST_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)

# Sets `variable` to the C++ sources under the given folders.
function(standfast_sources variable)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  if(NOT libfabric-dev_INCLUDE_DIR)
    set(needing ${sources})
    list(FILTER needing INCLUDE REGEX "/transport/fabric/[^/]+$")
    list(FILTER needing EXCLUDE REGEX "/(open|files)\\.cpp$")
    list(REMOVE_ITEM sources ${needing})
  endif()
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Makes each NAME.cpp of `folder` a program on the public API, in the same folder of the build.
# The target `parent` builds them all.
function(standfast_programs folder parent)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    string(MAKE_C_IDENTIFIER ${folder}/${name} target)
    add_executable(${target} ${source})
    target_link_libraries(${target} PRIVATE standfast Threads::Threads)
    set_target_properties(
      ${target} PROPERTIES OUTPUT_NAME ${name}
                           RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
    add_dependencies(${parent} ${target})
  endforeach()
endfunction()

standfast_sources(agent_sources src/agent)
standfast_sources(cli_sources src/cli)
standfast_sources(core_sources src)
list(REMOVE_ITEM core_sources ${agent_sources} ${cli_sources})

# The library's code is compiled once, for libstandfast.so, the command and the unit tests.
add_library(standfast_core OBJECT ${core_sources})
target_include_directories(standfast_core PUBLIC src include)
target_link_libraries(standfast_core PUBLIC standfast_dependencies)

add_library(standfast SHARED $<TARGET_OBJECTS:standfast_core>)
add_library(standfast::standfast ALIAS standfast)
target_link_libraries(standfast PRIVATE standfast_dependencies)
target_compile_features(standfast PUBLIC cxx_std_20)
target_include_directories(standfast PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_options(standfast PRIVATE LINKER:--no-undefined
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(standfast PROPERTIES LIBRARY_OUTPUT_DIRECTORY lib
                                           LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)

add_library(standfast_agent OBJECT ${agent_sources})
target_link_libraries(standfast_agent PUBLIC standfast_core)

include(cmake/pages.cmake)
add_executable(standfast_command ${cli_sources} ${pages_source})
target_link_libraries(standfast_command PRIVATE standfast_agent standfast_core
                                                ${httplib_LINK_LIBRARIES})
target_compile_definitions(standfast_command PRIVATE STANDFAST_VERSION="${PROJECT_VERSION}")
set_target_properties(standfast_command PROPERTIES OUTPUT_NAME standfast
                                                   RUNTIME_OUTPUT_DIRECTORY bin)

# What a user needs: no tests.
add_custom_target(product)
add_dependencies(product standfast standfast_command)

if(STANDFAST_PYTHON)
  include(cmake/python.cmake)
endif()
if(NOT SKBUILD)
  include(cmake/install.cmake)
endif()
if(STANDFAST_DEVELOPER)
  standfast_programs(examples product)
  add_subdirectory(tests)
endif()
