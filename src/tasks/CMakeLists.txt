stagecraft_layer(tasks stagecraft_lang stagecraft_specializer)

foreach(part image step unstep admission path machine)
  stagecraft_embed(stagecraft_tasks ${CMAKE_CURRENT_SOURCE_DIR}/core_machine/${part}.stage)
  string(APPEND parts "{\"${part}.stage\",\n#include \"${part}.stage.inc\"\n},\n")
endforeach()
file(CONFIGURE OUTPUT embedded/core_machine.inc CONTENT "${parts}")
