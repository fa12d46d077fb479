# What find_package(Stagecraft) loads.
if(NOT TARGET Stagecraft::stagecraft)
  # Cap'n Proto's package finds libatomic only when C is enabled, and the library is C++.
  enable_language(C CXX)
  include(${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake)
  include(${CMAKE_CURRENT_LIST_DIR}/StagecraftTargets.cmake)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/StagecraftModule.cmake)
