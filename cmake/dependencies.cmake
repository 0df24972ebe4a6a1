# Third-party libraries, as one target. None of them shows in the public headers.

find_package(Threads REQUIRED)
add_library(standfast_dependencies INTERFACE)
target_link_libraries(standfast_dependencies INTERFACE Threads::Threads)
target_compile_definitions(standfast_dependencies INTERFACE ASIO_STANDALONE
                           ASIO_DISABLE_VISIBILITY MSGPACK_NO_BOOST FMT_SHARED HWY_SHARED_DEFINE)

# Looks for `header`, and for the libraries named after it. Their own CMake packages are not used:
# some have none, and the names of others differ between distributions.
set(missing_packages "")
function(standfast_needs package header)
  find_path(${package}_INCLUDE_DIR ${header})
  set(libraries "")
  foreach(name IN LISTS ARGN)
    find_library(${name}_LIBRARY ${name})
    list(APPEND libraries ${${name}_LIBRARY})
  endforeach()
  if(NOT ${package}_INCLUDE_DIR OR libraries MATCHES "-NOTFOUND")
    set(missing_packages "${missing_packages} ${package}" PARENT_SCOPE)
    return()
  endif()
  target_include_directories(standfast_dependencies SYSTEM INTERFACE ${${package}_INCLUDE_DIR})
  target_link_libraries(standfast_dependencies INTERFACE ${libraries})
endfunction()

standfast_needs(libasio-dev asio.hpp)
standfast_needs(libcli11-dev CLI/CLI.hpp)
standfast_needs(libfmt-dev fmt/format.h fmt)
standfast_needs(libhwy-dev hwy/highway.h hwy)
standfast_needs(libmsgpack-cxx-dev msgpack.hpp)
standfast_needs(libssl-dev openssl/ssl.h ssl crypto)
standfast_needs(libxxhash-dev xxhash.h xxhash)
standfast_needs(nlohmann-json3-dev nlohmann/json.hpp)

# For the command alone. Only pkg-config knows the flags with which the library was built.
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(httplib QUIET cpp-httplib)
else()
  string(APPEND missing_packages " pkg-config")
endif()
if(NOT httplib_FOUND)
  string(APPEND missing_packages " libcpp-httplib-dev")
endif()
set_property(SOURCE src/cli/status/http.cpp PROPERTY COMPILE_OPTIONS ${httplib_CFLAGS})

if(missing_packages)
  message(FATAL_ERROR "Libraries are missing. On Debian or Ubuntu:\n"
                      "  apt-get install${missing_packages}")
endif()

# libpmix is loaded at run time, if at all, so only its header is looked for. It is optional.
target_link_libraries(standfast_dependencies INTERFACE ${CMAKE_DL_LIBS})
find_path(libpmix-dev_INCLUDE_DIR pmix.h
          PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/pmix2/include)
if(libpmix-dev_INCLUDE_DIR)
  set_source_files_properties(
    src/launch/pmix.cpp PROPERTIES COMPILE_DEFINITIONS STANDFAST_PMIX
                                   COMPILE_OPTIONS -idirafter${libpmix-dev_INCLUDE_DIR})
else()
  message(WARNING "There is no pmix.h (libpmix-dev), so mpirun can start jobs on one host only.")
endif()

# The same goes for libfabric.
find_path(libfabric-dev_INCLUDE_DIR rdma/fabric.h)
if(libfabric-dev_INCLUDE_DIR)
  target_include_directories(standfast_dependencies SYSTEM INTERFACE ${libfabric-dev_INCLUDE_DIR})
  set_property(SOURCE src/transport/fabric/open.cpp PROPERTY COMPILE_DEFINITIONS STANDFAST_FABRIC)
else()
  message(WARNING "There is no rdma/fabric.h (libfabric-dev), so --transport fabric will not work.")
endif()

# xxHash has entries that choose their instruction set at run time only if it was built with them.
include(CheckCXXSymbolExists)
block()
  set(CMAKE_REQUIRED_INCLUDES ${libxxhash-dev_INCLUDE_DIR})
  set(CMAKE_REQUIRED_LIBRARIES ${xxhash_LIBRARY})
  check_cxx_symbol_exists(XXH3_64bits_dispatch xxh_x86dispatch.h STANDFAST_XXH_DISPATCH)
endblock()
if(STANDFAST_XXH_DISPATCH)
  set_property(SOURCE src/kernels/checksum.cpp PROPERTY COMPILE_DEFINITIONS STANDFAST_XXH_DISPATCH)
endif()
