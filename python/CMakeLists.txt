find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir OUTPUT_VARIABLE pybind11_hint
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(pybind11 2.12 CONFIG REQUIRED HINTS ${pybind11_hint})

pybind11_add_module(_native NO_EXTRAS native/commands.cpp native/funcge.cpp native/miracle.cpp)
set_target_properties(_native PROPERTIES UNITY_BUILD ON LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/miracle)
target_link_libraries(_native PRIVATE miracle_commands funcge_commands)

if(SKBUILD)
  install(TARGETS _native DESTINATION miracle)
else() # the packages can then be imported from this directory
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} miracle/*.py funcge/*.py)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/miracle ${CMAKE_CURRENT_BINARY_DIR}/funcge)
  foreach(source ${sources})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source} SYMBOLIC)
  endforeach()
endif()
