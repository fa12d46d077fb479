find_package(GTest REQUIRED)
include(GoogleTest)

# A library of helpers, and the `main` of every test program.
file(GLOB support CONFIGURE_DEPENDS support/*.cpp support/*.h)
add_library(stagecraft_test_support STATIC ${support})
# In an object of its own, this `main` gives way to the fuzzer's.
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(stagecraft_test_support PUBLIC .)
target_link_libraries(stagecraft_test_support PUBLIC stagecraft_engines GTest::gtest)
target_compile_definitions(stagecraft_test_support PRIVATE
                           STAGECRAFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           STAGECRAFT_BINARY_DIR="${PROJECT_BINARY_DIR}")
stagecraft_compile_options(stagecraft_test_support)

# stagecraft_tests(NAME LIBRARY...) makes the current folder the test program NAME_tests.
function(stagecraft_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ${ARGN} stagecraft_test_support)
  stagecraft_compile_options(${name}_tests)
  # Optimizing the assertions takes longer than running them.
  target_compile_options(${name}_tests PRIVATE $<$<CONFIG:Release>:-O0>)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
