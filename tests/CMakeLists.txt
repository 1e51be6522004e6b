find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_library(test_support OBJECT support/main.cpp support/allocations.cpp)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC miracle_own Catch2::Catch2 rapidcheck)
target_link_options(test_support PUBLIC "LINKER:--wrap=malloc,--wrap=_Znwm,--wrap=_ZnwmSt11align_val_t")

# `cmake --build build --target tests` builds them. The files of one program compile as one unit,
# which shares the cost of Eigen's templates among them.
add_custom_target(tests DEPENDS miracle_program funcge_program)
function(miracle_add_tests name)
  add_executable(test_${name} EXCLUDE_FROM_ALL ${ARGN})
  set_target_properties(test_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(test_${name} PRIVATE test_support)
  target_compile_options(test_${name} PRIVATE -O1)
  add_dependencies(tests test_${name})
  add_test(NAME ${name} COMMAND test_${name})
  set(environment RC_PARAMS=seed=1 OMP_WAIT_POLICY=passive
                  LSAN_OPTIONS=malloc_context_size=2:suppressions=${PROJECT_SOURCE_DIR}/cmake/leaks_of_others.txt)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" FIXTURES_REQUIRED built)
endfunction()
set_target_properties(test_support PROPERTIES EXCLUDE_FROM_ALL ON)
target_compile_options(test_support PRIVATE -O0)

# So that a plain `ctest` works after a plain build.
add_test(NAME build COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target tests)
set_tests_properties(build PROPERTIES FIXTURES_SETUP built TIMEOUT 3600)

miracle_add_tests(core core/kernels_test.cpp core/autodiff_test.cpp core/statistics_test.cpp
                  core/algebra_test.cpp)
if(NOT MIRACLE_SANITIZE)
  target_compile_options(test_core PRIVATE -O2) # as users get the kernels
endif()
# The AVX-512 code's 64-byte packs, on any processor.
miracle_add_tests(wide_kernels core/kernels_test.cpp)
target_compile_definitions(test_wide_kernels PRIVATE MIRACLE_PORTABLE_BYTES=64)

miracle_add_tests(miracle miracle/model_test.cpp miracle/training_test.cpp miracle/weighting_test.cpp
                  miracle/evaluation_test.cpp miracle/explanation_test.cpp miracle/rules_test.cpp
                  miracle/sites_test.cpp miracle/autoencoder_test.cpp miracle/network_test.cpp
                  miracle/new_study_test.cpp miracle/designs_test.cpp miracle/attribution_test.cpp)
miracle_add_tests(funcge funcge/basis_test.cpp funcge/loss_test.cpp funcge/fitting_test.cpp
                  funcge/inference_test.cpp funcge/families_test.cpp funcge/mixed_test.cpp
                  funcge/scan_test.cpp funcge/loci_test.cpp)
target_link_libraries(test_miracle PRIVATE miracle_compiled)
target_link_libraries(test_funcge PRIVATE funcge_compiled)
miracle_add_tests(readers miracle/readers_test.cpp miracle/coverage_test.cpp
                  funcge/genotypes_test.cpp funcge/specimens_test.cpp)
target_compile_definitions(test_readers PRIVATE MIRACLE_DATA="${PROJECT_SOURCE_DIR}/../shared/data")
add_test(NAME specimens COMMAND test_readers [specimens])
set_tests_properties(specimens PROPERTIES SKIP_RETURN_CODE 77 FIXTURES_REQUIRED built)

# Under the sanitizers the examples would take minutes, and reach nothing that the tests do not.
if(NOT MIRACLE_SANITIZE)
  add_dependencies(tests examples)
  file(GLOB examples CONFIGURE_DEPENDS ../examples/*.cpp)
  foreach(source ${examples})
    get_filename_component(name ${source} NAME_WE)
    add_test(NAME example_${name} COMMAND example_${name})
    set_tests_properties(example_${name} PROPERTIES FIXTURES_REQUIRED built)
  endforeach()
endif()

file(GLOB scripts CONFIGURE_DEPENDS programs/test_*.py source/test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  cmake_path(GET script PARENT_PATH directory)
  add_test(NAME ${name}.py COMMAND Python3::Interpreter -B -m unittest -v ${name} WORKING_DIRECTORY ${directory})
  set_tests_properties(${name}.py PROPERTIES ENVIRONMENT MIRACLE_BIN=$<TARGET_FILE_DIR:miracle_program> FIXTURES_REQUIRED built)
endforeach()

if(MIRACLE_PYTHON)
  add_dependencies(tests _native)
  foreach(name miracle_package funcge_package designs)
    add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -B -m unittest -v test_${name}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/python)
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED built ENVIRONMENT
      "MIRACLE_BIN=$<TARGET_FILE_DIR:miracle_program>;PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR}/programs:${PROJECT_SOURCE_DIR}/bench")
  endforeach()
endif()
