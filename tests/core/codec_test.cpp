#include "core/codec.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "core/printer.h"
#include "core/verifier.h"
#include "support/core_sketch.h"
#include "support/files.h"
#include "support/random_core.h"

namespace stagecraft {
namespace {

using testing::diagnostic_from;
using testing::number;
using testing::Sketch;

void check_published_vector(const nlohmann::json& vector) {
  const Bytes bytes = *bytes_from_hex(vector["preimage_hex"].get<std::string>());
  const std::string hash = vector["sha256"];
  const std::string kind = vector["kind"];
  if (kind == "semantics") {
    const std::string profile = vector["inputs"]["profile"];
    EXPECT_EQ(to_hex(semantics_hash(static_cast<std::uint8_t>(profile.back() - '0'))), hash);
  } else if (kind == "value") {
    TypeTable types;
    const Value value = decode_value(bytes, types, types.tuple({kI64, kF64, types.array(kF64)}));
    EXPECT_EQ(print_value(types, value), "(7, -0.0, [1.5, NaN])");
    EXPECT_EQ(encode_value(types, value), bytes);
  } else if (kind == "program" && vector["verifies"].get<bool>()) {
    const Program program = decode_program(bytes);
    EXPECT_NO_THROW(verify(program));
    EXPECT_EQ(to_hex(artifact_hash(program)), hash);
  } else if (kind == "program") {
    EXPECT_EQ(diagnostic_from([&] { decode_program(bytes); }).code, "UnsupportedProfileFeature");
  }
}

TEST(Codec, ReproducesThePublishedVectors) {
  EXPECT_EQ(to_hex(semantics_hash()),
            "d9911cf60e5afa54e271cdff274cde41b522a4a0c9855ccd6efbcd4e981909cc");
  const std::optional<std::string> text = testing::read_shared("vectors/identities.json");
  if (!text) return;
  const nlohmann::json file = nlohmann::json::parse(*text);
  for (const nlohmann::json& vector : file["vectors"]) {
    SCOPED_TRACE(vector["name"].get<std::string>());
    check_published_vector(vector);
  }
}

Program increment(Profile profile) {
  Program program{.profile = profile};
  Sketch f(program, {kI64}, kI64);
  f.give(f.let(Op::Add, kI64, {f.parameter(0), number(1)}));
  return program;
}

std::string hex_after_domain(const Bytes& bytes) {
  return to_hex(ByteSpan(bytes).subspan(as_text(bytes).find('\0') + 1));
}

TEST(Codec, WritesTheDocumentedBytes) {
  EXPECT_EQ(hex_after_domain(encode_program(increment(Profile::Wide))),
            "00000009636f72652d77696465000100000000"  // The schema.
            "001000000001"                            // Types, errors, constants, imports, entry.
            "00150215150101000140010228001502"        // The function up to its operands.
            "023001280000");
  EXPECT_EQ(hex_after_domain(encode_program(increment(Profile::P1V0))),
            "00000007636f72652d6e30000000010000000000000000000001"  // Up to the function.
            "00000000000000000000000100000000020000000002"          // Its signature.
            "0000000001020400010000000204000000000200000000000000010404"
            "00000001");
}

TEST(Codec, RefusesForeignAndIllFormedP1V0ByName) {
  struct Patch {
    std::size_t from_end;
    std::uint8_t byte;
    const char* code;
    const char* words;
  };
  for (const Patch& patch : {Patch{6, 5, "UnsupportedProfileFeature", "Region"},
                             {6, 7, "MalformedBytes", "unknown term tag 7"},
                             {1, 9, "UnboundLocal", "l9"},
                             {27, 9, "UnsupportedProfileFeature", "PackClosure"},
                             {28, 4, "UnsupportedProfileFeature", "Text"},
                             {60, 3, "MissingEntry", "f3"},
                             {64, 2, "UnsupportedProfileFeature", "P1V2"},
                             {65, 1, "InvalidSchema", "0.1.1"}}) {
    Bytes bytes = encode_program(increment(Profile::P1V0));
    bytes[bytes.size() - patch.from_end] = patch.byte;
    const Diagnostic found = diagnostic_from([&] { decode_program(bytes); });
    EXPECT_EQ(found.code, patch.code);
    EXPECT_NE(found.message.find(patch.words), std::string::npos) << found.message;
    EXPECT_TRUE(found.place.description.starts_with("byte "));
  }
}

TEST(Codec, HashesNeitherNamesNorTheOrderOfTheTypeTable) {
  const auto hash = [](bool cluttered) {
    Program program;
    if (cluttered) program.types.tuple({program.types.array(kU8), kF64});
    Sketch f(program, {program.types.tuple({kBool}), program.types.array(kU8)}, kI64);
    f.give(number(0));
    if (cluttered) f.function().name = program.debug.names.add("named");
    return artifact_hash(program);
  };
  EXPECT_EQ(hash(false), hash(true));
}

TypeId tree_type(TypeTable& types) {
  const TypeId tree = types.declare_recursive("Tree");
  types.define_recursive(tree,
                         {{"Leaf", {{types.array(kU8)}}}, {"Pair", {{types.tuple({tree, tree})}}}});
  return tree;
}

/// With `doubles`, both halves of each pair are the level below.
Value tall_tree(TypeTable& types, TypeId tree, int height, bool doubles) {
  const Value leaf =
      Value::aggregate(tree, 0, {Value::packed_array(types, types.array(kU8), {1, 2})});
  const TypeId pair = types.tuple({tree, tree});
  Value top = leaf;
  for (; height > 0; --height)
    top = Value::aggregate(tree, 1, {Value::aggregate(pair, 0, {doubles ? top : leaf, top})});
  return top;
}

TEST(Codec, CarriesVeryDeepTrees) {
  Program program = increment(Profile::Wide);
  const TypeId tree = tree_type(program.types);
  const Value deep = program.constants.emplace_back(tall_tree(program.types, tree, 100'000, false));
  const Program decoded = decode_program(encode_program(program));
  verify(decoded);
  EXPECT_TRUE(same_value(decoded.constants[0], deep.deep_copy()));
  EXPECT_TRUE(
      same_value(decode_value(encode_value(program.types, deep), program.types, tree), deep));
  EXPECT_FALSE(same_value(deep, tall_tree(program.types, tree, 99'999, false)));
  EXPECT_LT(print_value(program.types, deep).size(), 1000U);
}

TEST(Codec, RefusesWhatDoublesAtEachLevel) {
  Program program = increment(Profile::P1V0);
  TypeTable& types = program.types;
  const Value huge = tall_tree(types, tree_type(types), 100, true);
  EXPECT_TRUE(same_value(huge, huge.deep_copy()));
  EXPECT_EQ(diagnostic_from([&] { encode_value(types, huge); }).code, "StructuralLimit");

  TypeId& result = program.functions[program.entry].result;
  for (int level = 0; level < 100; ++level) result = types.tuple({result, result});
  EXPECT_EQ(diagnostic_from([&] { encode_program(program); }).code, "StructuralLimit");
  EXPECT_LT(print_type(types, result).size(), 1000U);
}

TEST(Codec, RefusesAValueOfAnotherType) {
  TypeTable types;
  const std::vector<Value> values{Value::i64(1), Value::f64(1), Value(kU8, 1),
                                  Value::array(types, types.array(kF64), {}),
                                  Value::array(types, types.array(kU8), {})};
  for (const Value& value : values) {
    for (const Value& other : values) {
      EXPECT_EQ(diagnostic_from([&] {
                  decode_value(encode_value(types, value), types, other.type());
                }).code,
                &value == &other ? "accepted" : "StaticValueTypeMismatch");
    }
  }
}

TEST(Codec, KeepsNamesAndLocationsBesideTheBytes) {
  for (const Profile profile : {Profile::P1V0, Profile::Wide}) {
    Program program = testing::random_program(3, {.profile = profile});
    program.debug.files = {{"a.stage", "one\r\ntwo"}};
    for (Function& function : program.functions) {
      function.origin = program.debug.origins.add({0, 6, 2});
      for (Local& local : function.locals)
        local.name = program.debug.names.add("v" + std::to_string(local.wire_id));
      function.blocks.back().label = program.debug.names.add("pc=\n1");
    }
    Program decoded = decode_program(encode_program(program));
    decode_debug_info(encode_names(program), decoded);
    EXPECT_EQ(print_program(decoded), print_program(program));
    EXPECT_EQ(encode_names(decoded), encode_names(program));

    decode_debug_info(encode_debug_info(program), decoded);
    const Place place = decoded.debug.place(decoded.functions.back().origin);
    EXPECT_EQ(std::tie(place.file, place.line, place.column, place.line_text),
              std::make_tuple("a.stage", 2U, 2U, "two"));
  }
}

}  // namespace
}  // namespace stagecraft
