# stagecraft_add_module(TARGET INPUT FILE [STATIC NAME=VALUE...] [POLICY NAME] [EXCEPTIONS]
#                       [OUTPUT FILE] [BUNDLE FILE] [LOADER FILE] [OPTIONS ARGUMENT...])
#
# Specializes INPUT into a Wasm module, TARGET.wasm by default, as a step of the build. The step
# runs again when the input, a file that it imports or a static @FILE changes. Inputs are relative
# to the current source folder and outputs to the current binary folder.
function(stagecraft_add_module target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "EXCEPTIONS" "INPUT;POLICY;OUTPUT;BUNDLE;LOADER"
                        "STATIC;OPTIONS")
  if(NOT DEFINED arg_INPUT)
    message(FATAL_ERROR "stagecraft_add_module(${target}) needs an INPUT")
  endif()
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "stagecraft_add_module(${target}) does not take ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT DEFINED arg_OUTPUT)
    set(arg_OUTPUT ${target}.wasm)
  endif()

  set(flags ${arg_OPTIONS})
  if(DEFINED arg_POLICY)
    list(APPEND flags --policy ${arg_POLICY})
  endif()
  if(arg_EXCEPTIONS)
    list(APPEND flags --exceptions)
  endif()

  # Naming the inputs here too lets other steps of the build generate them.
  cmake_path(ABSOLUTE_PATH arg_INPUT OUTPUT_VARIABLE inputs)
  foreach(static IN LISTS arg_STATIC)
    if(static MATCHES "^[^=]*=@(.*)$")
      cmake_path(ABSOLUTE_PATH CMAKE_MATCH_1 OUTPUT_VARIABLE file)
      list(APPEND inputs ${file})
    endif()
    string(REPLACE ";" "$<SEMICOLON>" static "${static}")
    list(APPEND flags "--static=${static}")
  endforeach()

  set(outputs "")
  set(output_keywords OUTPUT BUNDLE LOADER)
  set(output_flags --wasm -o --loader)
  foreach(keyword flag IN ZIP_LISTS output_keywords output_flags)
    if(DEFINED arg_${keyword})
      cmake_path(ABSOLUTE_PATH arg_${keyword} BASE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
      cmake_path(GET arg_${keyword} PARENT_PATH folder)
      file(MAKE_DIRECTORY ${folder})
      list(APPEND outputs ${arg_${keyword}})
      list(APPEND flags ${flag} ${arg_${keyword}})
    endif()
  endforeach()
  if(arg_LOADER MATCHES "^(.*)\\.(m?)js$")
    list(APPEND outputs "${CMAKE_MATCH_1}.d.${CMAKE_MATCH_2}ts")
  endif()

  set(depfile ${CMAKE_CURRENT_BINARY_DIR}/${target}.d)
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND Stagecraft::specialize ${arg_INPUT} ${flags} --depfile ${depfile}
    DEPENDS Stagecraft::specialize ${inputs}
    DEPFILE ${depfile}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMENT "Specializing ${target}"
    VERBATIM)
  add_custom_target(${target} ALL DEPENDS ${outputs})
endfunction()
