#include "artifacts/values.h"

#include "core/codec.h"
#include "lang/compile.h"
#include "targets.h"

namespace stagecraft::fuzz {
namespace {

constexpr const char* kValueTypes = R"(
struct Point { x: i8, y: f64 }
enum Tree { Leaf, Number(u64), Pair { left: Tree, right: Tree }, List([Tree]) }
fn main(static a: i64, static b: f64, static c: bytes, static d: (bool, u16, ()), static e: [Point],
        static f: Tree, static g: [f64]) {}
)";

/// One for each parameter above.
constexpr std::string_view kValueTexts[] = {
    "-9223372036854775808",
    "-1.5e300",
    R"("text \u00e9\n")",
    "[true, 0xffff, null]",
    R"([{"x": -3, "y": NaN}, [1, -0.0]])",
    R"({"Pair": {"left": "Leaf", "right": {"List": [{"Number": "7"}]}}})",
    "[1, 2.5, inf]",
};

const Program& value_program() {
  static const Program program =
      compile_stage({"values.stage", kValueTypes}, Profile::Wide).program;
  return program;
}

TypeId chosen_type(std::size_t choice) {
  const Function& entry = value_program().functions[value_program().entry];
  return entry.locals[entry.parameters()[choice % entry.parameters().size()]].type;
}

}  // namespace

void fuzz_value(ByteSpan input) {
  if (input.empty()) return;
  const TypeTable& types = value_program().types;
  const TypeId type = chosen_type(input.front());
  const ByteSpan rest = input.subspan(1);
  const Value value = looks_like_value(rest)
                          ? decode_value(rest, types, type)
                          : value_from_literal(as_text(rest), "fuzz", types, type);
  require(same_value(decode_value(encode_value(types, value), types, type), value),
          "a value survives its encoding");
  require(same_value(value_from_json(value_to_json(types, value).text(), "", types, type), value),
          "a value survives JSON");
}

std::vector<Bytes> value_seeds() {
  const TypeTable& types = value_program().types;
  std::vector<Bytes> seeds;
  for (std::size_t choice = 0; choice < std::size(kValueTexts); ++choice) {
    const std::string_view text = kValueTexts[choice];
    const Value value = value_from_json(text, "", types, chosen_type(choice));
    for (Bytes seed : {Bytes(text.begin(), text.end()), encode_value(types, value)}) {
      seed.insert(seed.begin(), static_cast<std::uint8_t>(choice));
      seeds.push_back(std::move(seed));
    }
  }
  return seeds;
}

}  // namespace stagecraft::fuzz
