find_package(CLI11 REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
find_path(MUSTACHE_INCLUDE_DIR kainjow/mustache.hpp REQUIRED)

file(READ common/report.html report_page)
configure_file(common/report_page.hpp.in report_page.hpp @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS common/report.html)

# A target's sources compile as one unit, which shares the cost of Eigen's templates among them.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

set(CMAKE_POSITION_INDEPENDENT_CODE ON) # the Python module links the same code
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

add_library(miracle_common STATIC common/chart.cpp common/command_line.cpp common/console.cpp common/report.cpp
            common/run_directory.cpp common/config_file.cpp)
target_include_directories(miracle_common PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(miracle_common SYSTEM PRIVATE ${MUSTACHE_INCLUDE_DIR} ${TOML_INCLUDE_DIR})
target_link_libraries(miracle_common PRIVATE miracle_own CLI11::CLI11)

foreach(name miracle funcge)
  add_library(${name}_compiled STATIC compiled/${name}.cpp)
  target_link_libraries(${name}_compiled PUBLIC miracle_own)
  target_compile_options(${name}_compiled INTERFACE "--include=${CMAKE_CURRENT_SOURCE_DIR}/compiled/${name}.hpp")

  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main.cpp$")
  add_library(${name}_commands STATIC ${sources})
  target_include_directories(${name}_commands PUBLIC .)
  target_link_libraries(${name}_commands PRIVATE ${name}_compiled PUBLIC miracle_own miracle_common)

  if(NOT SKBUILD)
    add_executable(${name}_program ${name}/main.cpp)
    set_target_properties(${name}_program PROPERTIES OUTPUT_NAME ${name})
    target_link_libraries(${name}_program PRIVATE ${name}_commands)
    if(MIRACLE_INSTALL)
      install(TARGETS ${name}_program)
    endif()
  endif()
endforeach()
