#include <gtest/gtest.h>

#include <functional>

#include "hashing/reader.h"
#include "hashing/stream.h"
#include "hashing/varint.h"

namespace stagecraft {
namespace {

TEST(Hashing, GivesTheStandardDigestWholeOrInPieces) {
  const Digest whole = sha256(as_bytes("abc"));
  EXPECT_EQ(to_hex(whole), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  Sha256Stream stream;
  for (const char* piece : {"a", "", "bc"}) stream.update(as_bytes(piece));
  EXPECT_EQ(stream.finish(), whole);
  EXPECT_EQ(digest_from_hex(to_hex(whole)), whole);
  EXPECT_FALSE(digest_from_hex("abcd"));
  EXPECT_FALSE(bytes_from_hex("0g"));
}

TEST(Hashing, ReadsWhatWasWritten) {
  Writer writer("d");
  writer.u16(0x102).u64(3).boolean(true).f64(-0.0).str("\xc3\xa9").version({1, 2, 3});
  EXPECT_EQ(to_hex(writer.bytes()),
            "64000102000000000000000301800000000000000000000002c3a9000100020003");
  Reader reader(writer.bytes(), "d");
  EXPECT_EQ(reader.u16(), 0x102);
  EXPECT_EQ(reader.u64(), 3U);
  EXPECT_TRUE(reader.boolean());
  EXPECT_TRUE(std::signbit(reader.f64()));
  EXPECT_EQ(reader.str(), "\xc3\xa9");
  EXPECT_EQ(reader.version(), (Version{1, 2, 3}));
  EXPECT_NO_THROW(reader.expect_end());
}

TEST(Hashing, KeepsNumbersThroughVarints) {
  for (const std::uint64_t value : {0UL, 127UL, 128UL, 1UL << 32, 1UL << 63, ~0UL}) {
    Writer writer;
    write_varint(writer, zigzag(value));
    Reader reader(writer.bytes());
    EXPECT_EQ(unzigzag(read_varint(reader)), value);
  }
}

TEST(Hashing, LocatesEachKindOfMalformedInput) {
  struct Case {
    const char* hex;
    std::function<void(Reader&)> read;
    std::size_t offset;
  };
  const std::vector<Case> cases{
      {"02", &Reader::boolean, 0},
      {"000000", &Reader::u32, 0},
      {"fff8000000000000", &Reader::f64, 0},
      {"0000000361c080", &Reader::str, 5},  // An overlong form.
      {"00000003eda080", &Reader::str, 4},  // A surrogate.
      {"0000000261c3", &Reader::str, 5},    // Half a character.
      {"ffffffff00", &Reader::blob, 4},
      {"00", &Reader::expect_end, 0},
      {"8000", read_varint, 1},
      {"ffffffffffffffffff02", read_varint, 9},
      {"8080808010", read_varint32, 4},
  };
  for (const Case& each : cases) {
    const Bytes bytes = *bytes_from_hex(each.hex);
    Reader reader(bytes);
    try {
      each.read(reader);
      ADD_FAILURE() << each.hex;
    } catch (const MalformedBytes& fault) {
      EXPECT_EQ(fault.offset(), each.offset) << each.hex;
    }
  }
}

}  // namespace
}  // namespace stagecraft
