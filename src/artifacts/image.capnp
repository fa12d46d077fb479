@0xf4f8013a18209450;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("stagecraft::schema");

# The content of a Container with the magic "SCIMAGE!".
struct Image {
  program @0 :Data;      # The canonical bytes of a verified CoreVM0 program.
  programHash @1 :Data;
  imageHash @2 :Data;    # Of its ProgramImage, which follows from the program.
}
