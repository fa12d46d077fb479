#include <fmt/format.h>
#include <gmock/gmock.h>

#include "lift/encoder.h"
#include "lift/link.h"
#include "lift/modules.h"

namespace stagecraft::testing {
namespace {

using Kind = lift::Argument::Kind;
using ::testing::HasSubstr;

TEST(StartUp, SeesOnlyWhatItIsGivenAndLeavesASnapshot) {
  const lift::Module module = compile_c(R"(
    #include <dirent.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <time.h>
    #define IMPORT(name) __attribute__((import_module("stagecraft"), import_name(#name)))
    IMPORT(constant) void constant(const void *, int);
    IMPORT(request) void request(void *, void *, const void *, const char *);
    static char *text;
    static int (*compiled)(const char *, int);
    static int at(const char *program, int i) { return program[i]; }
    __attribute__((export_name("init"))) void init(void) {
      FILE *file = fopen(getenv("GUEST"), "r");
      int size = fread(text = calloc(1, 200000), 1, 100, file);
      constant(text, 2);
      constant(text + 1, size - 1);
      request(&compiled, at, text, "first");
      printf("%d %d %d %d %s\n", size, !fopen("data/../../secret", "r"), !fopen("data/new", "w"),
             (int)time(0), readdir(opendir("data"))->d_name);
      fflush(stdout);
    }
    __attribute__((export_name("get"))) int get(int i) { return compiled(text, i) + text[i]; })",
                                        {});
  std::string printed;
  const auto find = [](std::uint32_t, const std::string& path) -> std::optional<lift::FileEntry> {
    if (path.empty()) return {{true, {'g', 0}}};
    return path == "g" ? std::optional<lift::FileEntry>({false, {3, 4, 5}}) : std::nullopt;
  };
  const lift::Preparation prepared = run_start_up(
      module,
      {"init", {"data"}, {"GUEST=data/g"}, find, [&](Bits, auto text) { printed += text; }});
  EXPECT_EQ(printed, "3 1 1 0 g\n");
  ASSERT_EQ(prepared.requests.functions.size(), 1U);
  const lift::FunctionRequest& request = prepared.requests.functions[0];
  EXPECT_EQ(request.name, "first");
  EXPECT_EQ(module.functions[request.function].name, "at");
  const auto& constants = prepared.requests.constants;
  ASSERT_EQ(constants.size(), 2U);
  EXPECT_FALSE(constants[0].is_guest);
  EXPECT_EQ(constants[1].address, request.arguments[0].bits);
  EXPECT_EQ(constants[1].bytes, (Bytes{3, 4, 5}));

  const Bytes body = lift::Encoder().locals({}).i32(1000).op(lift::Opcode::End).bytes;
  const lift::Module linked = lift::read_module(
      link(module, prepared,
           {.functions = {{"first", module.functions[request.function].signature, body}}}));
  with_remote_guest(Engine::Node, 60, [&](RemoteGuest& guest) {
    guest.load(linked);
    guest.instantiate(no_host);
    EXPECT_EQ(ending_of(guest, export_index(linked, "_initialize"), {}), "");
    EXPECT_EQ(ending_of(guest, export_index(linked, "get"), {{2}}), "1005");
  });
}

/// Two of weval's requests for one result, newest first. `arguments` are those of the newest.
lift::Module weval_module(const std::vector<Bits>& arguments) {
  lift::Encoder image;
  for (const Bits word :
       {Bits{132}, {}, {}, Bits{1}, Bits{1}, Bits{164}, 4 * arguments.size(), Bits{24}}) {
    image.little_endian(word, 4);
  }
  for (const Bits word : {0, 100, 0, 0, 9, 0, 0, 24}) image.little_endian(word, 4);
  for (const Bits word : arguments) image.little_endian(word, 4);
  return read_wat(fmt::format(R"(
    (memory 1) (table 2 2 funcref) (elem (i32.const 1) $run)
    (data (i32.const 16) "\64\00\00\00\00\07") (data (i32.const 100) "\{:02x}")
    (func $run (param i32 f64 i32))
    (func (export "weval.pending.head") (result i32) i32.const 16)
    (func (export "weval.is.wevaled") (result i32) i32.const 20)
    (func (export "wizer-initialize")) (func (export "_start") unreachable)
    (func (export "wizer.resume")))",
                              fmt::join(image.bytes, "\\")));
}

TEST(StartUp, TakesTheRequestsOfWeval) {
  const lift::Module module =
      weval_module({1, 1, 5, 1, /**/ 1, 4, 3, 8, 0x030201, 0, /**/ 1, 3, 0, 9, /**/ 0, 255, 0, 0});
  const lift::Preparation prepared = run_start_up(module, {});
  ASSERT_EQ(prepared.requests.functions.size(), 1U);
  const lift::FunctionRequest& request = prepared.requests.functions[0];
  EXPECT_EQ(request.name, "run (specialized)");
  EXPECT_EQ(request.globals.at(0).bits, 0x100000005U);
  EXPECT_EQ(request.arguments.at(0).bytes, (Bytes{1, 2, 3}));
  EXPECT_EQ(request.arguments.at(1).bits, 0x900000000U);
  EXPECT_EQ(request.arguments.at(2).kind, Kind::Dynamic);

  const lift::Module linked =
      lift::read_module(link(module, prepared, {.functions = {{request.name, 0, {0, 0x0b}}}}));
  lift::Instance instance(linked, no_host);
  EXPECT_EQ(instance.read(16, 12), (Bytes{0, 0, 0, 0, 1, 7, 0, 0, 2, 0, 0, 0}));
  EXPECT_EQ(instance.load(100, 8) + instance.load(132, 8), 0U);
  EXPECT_EQ(linked.functions[instance.tables[0].at(2) - 1].name, request.name);
  EXPECT_EQ(ending_of(instance, export_index(linked, "_start"), {}), "");
  EXPECT_FALSE(linked.find_export("wizer-initialize", lift::ItemKind::Function));
}

TEST(StartUp, SaysWhyItFails) {
  const auto failure = [](const lift::Module& module) {
    return refusal_of([&] { run_start_up(module, {.max_steps = 100'000}); });
  };
  const auto of_init = [&](const std::string& items, const std::string& code) {
    return failure(read_wat(items + "(func $init (export \"wizer.initialize\") " + code + ")"));
  };
  EXPECT_THAT(failure(weval_module({1, 7, 0, 0})), HasSubstr("7 is not a kind of argument"));
  EXPECT_THAT(failure(weval_module({0, 0, 0, 0})), HasSubstr("InvalidRequest"));
  EXPECT_THAT(of_init("", "loop br 0 end"), HasSubstr("in init: error[StartUpFailed]"));
  EXPECT_THAT(of_init("", "call $init"), HasSubstr("fails: "));
  EXPECT_THAT(of_init("(tag)", "throw 0"), HasSubstr("an exception is not caught"));
  EXPECT_THAT(of_init(R"((import "env" "now" (func)))", "call 0"), HasSubstr("the import now"));
  EXPECT_THAT(of_init(R"((import "env" "m" (memory 1)))", ""), HasSubstr("the host's state"));
  EXPECT_THAT(of_init("(memory 20000)", ""), HasSubstr("1 GiB"));
  EXPECT_THAT(of_init("(table 1 funcref)", "(table.set 0 (i32.const 0) (ref.func $init))"),
              HasSubstr("it changes a table"));
}

}  // namespace
}  // namespace stagecraft::testing
