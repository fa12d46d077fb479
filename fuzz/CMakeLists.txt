execute_process(
  COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR}.a
  OUTPUT_VARIABLE libfuzzer OUTPUT_STRIP_TRAILING_WHITESPACE)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(stagecraft_fuzz ${sources})
target_include_directories(stagecraft_fuzz PRIVATE .)
target_link_libraries(stagecraft_fuzz PRIVATE stagecraft_driver stagecraft_test_support ${libfuzzer})
stagecraft_compile_options(stagecraft_fuzz)
