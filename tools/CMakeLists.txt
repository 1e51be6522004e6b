find_package(CLI11 REQUIRED)

function(miracle_add_program name)
  add_executable(${name}_program ${ARGN})
  set_target_properties(${name}_program PROPERTIES OUTPUT_NAME ${name})
  target_include_directories(${name}_program PRIVATE .)
  target_link_libraries(${name}_program PRIVATE miracle_own miracle_command_line)
endfunction()

add_library(miracle_command_line STATIC common/command_line.cpp common/console.cpp)
target_link_libraries(miracle_command_line PRIVATE miracle_own CLI11::CLI11)

miracle_add_program(miracle miracle/main.cpp miracle/inputs.cpp miracle/train.cpp miracle/cv.cpp miracle/apply.cpp)
miracle_add_program(funcge funcge/main.cpp funcge/inputs.cpp funcge/fit.cpp funcge/apply.cpp)

# The sources that train share their template instantiations by compiling as one unit.
set_target_properties(miracle_program PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(miracle/train.cpp miracle/cv.cpp PROPERTIES UNITY_GROUP training)
