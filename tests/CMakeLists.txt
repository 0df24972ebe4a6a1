find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)

add_custom_target(jobs)
standfast_programs(tests/jobs jobs)

standfast_sources(unit_sources ${CMAKE_CURRENT_SOURCE_DIR})
standfast_sources(program_sources jobs install)
list(REMOVE_ITEM unit_sources ${program_sources})

add_executable(unit ${unit_sources})
target_include_directories(unit PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(unit PRIVATE standfast_agent standfast_core GTest::gmock_main rapidcheck)
# Test bodies are large and run once: optimising them fully costs more time than it saves.
target_compile_options(unit PRIVATE -O1)
