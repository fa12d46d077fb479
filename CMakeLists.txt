cmake_minimum_required(VERSION 3.25)
# Cap'n Proto's package finds libatomic only when C is enabled too.
project(Stagecraft VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Turns an interpreter and a program into a WebAssembly module")

option(STAGECRAFT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(STAGECRAFT_WERROR "Treat warnings as errors" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
# At -O3, g++ 12 gives false -Wrestrict warnings on plain string concatenation.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

# A layer links only to those before it.
foreach(layer hashing core flow lang policy specializer residual wasm engines corevm tasks
              artifacts driver cli)
  add_subdirectory(src/${layer})
endforeach()

if(STAGECRAFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
