// Interpreters as compilers leave them, on seeded guests.
#include <gmock/gmock.h>

#include <boost/algorithm/hex.hpp>
#include <nlohmann/json.hpp>
#include <random>
#include <set>
#include <sstream>

#include "lift/specialized.h"
#include "support/files.h"

namespace stagecraft::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

/// Programs that end, for interpreters/machine.c. Registers 5 to 7 count loops.
class MachineGuest {
 public:
  // clang-format off
  enum Code : std::uint8_t {
    Halt, Set, Add, Sub, Mix, Divide, Scale, Load, Store, Print, Push, Pop, Skip, Jump, Loop, Call, Return
  };
  // clang-format on

  MachineGuest(unsigned seed, bool has_calls) : random_(seed) {
    put({Jump, 0, 0});
    for (unsigned count = has_calls ? 1 + below(3) : 0; count > 0; --count) {
      const auto start = static_cast<unsigned>(bytes.size());
      block(1 + below(5), 7, 8);
      put({Return});
      functions_.push_back(start);
    }
    bytes[1] = static_cast<std::uint8_t>(bytes.size());
    bytes[2] = static_cast<std::uint8_t>(bytes.size() >> 8);
    block(8 + below(16), 5, 7);
    put({Add, 0, 1, Add, 0, 2, Halt, Halt, Halt, Halt});
  }

  Bytes bytes;

 private:
  unsigned below(std::size_t end) { return static_cast<unsigned>(random_() % end); }
  void put(std::initializer_list<unsigned> numbers) {
    for (const unsigned number : numbers) bytes.push_back(static_cast<std::uint8_t>(number));
  }

  void block(unsigned length, unsigned counter, unsigned end_of_counters) {
    while (length-- > 0) {
      const unsigned kind = below(14), target = below(5), source = below(8);
      if (kind < 8) put({Set + kind, target, source});
      if (kind == 8) put({Print, source});
      if (kind == 9) {
        put({Push, source});
        block(below(3), counter, end_of_counters);
        put({Pop, target});
      }
      if (kind == 10) put({Skip, source, Add, target, below(8)});
      if (kind == 11 && counter < end_of_counters) {
        put({Set, counter, 1 + below(4)});
        const auto start = static_cast<unsigned>(bytes.size());
        block(1 + below(4), counter + 1, end_of_counters);
        put({Loop, counter, start, start >> 8});
      }
      if (kind > 11 && !functions_.empty() && counter < 8) {
        const unsigned callee = functions_[below(functions_.size())];
        put({Call, callee, callee >> 8});
      }
    }
  }

  std::mt19937 random_;
  std::vector<unsigned> functions_;
};

lift::Module machine_with(std::vector<std::string> flags) {
  flags.insert(flags.end(),
               {"-I" + source_path("include"), "-I" + source_path("examples/lua/libc"), "-mllvm",
                "-wasm-enable-sjlj", "-mexception-handling", "-include", "setjmp.h"});
  return compile_c(read_text(source_path("tests/lift/interpreters/machine.c")), flags);
}

void expect_agreement(const lift::Module& module, const std::string& style, bool is_annotated,
                      bool expects_erasure = true) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(style + " " + std::to_string(seed));
    const Bytes guest = MachineGuest(seed, seed % 2 == 1).bytes;
    const bool fixes_length = is_annotated || seed % 4 < 2;
    const Specialized compiled(module, style, guest, fixes_length);
    EXPECT_TRUE(!expects_erasure || *compiled.residual().dispatch_erased());
    std::vector<Bits> arguments(fixes_length ? 1 : 2, guest.size());
    for (const Bits input : {0U, 1U, 12345U, 0x80000000U}) {
      arguments.back() = input;
      EXPECT_EQ(compiled.run_new(arguments), compiled.run_original(arguments));
    }
    if (seed == 1) {
      EXPECT_EQ(compiled.disagreement_on(Engine::Deno, arguments), "");
    }
  }
}

TEST(Interpreters, ThePcIsFoundInEveryStyle) {
  const lift::Module module = machine_with({});
  for (const char* style : {"by_index", "by_pointer", "rotated", "threaded", "recursive",
                            "in_frame", "in_global", "behind_pointer", "by_handlers"}) {
    expect_agreement(module, style, false);
  }
}

TEST(Interpreters, OtherBuildsGiveTheSameResults) {
  expect_agreement(
      machine_with({"-DCATCHING", source_path("examples/lua/libc/missing.c"), "-Wl,missing.o"}),
      "catching", false);
  expect_agreement(machine_with({"-msimd128", "-mbulk-memory", "-O3"}), "in_frame", false);
  expect_agreement(machine_with({"-O0"}), "by_index", false, false);
  expect_agreement(machine_with({"-Wl,--strip-all"}), "threaded", false, false);
}

TEST(Interpreters, AnnotationsSurviveTheCompiler) {
  const lift::Module module = machine_with({"-DANNOTATED"});
  expect_agreement(module, "annotated", true);
  expect_agreement(module, "with_contexts", true);
}

TEST(Interpreters, RegistersInAFrameBecomeVariables) {
  using enum MachineGuest::Code;
  const lift::Module module = machine_with({});
  const Bytes guest{Set, 5, 9, Add, 1, 0, Mix, 0, 1, Print, 0, Loop, 5, 3, 0, Halt};
  for (const char* style : {"by_index", "in_frame"}) {
    EXPECT_THAT(Specialized(module, style, guest, true).residual().text(),
                AllOf(Not(HasSubstr("peek")), Not(HasSubstr("poke"))));
  }
}

TEST(Interpreters, AGuestThatLeavesItsBytesGoesOnAsBefore) {
  using enum MachineGuest::Code;
  const lift::Module module = machine_with({});
  // Both end in the zeroes after the guest, which halt with the first register.
  for (const Bytes& guest : {Bytes{Set, 1, 7, Add, 0, 1}, Bytes{Push, 0, Set, 0, 42, Return}}) {
    for (const char* style : {"by_pointer", "rotated", "in_frame", "in_global"}) {
      const Specialized compiled(module, style, guest, true);
      EXPECT_EQ(compiled.run_new({6}), compiled.run_original({6})) << style;
      EXPECT_EQ(compiled.run_new({6}), guest[0] == Set ? "-> 13" : "-> 42") << style;
    }
  }
}

TEST(Interpreters, APcThatACalleeOverwritesIsFollowed) {
  const lift::Module module = compile_c(R"(
      unsigned pc;
      void skip(unsigned count) { pc += count; }
      void (*volatile hook)(unsigned) = skip;
      __attribute__((export_name("run"))) int run(const char* code, int x) {
        for (pc = 0;;) {
          switch (code[pc++]) {
            case 'a': x += 10; break;
            case 'd': x *= 2; break;
            case 'h': hook(x & 1); break;
            default: return x;
          }
        }
      })",
                                        {});
  const Specialized compiled(module, "run", {'a', 'h', 'd', 'a', '.'});
  EXPECT_EQ(compiled.run_new({2}), "-> 34");
  EXPECT_EQ(compiled.run_new({3}), "-> 23");
}

TEST(Interpreters, AGuestThatIsDecodedIntoMemoryIsNotCalledErased) {
  const lift::Module module = compile_c(R"(
      int decoded[64];
      __attribute__((import_name("note"))) void note(int);
      __attribute__((export_name("run"))) int run(const char* code, int x) {
        for (int at = 0; code[at] != 0; ++at) decoded[at] = code[at] - 'a' + 1;
        for (int pc = 0;; ++pc) {
          switch (decoded[pc]) {
            case 1: note(x); break;
            case 2: x *= 3; break;
            case 3: x -= 7; break;
            case 4: if (x < 100) pc = -1; break;
            default: return x;
          }
        }
      })",
                                        {});
  const Specialized compiled(module, "run", {'a', 'b', 'c', 'd'});
  EXPECT_FALSE(*compiled.residual().dispatch_erased());
  EXPECT_EQ(compiled.run_new({20}), "20 53 -> 152");
}

TEST(Interpreters, MallocLeavesALargeGuestAloneAfterTheHostHasGrownTheMemory) {
  const lift::Module module = compile_c(R"(
      #include <stdlib.h>
      #include <string.h>
      char* volatile block;
      __attribute__((export_name("run"))) int run(const char* code, int at) {
        memset(block = malloc(1 << 18), 1, 1 << 18);
        return code[at];
      })",
                                        {});
  const Specialized compiled(module, "run", Bytes(100'000, 7));
  const lift::Module output = lift::read_module(*emit(compiled.residual()));
  lift::Instance instance(output, no_host);
  instance.grow_memory(8);
  EXPECT_EQ(ending_of(instance, export_index(output, "main"), {{50'000}}), "7");
}

TEST(Interpreters, EveryInstructionSharesTheCodeAfterTheLoop) {
  const lift::Module module = compile_c(R"(
      __attribute__((export_name("run"))) int run(const char* code, int cycles, int x) {
        for (int pc = 0; cycles-- > 0; pc = (pc + 1) % 8) x = code[pc] == 'd' ? 2 * x : x ^ pc;
        return x * 7654321;
      })",
                                        {});
  const Specialized compiled(module, "run", {'d', 'x', 'd', 'x', 'x', 'd', 'x', 'x'});
  const std::string text = compiled.residual().text();
  EXPECT_EQ(text.find("7654321"), text.rfind("7654321")) << text;
  EXPECT_EQ(compiled.run_new({21, 3}), compiled.run_original({21, 3}));
}

TEST(ExampleInterpreters, TheStackVmReturnsThroughAComputedJump) {
  const std::string fibonacci = read_text(source_path("examples/wasm-input/fibonacci.bin"));
  const lift::Module module = build_example_interpreter("stack_vm");
  const Specialized compiled(module, "run", {fibonacci.begin(), fibonacci.end()});
  EXPECT_TRUE(*compiled.residual().dispatch_erased());
  EXPECT_EQ(compiled.run_new({20}), "-> 6765");
  EXPECT_EQ(compiled.run_new({1000}), compiled.run_original({1000}));
}

TEST(ExampleInterpreters, BrainfuckInRustKeepsItsPanics) {
  const lift::Module module = build_example_interpreter("brainfuck");
  const std::string text = "++++++[>++++++++<-]>+.+.[-]<<+";
  const Specialized compiled(module, "run", {text.begin(), text.end()}, true);
  EXPECT_TRUE(*compiled.residual().dispatch_erased());
  EXPECT_EQ(compiled.run_new({}), "49 50 -> trap");
}

Bytes as_bpf_instructions(const std::string& listing) {
  std::istringstream numbers(listing);
  Bytes bytes;
  Bits number = 0;
  numbers >> number;
  for (std::size_t field = 0; numbers >> number; ++field) {
    for (int left = std::array{2, 1, 1, 4}[field % 4]; left > 0; --left, number >>= 8)
      bytes.push_back(static_cast<std::uint8_t>(number));
  }
  return bytes;
}

TEST(ExampleInterpreters, LibpcapsFilterGivesItsOwnVerdicts) {
  const std::optional<std::string> text = read_shared("corpus/bpf/cases.json");
  if (!text) GTEST_SKIP() << "the corpus is absent";
  const nlohmann::json corpus = nlohmann::json::parse(*text);
  const lift::Module module = build_example_interpreter("bpf_filter");
  for (const nlohmann::json& filter : corpus["filters"]) {
    const Specialized compiled(module, "pcap_filter", as_bpf_instructions(filter["program"]));
    ASSERT_TRUE(*compiled.residual().dispatch_erased()) << filter["expression"];
    const lift::Module output = lift::read_module(*emit(compiled.residual()));
    lift::Instance instance(output, no_host);
    const Bits address = instance.grow_memory(2) * lift::kPageSize;
    const auto accepted = filter["accepts"].get<std::set<std::size_t>>();
    for (std::size_t at = 0; at < corpus["packets"].size(); ++at) {
      const nlohmann::json& packet = corpus["packets"][at];
      const std::string bytes = boost::algorithm::unhex(packet["hex"].get<std::string>());
      instance.write(address, as_bytes(bytes));
      ASSERT_EQ(ending_of(instance, export_index(output, "main"),
                          {{address}, {packet["wire_length"].get<Bits>()}, {bytes.size()}}),
                accepted.contains(at) ? corpus["accept_value"].dump() : "0")
          << filter["expression"] << " on packet " << at;
    }
  }
}

}  // namespace
}  // namespace stagecraft::testing
