execute_process(
  COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR}.a
  OUTPUT_VARIABLE libfuzzer OUTPUT_STRIP_TRAILING_WHITESPACE)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(stagecraft_fuzz ${sources} ../src/cli/task_actions.cpp)
target_include_directories(stagecraft_fuzz PRIVATE .)
target_link_libraries(stagecraft_fuzz PRIVATE stagecraft_api stagecraft_test_support ${libfuzzer})
stagecraft_compile_options(stagecraft_fuzz)

# ASan cannot clean up after an exception thrown with over 64 MiB of stack in use, as deep unfolding
# does, and then reports false overflows. So the specializer keeps every check but those on locals.
target_compile_options(stagecraft_specializer PRIVATE "SHELL:-mllvm -asan-stack=0")

# Optimizing instrumented code more than doubles its compile time. In a short pass that pays only
# for the layers that evaluate and specialize programs.
option(STAGECRAFT_FUZZ_BRIEFLY "Build sooner, and fuzz more slowly" OFF)
if(STAGECRAFT_FUZZ_BRIEFLY)
  set(unoptimized ${library_layers} test_support fuzz)
  list(REMOVE_ITEM unoptimized hashing core rewrite specializer)
  foreach(layer ${unoptimized})
    target_compile_options(stagecraft_${layer} PRIVATE -O0)
  endforeach()
  target_compile_options(specialize PRIVATE -O0)
endif()
