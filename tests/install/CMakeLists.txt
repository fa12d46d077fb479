set(check ${CMAKE_CURRENT_SOURCE_DIR}/check)
if(STAGECRAFT_INSTALL)
  add_test(NAME Install.FindPackage COMMAND ${check} install ${PROJECT_BINARY_DIR})
  add_test(NAME Install.DebianPackage COMMAND ${check} package ${PROJECT_BINARY_DIR})
  # Both write the build folder's install manifest.
  set_tests_properties(Install.FindPackage Install.DebianPackage PROPERTIES
                       SKIP_RETURN_CODE 77 RESOURCE_LOCK install)
endif()
set(rebuilds ${CMAKE_CURRENT_SOURCE_DIR}/rebuilds)
add_test(NAME Rebuilds.Depfile COMMAND ${rebuilds} depfile $<TARGET_FILE:specialize>)
add_test(NAME Rebuilds.CMake COMMAND ${rebuilds} cmake $<TARGET_FILE:specialize>)
# This one builds the last commit, which takes minutes where it differs from this build, so it
# runs only with `ctest -C Full`.
add_test(NAME Install.FetchContent COMMAND ${check} fetch ${PROJECT_BINARY_DIR} CONFIGURATIONS Full)

# Never built here. It puts the outside project's source before clang-tidy.
add_library(stagecraft_outside_project OBJECT EXCLUDE_FROM_ALL project/embed.cpp)
target_link_libraries(stagecraft_outside_project PRIVATE Stagecraft::stagecraft)
