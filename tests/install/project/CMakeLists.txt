# A project that uses Stagecraft as any other would: installed, or fetched from STAGECRAFT_GIT.
cmake_minimum_required(VERSION 3.16)
project(Outside LANGUAGES C CXX)

if(DEFINED STAGECRAFT_GIT)
  include(FetchContent)
  FetchContent_Declare(Stagecraft GIT_REPOSITORY ${STAGECRAFT_GIT} GIT_TAG ${STAGECRAFT_COMMIT})
  FetchContent_MakeAvailable(Stagecraft)
else()
  find_package(Stagecraft 0.1 REQUIRED)
endif()

# One object goes into a program and into a shared library.
add_library(embedding OBJECT embed.cpp)
set_target_properties(embedding PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(embedding PUBLIC Stagecraft::stagecraft)
add_executable(embed)
add_library(plugin SHARED)
target_link_libraries(embed PRIVATE embedding)
target_link_libraries(plugin PRIVATE embedding -Wl,--no-undefined)

stagecraft_add_module(counter INPUT guest/counter.stage STATIC "program=@guest/count up.txt"
                      BUNDLE counter.bundle LOADER counter.mjs)

stagecraft_add_library(counting INPUT guest/counter.stage STATIC "program=@guest/count up.txt"
                       PREFIX counter)
add_executable(native native.c)
target_link_libraries(native PRIVATE counting Stagecraft::c)
