cmake_minimum_required(VERSION 3.25)
# Cap'n Proto's package finds libatomic only when C is enabled too.
project(Stagecraft VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Turns an interpreter and a program into a WebAssembly module or C")

option(STAGECRAFT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(STAGECRAFT_BUILD_FUZZERS "Build the fuzz targets, and all else under sanitizers (clang)" OFF)
option(STAGECRAFT_INSTALL "Make the install and package targets" ${PROJECT_IS_TOP_LEVEL})
option(STAGECRAFT_WERROR "Treat warnings as errors" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
  endif()
  # Most of a file's compile time goes to headers, so a folder compiles far sooner as one unit.
  if(CMAKE_BUILD_TYPE STREQUAL "Release")
    option(CMAKE_UNITY_BUILD "Compile each folder as one unit" ON)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
# At -O3, g++ 12 gives false -Wrestrict warnings on plain string concatenation.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

set(stagecraft_find_mode REQUIRED)
include(cmake/Dependencies.cmake)
include(CMakeDependentOption)
find_library(static_capnp libcapnp.a)
find_library(static_crypto libcrypto.a)
find_library(static_xxhash libxxhash.a)
cmake_dependent_option(
  STAGECRAFT_STATIC_PROGRAM "Link all but the C library into specialize, which then starts sooner" ON
  "static_capnp;static_crypto;static_xxhash;fmt_VERSION_MAJOR EQUAL 9;NOT STAGECRAFT_BUILD_FUZZERS" OFF)
include(cmake/Layers.cmake)
include(cmake/StagecraftModule.cmake)

if(STAGECRAFT_BUILD_FUZZERS)
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
                      -gline-tables-only -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined -fuse-ld=lld)
endif()

# A layer links only to those before it.
set(library_layers hashing core rewrite lang lift prove policy specializer residual flow lower optimizer
                   wasm native engines corevm tasks artifacts driver audit api)
foreach(layer ${library_layers} c_api cli)
  add_subdirectory(src/${layer})
endforeach()

add_library(Stagecraft::stagecraft ALIAS stagecraft_api)
add_library(Stagecraft::c ALIAS stagecraft_c)
add_executable(Stagecraft::specialize ALIAS specialize)

if(STAGECRAFT_INSTALL)
  include(cmake/Install.cmake)
endif()
if(PROJECT_IS_TOP_LEVEL AND EXISTS ${PROJECT_SOURCE_DIR}/bench/CMakeLists.txt)
  add_subdirectory(bench)
endif()
if(STAGECRAFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(STAGECRAFT_BUILD_FUZZERS)
  add_subdirectory(fuzz)
endif()
