# Flags for every target. No -march: the kernels choose their instruction set at run time.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2 -g1)
endif()

# A fused multiply-add rounds once where the reduction tree rounds twice.
add_compile_options(-ffp-contract=off)
add_link_options(LINKER:--as-needed)

if(STANDFAST_SANITIZE)
  add_compile_options(-fsanitize=${STANDFAST_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${STANDFAST_SANITIZE})
endif()

if(NOT STANDFAST_DEVELOPER)
  return()
endif()

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Designated initialisers leave members out on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wno-sign-conversion -Wnon-virtual-dtor
                    -Wimplicit-fallthrough -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ 12 sees an overlap that is not there in std::string's operator+, and a read of each empty
  # std::optional. Clang's warnings on uninitialised values still apply, through clang-tidy.
  add_compile_options(-Wshadow=local -Wno-restrict -Wno-maybe-uninitialized)
endif()
# Instrumented code draws false warnings.
if(NOT STANDFAST_SANITIZE)
  set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
endif()

# With paths relative to the checkout, clones in different folders share the cache's entries.
find_program(STANDFAST_CCACHE ccache)
if(STANDFAST_CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${STANDFAST_CCACHE})
  file(RELATIVE_PATH build_folder ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  add_compile_options(-fdebug-prefix-map=${PROJECT_BINARY_DIR}=${build_folder})
endif()
