# The libFuzzer targets, as a project of their own, since they need Clang. tools/fuzz.sh runs it.
cmake_minimum_required(VERSION 3.25)
project(standfast_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH root)

include_directories(${root}/src ${root}/include)
add_compile_definitions(_GLIBCXX_ASSERTIONS FMT_SHARED HWY_SHARED_DEFINE MSGPACK_NO_BOOST)
# Clang 19 reports a deprecated call inside g++ 12's own std::stable_sort.
add_compile_options(-g1 -ffunction-sections -Wno-deprecated-declarations)

# The parsers, and what they call. The linker drops the rest of these files, with all that it needs.
set(sources
    agent/injection agent/requests base/*
    channel/conversation channel/greeting channel/handshake channel/inbound channel/outbound
    cli/bench/plan cli/drill/trace cli/utf8 cli/words
    cli/report/events cli/report/history cli/report/timeline cli/report/trace
    engine/arguments engine/exposure engine/inbox engine/machine engine/message engine/messenger
    engine/origin engine/outbox engine/porter engine/request engine/tally engine/target
    engine/triggers insight/codec kernels/checksum kernels/copy kernels/reduce kernels/target
    launch/announced launch/identity launch/placement launch/pmix launch/ports launch/slurm
    launch/variables
    os/doorbell os/fd os/headroom os/lines os/memory os/procfs os/system rank/copies
    recovery/codec recovery/consultation recovery/controller recovery/group recovery/groups
    recovery/seats recovery/shards membership/agreement os/process os/signals
    state/checkpoint/folder state/checkpoint/format state/checkpoint/names state/checkpoint/shares
    state/checkpoint/stored state/codec state/memory state/portion store/codec
    transport/fabric/endpoint transport/fabric/files transport/fabric/library transport/fabric/pool
    transport/fabric/provider transport/fabric/stream transport/fabric/tether
    transport/fabric/turnstile transport/lane transport/mail transport/tcp/network
    transport/tcp/credentials transport/tcp/key transport/tcp/link transport/tcp/poller
    transport/tcp/sockets transport/tcp/tls wire/codec wire/failure wire/flight_log)
list(TRANSFORM sources REPLACE ".+" "${root}/src/\\0.cpp")
file(GLOB sources CONFIGURE_DEPENDS ${sources})
add_library(parsers STATIC ${sources})
target_compile_options(parsers PRIVATE -O1 -fsanitize=fuzzer-no-link,address,undefined
                                       -fno-sanitize-recover=all)
target_link_libraries(parsers PUBLIC fmt hwy ssl crypto xxhash)
# The loops over elements parse nothing, and would take longer to compile than all the rest.
set_source_files_properties(
  ${root}/src/kernels/target.cpp
  PROPERTIES COMPILE_OPTIONS "-O0;-fno-sanitize=fuzzer-no-link,undefined;-DHWY_COMPILE_ONLY_STATIC")

# This folder's own code is not instrumented, so that only the product's counts as coverage.
add_library(driver OBJECT driver.cpp scratch.cpp)
function(fuzz_target name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE driver parsers)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer,address,undefined
                      LINKER:--gc-sections,-z,start-stop-gc)
endfunction()

fuzz_target(messages messages.cpp)
fuzz_target(links greetings.cpp records.cpp lanes.cpp streams.cpp)
fuzz_target(checkpoints checkpoints.cpp numbers.cpp)
fuzz_target(text settings.cpp launchers.cpp lines.cpp files.cpp events.cpp numbers.cpp)
