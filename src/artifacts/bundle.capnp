@0xf45cbbac9088b9bf;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("stagecraft::schema");

# Bytes of any length, in pieces of 2^28 and a last shorter one, since Data ends at 2^29.
using Blob = List(Data);

# The content of a Container with the magic "SCBUNDLE". Every hash is 32 bytes of SHA-256.
struct Bundle {
  source @0 :Program;           # Empty in a later stage, whose source is its parent's residual.
  frontEndVersion @1 :UInt32;   # 0 unless the source was compiled from .stage text.
  files @2 :List(File);         # The main file, then its imports.
  binding @3 :Binding;          # Only for CoreVM0.

  policy @4 :Text;
  policyHash @5 :Data;
  statics @6 :List(Static);     # By increasing position.
  pins @7 :List(Pin);           # Increasing.
  budgets @8 :List(UInt64);     # 3 of B0, 5 of R0-A and 8 of R1, each in wire order.
  artifactHash @9 :Data;
  upstreamRequestHash @10 :Data;  # Empty from R1-S4 on.
  requestHash @11 :Data;

  residual @12 :Program;
  residualHash @13 :Data;
  usage @14 :List(UInt64);      # 8 counters in wire order.
  meterVersion @15 :UInt32;
  dispatchErased @16 :Bool;     # Always false before R1-S4.

  module @17 :Module;
  parent @18 :Blob;             # The whole file of the stage before, if there is one.

  # If the source was lifted from a Wasm module, frontEndVersion is that of the lifter.
  wasmModule @19 :Blob;
  wasmRecipe @20 :Blob;         # Its entry and static values, or all that its start-up saw.

  c @21 :C;                     # If C was written too, with the module's options.

  struct Program {
    core @0 :Blob;   # Canonical bytes.
    names @1 :Blob;  # Of functions, blocks and locals.
  }

  struct File {
    name @0 :Text;  # Without folders, and empty for the main file.
    hash @1 :Data;  # Of its text with LF line ends and no byte-order mark.
  }

  struct Binding {
    program @0 :Data;  # Canonical CoreVM0 bytes.
    constructionMajor @1 :UInt16;
    constructionMinor @2 :UInt16;
    constructionPatch @3 :UInt16;
    programHash @4 :Data;
    imageHash @5 :Data;
    semanticsHash @6 :Data;
    bindingHash @7 :Data;
  }

  struct Static {
    position @0 :UInt32;
    value @1 :Blob;  # Canonical bytes.
  }

  struct Pin {
    function @0 :UInt32;
    local @1 :UInt32;
  }

  struct Module {
    emitterVersion @0 :UInt32;
    exceptions @1 :Bool;
    stackBudget @2 :UInt32;
    fuel @3 :UInt64;
    disabledPasses @4 :List(Text);
    bytes @5 :Blob;
    debug @6 :Bool;  # The names of the source and of the residual then have locations too.
    simd @7 :Bool;
  }

  # Each hash is of the text with LF line ends.
  struct C {
    prefix @0 :Text;
    sourceHash @1 :Data;
    headerHash @2 :Data;
  }
}
