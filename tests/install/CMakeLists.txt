# A user's project, built against an installed Standfast by test_install.py.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

find_package(standfast 0.1 REQUIRED)
add_executable(user user.cpp)
target_link_libraries(user PRIVATE standfast::standfast)

# The test copies examples/solver.cpp here.
add_executable(solver solver.cpp)
target_link_libraries(solver PRIVATE standfast::standfast)
