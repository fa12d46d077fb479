stagecraft_layer(lang stagecraft_rewrite)

file(GLOB library CONFIGURE_DEPENDS std/*.stage)
foreach(path ${library})
  stagecraft_embed(stagecraft_lang ${path})
  cmake_path(GET path STEM name)
  string(APPEND entries "{\"${name}\",\n#include \"${name}.stage.inc\"\n},\n")
endforeach()
file(CONFIGURE OUTPUT embedded/standard_library.inc CONTENT "${entries}")
