# A project that uses Stagecraft as any other would: installed, or fetched from STAGECRAFT_GIT.
cmake_minimum_required(VERSION 3.25)
project(Outside LANGUAGES C CXX)

if(DEFINED STAGECRAFT_GIT)
  include(FetchContent)
  FetchContent_Declare(Stagecraft GIT_REPOSITORY ${STAGECRAFT_GIT} GIT_TAG ${STAGECRAFT_COMMIT})
  FetchContent_MakeAvailable(Stagecraft)
else()
  find_package(Stagecraft 0.1 REQUIRED)
endif()

add_executable(embed embed.cpp)
target_link_libraries(embed PRIVATE Stagecraft::stagecraft)

stagecraft_add_module(counter INPUT guest/counter.stage STATIC "program=@guest/count up.txt"
                      BUNDLE counter.bundle LOADER counter.mjs)
