stagecraft_layer(lift stagecraft_core)
# Only wabt's table of opcodes is used. Debian's libwabt.a cannot go into a shared library.
find_path(STAGECRAFT_WABT_INCLUDE_DIR wabt/opcode.def REQUIRED)
target_include_directories(stagecraft_lift SYSTEM PRIVATE ${STAGECRAFT_WABT_INCLUDE_DIR})
target_link_libraries(stagecraft_lift PRIVATE Boost::headers)
