# The headers, the CMake and pkg-config files that find them wherever the prefix moves, and CPack.

include(CMakePackageConfigHelpers)

set(config_dir ${CMAKE_INSTALL_DATADIR}/cmake/miracle)
install(DIRECTORY include/ TYPE INCLUDE)
install(TARGETS miracle_miracle miracle_funcge miracle_io EXPORT miracleTargets)
install(EXPORT miracleTargets NAMESPACE miracle:: DESTINATION ${config_dir})
write_basic_package_version_file(miracleConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES cmake/miracleConfig.cmake cmake/dependencies.cmake ${PROJECT_BINARY_DIR}/miracleConfigVersion.cmake
        DESTINATION ${config_dir})

file(RELATIVE_PATH include_from_pkgconfig ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(file miracle.pc miracle-io.pc)
  configure_file(cmake/${file}.in ${file} @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${file} DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)
endforeach()

set(doc_dir ${CMAKE_INSTALL_DATADIR}/doc/miracle)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${doc_dir})
# The manual links to ../include.
file(RELATIVE_PATH include_from_docs ${CMAKE_INSTALL_FULL_DATADIR}/doc/miracle ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links/${doc_dir})
file(CREATE_LINK ${include_from_docs} ${PROJECT_BINARY_DIR}/links/${doc_dir}/include SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/links/${doc_dir}/include DESTINATION ${doc_dir})
install(DIRECTORY docs examples workflow DESTINATION ${doc_dir} PATTERN CMakeLists.txt EXCLUDE)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The MIRACLE and FuncGE library authors")
  set(CPACK_PACKAGE_DESCRIPTION "A header-only C++20 library, with the programs miracle and funcge.")
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git/" "/build[^/]*/")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ${MIRACLE_PROGRAMS})
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
      "libeigen3-dev (>= 3.4), libxtensor-dev, zlib1g-dev, nlohmann-json3-dev, libxxhash-dev, libfast-float-dev, libhts-dev, libutf8proc-dev")
  include(CPack)
endif()
