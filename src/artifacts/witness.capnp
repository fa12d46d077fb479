@0xacbd10deda7c34ed;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("stagecraft::schema");

# One run of a task scope. A field of words holds signed 64-bit numbers in zigzag LEB128.
struct Witness {
  scopeId @0 :Data;    # A reader derives it again from the next two fields.
  image @1 :Data;      # Words.
  functions @2 :Data;  # Canonical Core: the scope's expressions and what they call.

  witness @3 :Data;    # Words: identity, progress, writers and schedule.
  logs @4 :Data;       # Words: the tasks' control logs.
  state @5 :Data;      # Words: the end state.

  # The rest is for reading only. No hash but the file's seal covers it.
  scopeName @6 :Text;
  parameterNames @7 :List(Text);
  cellNames @8 :List(Text);
  taskNames @9 :List(Text);
  places @10 :List(SourcePlace);
  placeOfStatement @11 :Data;  # Words.
  statics @12 :Text;           # Such as "n=2 fair=true".
  emitterVersion @13 :UInt32 = 1;  # Of the release that wrote the file.
}

struct SourcePlace {
  file @0 :Text;  # Without its folder.
  line @1 :UInt32;
  column @2 :UInt32;
  length @3 :UInt32;
  text @4 :Text;
}
