find_package(CLI11 REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
find_path(MUSTACHE_INCLUDE_DIR kainjow/mustache.hpp REQUIRED)

file(READ common/report.html report_page)
configure_file(common/report_page.hpp.in report_page.hpp @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS common/report.html)

# A target's sources compile as one unit, which shares the cost of Eigen's templates among them.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

add_library(miracle_common STATIC common/chart.cpp common/command_line.cpp common/console.cpp common/report.cpp
            common/run_directory.cpp common/config_file.cpp)
target_include_directories(miracle_common PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(miracle_common SYSTEM PRIVATE ${MUSTACHE_INCLUDE_DIR} ${TOML_INCLUDE_DIR})
target_link_libraries(miracle_common PRIVATE miracle_own CLI11::CLI11)

function(miracle_add_program name)
  add_executable(${name}_program ${ARGN})
  set_target_properties(${name}_program PROPERTIES OUTPUT_NAME ${name})
  target_include_directories(${name}_program PRIVATE .)
  target_link_libraries(${name}_program PRIVATE miracle_own miracle_common)
  if(MIRACLE_INSTALL)
    install(TARGETS ${name}_program)
  endif()
endfunction()

foreach(name miracle funcge)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  miracle_add_program(${name} ${sources})
endforeach()
