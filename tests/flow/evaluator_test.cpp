#include "flow/evaluator.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <iterator>
#include <tuple>

#include "core/abi.h"
#include "core/evaluator.h"
#include "flow/parser.h"
#include "flow/pass_checker.h"
#include "flow/printer.h"
#include "lang/compile.h"
#include "lower/lower.h"
#include "optimizer/optimize.h"
#include "support/random_core.h"
#include "wasm/emit.h"

namespace stagecraft::testing {
namespace {

std::string trace_of(const std::string& text, const std::vector<Bits>& arguments = {}) {
  const flow::Module module = flow::parse_module(text);
  flow::Instance instance(module);
  return flow::print_trace(
      module, flow::evaluate(module, instance, module.exports[0].function, arguments, 5'000'000));
}

TEST(FlowEvaluator, AgreesWithCoreOnRandomPrograms) {
  int compared = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    const Program program = random_program(seed, {.handlers = true, .transactions = true});
    const std::vector<Value> arguments = random_arguments(program, seed);
    const Outcome expected = evaluate(program, arguments, {.steps = 100'000});
    if (expected.inconclusive()) continue;
    const flow::Module module = flow::lower(program, {.exceptions = true});
    flow::Instance instance(module);
    const flow::Host reply_minus_one = [&](const flow::HostRequest& request) {
      const TypeId type = program.imports[request.import].result;
      return type == kF64 ? std::bit_cast<Bits>(-1.0) : ~Bits{0};
    };
    const auto call = [&](std::size_t exported, const std::vector<Bits>& values) {
      return flow::evaluate(module, instance, module.exports.at(exported).function, values,
                            UINT32_MAX, reply_minus_one);
    };
    const abi::PlaceArray place = [&](const Value& array) {
      const Bytes bytes = abi::encode_array(program.types, array, place);
      const auto address = static_cast<std::uint32_t>(call(1, {bytes.size()}).values[0]);
      std::ranges::copy(bytes, instance.memory.data() + address);
      return address;
    };
    const abi::FetchArray fetch = [&](TypeId type, std::uint32_t address, std::uint32_t length) {
      const std::size_t stride =
          abi::element_layout(program.types, program.types[type].element).stride;
      return abi::decode_array(program.types, type, length,
                               ByteSpan(instance.memory).subspan(address, length * stride), fetch);
    };
    std::vector<Bits> leaves;
    for (const Value& argument : arguments) {
      std::ranges::copy(abi::flatten_value(program.types, argument, place),
                        std::back_inserter(leaves));
    }
    const flow::Trace found = call(0, leaves);
    ++compared;
    ASSERT_EQ(found.host_calls.size(), expected.host_calls.size());
    if (expected.kind == Outcome::Kind::Raised) {
      ASSERT_EQ(found.ending, flow::Ending::Raised);
      ASSERT_EQ(found.error, expected.error);
    } else {
      ASSERT_EQ(found.ending, flow::Ending::Returned);
      ASSERT_TRUE(same_value(
          abi::unflatten_value(program.types, expected.value.type(), found.values, fetch),
          expected.value));
    }
  }
  EXPECT_GT(compared, 150);
}

TEST(FlowEvaluator, BrokenPromisesAndEndlessWorkAreOutcomes) {
  const std::pair<std::string, std::string> cases[] = {
      {"x: u8 = div 1, 0\nreturn", "undefined: a divisor is zero"},
      {"x: u16 = load 65534, 0 offset 0 class 0\nreturn", "return"},
      {"x: u16 = load 65534, 0 offset 1 class 0\nreturn", "undefined: an access is outside memory"},
      {"fill 4294967295, 0, 2 class 2\nreturn", "undefined: an access is outside memory"},
      {"raise Host null", "undefined: a placeholder is raised"},
      {"unreachable", "undefined: `unreachable` is reached"},
      {"x: i32 = memory_grow 60000\nreturn", "out of steps"},
      {"x: i32 = memory_grow 65536\ny: bool = ge x, 0\ncheck y else OutOfMemory\nreturn",
       "raise OutOfMemory"},
  };
  for (const auto& [body, expected] : cases) {
    EXPECT_EQ(trace_of("memory 8\nfn main -> ()\nb:\n" + body), expected);
  }
}

TEST(FlowEvaluator, AnErrorPassesManyFramesAndAnyCallThatIsNotProtected) {
  const std::string text = R"(
    error Bottom(u32)
    fn main -> (u32)
    b(first: u32, second: u32):
      call first @down
      c = call second @down
      e: u32 = caught c Bottom #0
      try c
        Bottom done(e)
        ok done(0)
    done(x: u32):
      return x
    fn down -> ()
    b(n: u32):
      switch n
        0 done
        1 bottom
        else deeper
    deeper:
      m: u32 = sub n, 1
      call m @down
      return
    bottom:
      raise Bottom 42
    done:
      return)";
  EXPECT_EQ(trace_of(text, {0, 0}), "return 0");
  EXPECT_EQ(trace_of(text, {0, 200'000}), "return 42");
  EXPECT_EQ(trace_of(text, {3, 0}), "raise Bottom 42");
}

/// Optimizes with a checker, where the pass `ranges` also does `damage` to each instruction.
std::string blame_for(const std::function<void(flow::Instruction&)>& damage) {
  const Program program = compile_stage({"test.stage", R"(
    host fn put(x: u32);
    fn main(inout t: [u32], n: u32) -> u32 {
      for i in 0..len(t) { t[i] ^= n; }
      put(n | 64);
      n >> 1
    })"},
                                        Profile::Wide)
                              .program;
  flow::Module module = flow::lower(program, {.exceptions = false});
  const flow::PassChecker checker(program, module);
  try {
    const auto observer = [&](std::string_view pass, const flow::Module&) {
      if (pass == "ranges") std::ranges::for_each(module.functions.front().values, damage);
      checker.check(pass, module);
    };
    optimizer::optimize(module, {.observer = observer});
  } catch (const Refusal& refusal) {
    EXPECT_EQ(refusal.code(), "WrongPass");
    return refusal.what();
  }
  return "";
}

TEST(VerifyPasses, NamesThePassThatWasPlanted) {
  EXPECT_EQ(blame_for([](flow::Instruction&) {}), "");
  const std::tuple<Op, Op, std::string> plants[] = {{Op::Shr, Op::Shl, "` became `return "},
                                                    {Op::Or, Op::And, "` became `put("},
                                                    {Op::Xor, Op::And, ": byte "},
                                                    {Op::Xor, Op::Eq, "a wrong type"}};
  for (const auto& plant : plants) {
    const std::string blame = blame_for([&](flow::Instruction& instruction) {
      if (instruction.is_scalar(std::get<0>(plant))) instruction.op = std::get<1>(plant);
    });
    EXPECT_TRUE(blame.starts_with("the pass 'ranges' is wrong: ")) << blame;
    EXPECT_NE(blame.find(std::get<2>(plant)), std::string::npos) << blame;
  }
}

TEST(VerifyPasses, TheOptionRunsTheGraphAndChangesNoByte) {
  Program program =
      compile_stage({"test.stage", "fn main(n: i64) -> i64 { n * 3 }"}, Profile::Wide).program;
  EXPECT_EQ(emit_module(program, {.verify_passes = true}), emit_module(program));
  program.functions[program.entry].blocks.front().terminator = {.kind = Exit::Unreachable};
  EXPECT_NO_THROW(emit_module(program));
  EXPECT_THROW(emit_module(program, {.verify_passes = true}), Refusal);
}

}  // namespace
}  // namespace stagecraft::testing
