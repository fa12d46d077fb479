@0xaa0ff47b3a80e582;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("stagecraft::schema");

# The root of every Stagecraft file: one segment in canonical form, behind the usual 8-byte
# segment table. So `magic` is at byte 16 and `seal` is the last 32 bytes.
struct Container(Content) {
  magic @0 :UInt64;    # Eight ASCII letters that name the kind of file.
  version @1 :UInt32;  # Of that kind's schema, from 1.
  content @2 :Content;
  seal @3 :Data;       # The SHA-256 of every byte of the file before it.
}
