# A function keeps the policies of its definition, so the caller's version of them does not matter.
cmake_policy(VERSION 3.20...3.25)

# Appends each text to a variable, as source code for one argument. A list would split it at `;` and
# join it to the next after `[`.
function(_stagecraft_quote variable)
  set(code "${${variable}}")
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE 1 ${last})
    set(fence "=")
    while(ARGV${index} MATCHES "]${fence}")
      string(APPEND fence "=")
    endwhile()
    string(APPEND code " [${fence}[\n${ARGV${index}}]${fence}]")
  endforeach()
  set(${variable} "${code}" PARENT_SCOPE)
endfunction()

# Gives a name for a file that survives CMake, Make and Ninja: its path if that is plain, or else a
# symbolic link in `folder`. Build tools look through links.
function(_stagecraft_plain_name variable file folder)
  if(file MATCHES "[]\t\n!\"#$%&'()*:;<=>?[\\^`|]")
    string(SHA1 name "${file}")
    file(CREATE_LINK "${file}" "${folder}/${name}" SYMBOLIC)
    set(file "${folder}/${name}")
  endif()
  set(${variable} "${file}" PARENT_SCOPE)
endfunction()

# Runs at build time. Turns the rule that `specialize` wrote into one for the stamp, in plain names.
function(_stagecraft_finish folder)
  file(READ "${folder}/read.d" rest)
  string(REGEX REPLACE "^([^\\:]|\\\\.)*:([^\n]*).*" "\\2" rest "${rest}")
  string(REGEX REPLACE "\\$\\(strip (\\\\?.)\\)" "\\1" rest "${rest}")
  string(REPLACE " " "\\ " rule "${folder}/stamp:")
  while(rest MATCHES "^ (([^\\ ]|\\\\.)+)(.*)$")
    set(rest "${CMAKE_MATCH_3}")
    string(REGEX REPLACE "[\\$](.)" "\\1" file "${CMAKE_MATCH_1}")
    _stagecraft_plain_name(file "${file}" "${folder}")
    string(REPLACE " " "\\ " file "${file}")
    string(APPEND rule " ${file}")
  endwhile()
  string(REPLACE "$" "$$" rule "${rule}")
  file(WRITE "${folder}/stamp.d" "${rule}\n")
  file(TOUCH "${folder}/stamp")
endfunction()

# stagecraft_add_module(TARGET INPUT FILE [STATIC NAME=VALUE...] [POLICY NAME] [EXCEPTIONS]
#                       [OUTPUT FILE] [BUNDLE FILE] [LOADER FILE] [OPTIONS ARGUMENT...])
#
# Specializes INPUT into a Wasm module, TARGET.wasm by default, as a step of the build. The step
# runs again when the input, a file that it imports or a static @FILE changes. Inputs are relative
# to the current source folder and outputs to the current binary folder.
function(stagecraft_add_module target)
  set(folder "${CMAKE_BINARY_DIR}/CMakeFiles/${target}.stagecraft")
  file(MAKE_DIRECTORY "${folder}")
  foreach(variable keyword words inputs outputs arg_INPUT arg_BUNDLE arg_LOADER)
    set(${variable} "")
  endforeach()
  set(arg_OUTPUT ${target}.wasm)
  if(DEFINED _stagecraft_c_stem) # For stagecraft_add_library.
    set(arg_OUTPUT "")
    _stagecraft_quote(outputs "${_stagecraft_c_stem}.c" "${_stagecraft_c_stem}.h")
    _stagecraft_quote(words --c "${_stagecraft_c_stem}.c")
  endif()

  # Not cmake_parse_arguments, which gives lists.
  foreach(index RANGE 1 ${ARGC})
    set(word "${ARGV${index}}")
    set(file "")
    if(index EQUAL ARGC OR word STREQUAL "")
      continue()
    elseif(word MATCHES "^(INPUT|STATIC|POLICY|OUTPUT|BUNDLE|LOADER|OPTIONS)$")
      set(keyword ${word})
    elseif(word STREQUAL "EXCEPTIONS")
      _stagecraft_quote(words --exceptions)
      set(keyword "")
    elseif(keyword STREQUAL "OPTIONS")
      foreach(option IN LISTS word)
        _stagecraft_quote(words "${option}")
      endforeach()
    elseif(keyword STREQUAL "STATIC")
      _stagecraft_quote(words "--static=${word}")
      if(word MATCHES "^[^=]*=@(.*)$")
        set(file "${CMAKE_MATCH_1}")
      endif()
    elseif(keyword STREQUAL "POLICY")
      _stagecraft_quote(words --policy "${word}")
      set(keyword "")
    elseif(keyword STREQUAL "")
      message(FATAL_ERROR "stagecraft_add_module(${target}) does not take ${word}")
    else()
      set(arg_${keyword} "${word}")
      if(keyword STREQUAL "INPUT")
        set(file "${word}")
      endif()
      set(keyword "")
    endif()
    # Naming the inputs here too lets other steps of the build generate them.
    if(NOT file STREQUAL "")
      cmake_path(ABSOLUTE_PATH file)
      if(EXISTS "${file}")
        cmake_path(IS_PREFIX CMAKE_BINARY_DIR "${file}" NORMALIZE generated)
        if(NOT generated)
          _stagecraft_plain_name(file "${file}" "${folder}")
        endif()
      endif()
      _stagecraft_quote(inputs "${file}")
    endif()
  endforeach()
  if(arg_INPUT STREQUAL "")
    message(FATAL_ERROR "stagecraft_add_module(${target}) needs an INPUT")
  endif()

  set(output_keywords OUTPUT BUNDLE LOADER)
  set(output_flags --wasm -o --loader)
  foreach(keyword flag IN ZIP_LISTS output_keywords output_flags)
    if(NOT arg_${keyword} STREQUAL "")
      cmake_path(ABSOLUTE_PATH arg_${keyword} BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
      cmake_path(GET arg_${keyword} PARENT_PATH parent)
      file(MAKE_DIRECTORY "${parent}")
      _stagecraft_quote(outputs "${arg_${keyword}}")
      _stagecraft_quote(words ${flag} "${arg_${keyword}}")
    endif()
  endforeach()
  if(arg_LOADER MATCHES "^(.*)\\.(m?)js$")
    _stagecraft_quote(outputs "${CMAKE_MATCH_1}.d.${CMAKE_MATCH_2}ts")
  endif()

  # The command stands in a script, so that neither the build tool nor a shell reads its words.
  set(script "include(")
  _stagecraft_quote(script "${CMAKE_CURRENT_FUNCTION_LIST_FILE}")
  string(APPEND script ")\nexecute_process(COMMAND")
  _stagecraft_quote(script $<TARGET_FILE:Stagecraft::specialize> "${arg_INPUT}")
  string(APPEND script "${words}")
  _stagecraft_quote(script --depfile "${folder}/read.d")
  string(APPEND script " COMMAND_ERROR_IS_FATAL ANY WORKING_DIRECTORY")
  _stagecraft_quote(script "${CMAKE_CURRENT_SOURCE_DIR}")
  string(APPEND script ")\n_stagecraft_finish(\"\${CMAKE_CURRENT_LIST_DIR}\")\n")
  file(GENERATE OUTPUT "${folder}/run$<CONFIG>.cmake" CONTENT "${script}")

  cmake_language(EVAL CODE "add_custom_command(
    OUTPUT \"\${folder}/stamp\" ${outputs}
    COMMAND \"\${CMAKE_COMMAND}\" -P run$<CONFIG>.cmake
    DEPENDS Stagecraft::specialize \"\${folder}/run$<CONFIG>.cmake\" ${inputs}
    DEPFILE \"\${folder}/stamp.d\"
    WORKING_DIRECTORY \"\${folder}\"
    COMMENT \"Specializing ${target}\"
    VERBATIM)
    add_custom_target(${target} ALL DEPENDS \"\${folder}/stamp\" ${outputs})")
endfunction()

# stagecraft_add_library(TARGET INPUT FILE [PREFIX NAME] ARGUMENT...)
#
# Specializes INPUT into C, and makes that a static library whose users include TARGET.h. The other
# arguments are those of stagecraft_add_module. The project must have enabled the language C.
function(stagecraft_add_library target)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.c.d")
  file(MAKE_DIRECTORY "${folder}")
  set(_stagecraft_c_stem "${folder}/${target}")
  set(arguments "")
  foreach(index RANGE 1 ${ARGC})
    if(index EQUAL ARGC)
      break()
    elseif("${ARGV${index}}" MATCHES "^PREFIX$")
      _stagecraft_quote(arguments OPTIONS --prefix)
    else()
      _stagecraft_quote(arguments "${ARGV${index}}")
    endif()
  endforeach()
  cmake_language(EVAL CODE "stagecraft_add_module(${target}_specialized ${arguments})")

  add_library(${target} STATIC "${_stagecraft_c_stem}.c" "${_stagecraft_c_stem}.h")
  add_dependencies(${target} ${target}_specialized)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_features(${target} PRIVATE c_std_11)
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${folder}>")
  target_link_libraries(${target} PUBLIC $<$<BOOL:${UNIX}>:m>)
endfunction()
