# cmake -DPROGRAM=FILE -DVERSION=N -DOUTPUT=FILE -P ManualPage.cmake
# writes the --help of every command of PROGRAM as one manual page.
cmake_minimum_required(VERSION 3.25)

# Appends the section of the command whose words are the arguments, then those of its own commands.
function(describe_command)
  execute_process(COMMAND ${PROGRAM} ${ARGN} --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\\" "\\e" text "\n${help}")
  string(REPLACE "-" "\\-" text "${text}")
  string(REPLACE "'" "\\(aq" text "${text}")
  string(REPLACE "\n." "\n\\&." text "${text}")
  string(JOIN " " title specialize ${ARGN})
  string(APPEND page ".SS \"${title}\"\n.nf${text}.fi\n")

  string(REGEX MATCH "\nCommands:(\n  [^\n]+)+" listing "${help}")
  string(REGEX MATCHALL "\n  [a-z-]+" commands "${listing}")
  foreach(command IN LISTS commands)
    string(STRIP "${command}" command)
    describe_command(${ARGN} ${command})
  endforeach()
  set(page "${page}" PARENT_SCOPE)
endfunction()

set(page [[.SH NAME
specialize \- turn an interpreter and a program into a WebAssembly module
.SH SYNOPSIS
.B specialize
.RI [ COMMAND "] [" OPTION "]... " INPUT
.SH COMMANDS
]])
describe_command()
file(WRITE ${OUTPUT} ".TH SPECIALIZE 1 \"\" \"Stagecraft ${VERSION}\"\n${page}" [[.SH EXIT STATUS
0 if done, 1 for a refusal, invalid input or a failed check, and 2 for wrong usage.
.SH ENVIRONMENT
.BR STAGECRAFT_NODE ", " STAGECRAFT_DENO ", " STAGECRAFT_BUN " and " STAGECRAFT_PYTHON
name the programs that run modules, in place of those on PATH.
.SH FILES
Under the installation's prefix, the manual is in
.I share/doc/stagecraft
and the examples are in
.IR share/stagecraft/examples .
]])
