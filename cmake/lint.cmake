# Every source file in one of a few units for clang-tidy, whose time goes into Eigen once per unit.
# They are never built.

find_package(Catch2 REQUIRED)
find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} tools/*.cpp tests/*.cpp bench/*.cpp examples/*.cpp)
foreach(source ${sources})
  if(source MATCHES "^(tools/[a-z]+|tests/support)/")
    string(MAKE_C_IDENTIFIER lint_${CMAKE_MATCH_1} unit)
  elseif(source MATCHES funcge)
    set(unit lint_funcge)
  else()
    set(unit lint_miracle)
  endif()
  if(NOT TARGET ${unit})
    add_library(${unit} OBJECT EXCLUDE_FROM_ALL)
    set_target_properties(${unit} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 UNITY_BUILD_UNIQUE_ID main)
    target_include_directories(${unit} PRIVATE tools tests ${PROJECT_BINARY_DIR}/tools)
    target_compile_definitions(${unit} PRIVATE MIRACLE_DATA="")
    target_compile_options(${unit} PRIVATE -w) # the real builds check warnings; a renamed main() would draw one
    target_link_libraries(${unit} PRIVATE miracle_own Catch2::Catch2 CLI11::CLI11)
  endif()
  target_sources(${unit} PRIVATE ${source})
endforeach()
