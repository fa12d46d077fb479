#include <gtest/gtest.h>

#include <boost/endian/conversion.hpp>

#include "artifacts/bundle.h"
#include "artifacts/files.h"
#include "artifacts/image_file.h"
#include "artifacts/json_tree.h"
#include "artifacts/values.h"
#include "support/files.h"

namespace stagecraft {
namespace {

template <class Work>
std::string refusal_of(const Work& work) {
  try {
    work();
    return "no refusal";
  } catch (const Refusal& refusal) {
    return refusal.code();
  }
}

struct SampleTypes {
  TypeTable table;
  TypeId floats = table.array(kF64);
  TypeId bytes = table.array(kU8);
  TypeId point = table.intern({TypeKind::Tuple, "Point", {{kI8, "x"}, {kBool, "y"}}});
  TypeId tree = table.declare_recursive("Tree");

  SampleTypes() {
    table.define_recursive(tree, {{"Leaf"}, {"Not", {{tree}}}, {"Pair", {{tree}, {kI64}}}});
  }

  std::string round_trip(const std::string& text, TypeId type) const {
    return value_to_json(table, value_from_literal(text, "value", table, type)).text();
  }
};

TEST(JsonValues, AreReadByType) {
  const SampleTypes types;
  const std::vector<std::tuple<TypeId, std::string, std::string>> cases{
      {kI64, "-9223372036854775808", "-9223372036854775808"},
      {kI64, "9007199254740993", "9007199254740993"},
      {kU64, "\"0xffffffffffffffff\"", "18446744073709551615"},
      {kF64, "-0", "-0.0"},
      {types.floats, "\xEF\xBB\xBF[1,\r\n\tNaN, -inf, \"Infinity\", 5e-324]\r\n",
       R"([1.0, "NaN", "-Infinity", "Infinity", 5e-324])"},
      {types.bytes, R"("a\n")", "[97, 10]"},
      {types.bytes, "[1, 255]", "[1, 255]"},
      {types.bytes, "[-]", "[91, 45, 93]"},
      {types.point, R"({"y": true, "x": -128})", R"({"x": -128, "y": true})"},
      {types.point, "[1, false]", R"({"x": 1, "y": false})"},
      {types.tree, R"({"Pair": [{"Not": [Leaf]}, 2]})", R"({"Pair": [{"Not": "Leaf"}, 2]})"}};
  for (const auto& [type, text, expected] : cases) {
    EXPECT_EQ(types.round_trip(text, type), expected);
    EXPECT_EQ(types.round_trip(expected, type), expected);
  }
}

TEST(JsonValues, FaultsAreLocated) {
  const SampleTypes types;
  const std::vector<std::tuple<TypeId, std::string, std::uint32_t>> cases{
      {kI64, "9223372036854775808", 1},
      {kU64, "-1", 1},
      {kI64, " 1.5", 2},
      {types.bytes, "[1,256]", 4},
      {types.floats, "[1,,2]", 4},
      {types.point, R"({"x":1,"x":2})", 8},
      {types.point, R"({"x":1})", 1},
      {types.tree, R"({"Not":"Twig"})", 8}};
  for (const auto& [type, text, column] : cases) {
    try {
      ADD_FAILURE() << text << " was read as " << types.round_trip(text, type);
    } catch (const Refusal& refusal) {
      EXPECT_EQ(refusal.diagnostics()[0].place.column, column) << text;
    }
  }
}

TEST(JsonValues, TreesNestUpToTheLimit) {
  const SampleTypes types;
  const auto nested = [](std::size_t depth) {
    std::string text;
    for (std::size_t i = 0; i < depth; ++i) text += R"({"Not": )";
    return text + R"("Leaf")" + std::string(depth, '}');
  };
  EXPECT_TRUE(types.round_trip(nested(kMaxJsonDepth), types.tree) == nested(kMaxJsonDepth));
  EXPECT_EQ(refusal_of([&] { types.round_trip(nested(kMaxJsonDepth + 1), types.tree); }),
            "NestingTooDeep");
}

TEST(Containers, TheCommittedImageStillReadsAndWritesAlike) {
  const Bytes file = read_file(testing::source_path("examples/bundles/branch_mix.bin"));
  const corevm::Bytecode bytecode = decode_image_file(file);
  EXPECT_EQ(to_hex(image_hash(bytecode)),
            "732cc709778d757988b34b1efcf5c376b1b1443e6cebec3bb61375d1f8fa1142");
  EXPECT_EQ(encode_image_file(bytecode), file);
}

TEST(Containers, ASmallFileCannotClaimHugeLists) {
  const Bytes original = encode_bundle({.pins = {Pin{}}});
  constexpr std::uint32_t kLongest = 0xfffffff8;
  int lists = 0;
  for (std::size_t word = 32; word + 32 < original.size(); word += 8) {
    if ((original[word] & 3) != 1 || original[word + 4] == 0) continue;
    ++lists;
    for (std::uint32_t element_size = 0; element_size < 8; ++element_size) {
      Bytes file = original;
      boost::endian::store_little_u32(&file[word + 4], kLongest | element_size);
      std::ranges::copy(sha256(ByteSpan(file).first(file.size() - 32)), file.end() - 32);
      EXPECT_EQ(refusal_of([&] { decode_bundle(file); }), "CorruptFile") << word;
    }
  }
  EXPECT_GE(lists, 8);
}

// Past both Cap'n Proto's default traversal limit and the length of one piece of a blob.
TEST(Containers, ALargeBundleIsReadInPlace) {
  Bytes core((std::size_t{1} << 28) + 3, 1);
  core.back() = 2;
  const Bytes file = encode_bundle({.residual = {core}});
  EXPECT_TRUE(as_text(decode_bundle(file).residual.core) == as_text(core));
}

}  // namespace
}  // namespace stagecraft
