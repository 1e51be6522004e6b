find_package(CLI11 REQUIRED)
find_path(MUSTACHE_INCLUDE_DIR kainjow/mustache.hpp REQUIRED)

function(miracle_add_program name)
  add_executable(${name}_program ${ARGN})
  set_target_properties(${name}_program PROPERTIES OUTPUT_NAME ${name})
  target_include_directories(${name}_program PRIVATE .)
  target_link_libraries(${name}_program PRIVATE miracle_own miracle_common)
endfunction()

file(READ common/report.html report_page)
configure_file(common/report_page.hpp.in report_page.hpp @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS common/report.html)

add_library(miracle_common STATIC common/chart.cpp common/command_line.cpp common/console.cpp common/report.cpp)
target_include_directories(miracle_common PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(miracle_common SYSTEM PRIVATE ${MUSTACHE_INCLUDE_DIR})
target_link_libraries(miracle_common PRIVATE miracle_own CLI11::CLI11)

miracle_add_program(miracle miracle/main.cpp miracle/inputs.cpp miracle/train.cpp miracle/cv.cpp
                    miracle/explain.cpp miracle/sections.cpp miracle/apply.cpp)
miracle_add_program(funcge funcge/main.cpp funcge/inputs.cpp funcge/fit.cpp funcge/sections.cpp funcge/apply.cpp)

# The sources that train share their template instantiations by compiling as one unit.
set_target_properties(miracle_program funcge_program PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(miracle/train.cpp miracle/cv.cpp miracle/explain.cpp miracle/sections.cpp
                            PROPERTIES UNITY_GROUP training)
set_source_files_properties(funcge/fit.cpp funcge/sections.cpp PROPERTIES UNITY_GROUP fitting)
