find_package(benchmark REQUIRED)

add_executable(bench_speed calls.cpp funcge_step.cpp kernels.cpp miracle_step.cpp reading.cpp speed_main.cpp)
set_target_properties(bench_speed PROPERTIES UNITY_BUILD ON)
target_link_libraries(bench_speed PRIVATE miracle_compiled funcge_compiled benchmark::benchmark)

# The peer gets every advantage. It is a program of its own, so that no code built for this
# processor alone can be linked into ours.
add_executable(bench_eigen eigen_peer.cpp)
target_compile_options(bench_eigen PRIVATE -O3 -march=native)
target_link_libraries(bench_eigen PRIVATE miracle_own benchmark::benchmark)

if(TARGET tests)
  add_dependencies(tests bench_speed bench_eigen)
endif()
