// Runs a module's start-up, and collects the requests that it makes through either header.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "lift/constants.h"
#include "lift/intrinsics.h"
#include "lift/preparation.h"
#include "lift/run/instance.h"
#include "lift/run/wasi.h"
#include "lift/source_lines.h"

namespace stagecraft::lift {
namespace {

constexpr std::size_t kMostRequests = 100'000;
constexpr std::size_t kMostConstantRanges = 10'000'000;
constexpr Bits kMostArgumentBytes = Bits{1} << 28;
constexpr std::size_t kLongestRequestName = 200;
constexpr std::size_t kCallersShown = 8;

class StartUpRun {
 public:
  StartUpRun(const Module& module, const StartUp& start_up)
      : module_(module), start_up_(start_up), wasi_(start_up) {}

  Preparation run() {
    const std::string init = init_export();
    const auto asks = [](const WasmImport& import) {
      return import.module == "stagecraft" && import.field == "request";
    };
    if (init.empty() && !module_.find_export("weval.pending.head", ItemKind::Function) &&
        std::ranges::none_of(module_.imports, asks)) {
      return {};
    }
    require_own_state();
    try {
      instance_ = std::make_unique<Instance>(
          module_,
          [this](Guest&, auto function, auto arguments) { return host(function, arguments); });
      const std::vector<std::string> finished = initialize(init);
      take_weval_requests();
      out_.snapshot = instance_->snapshot();
      out_.snapshot->finished_exports = finished;
    } catch (const Thrown&) {
      fail("an exception is not caught");
    } catch (const Exited& exit) {
      // The module has given its own reason.
      refuse("StartUpFailed", fmt::format("start-up fails: {}", exit.what()),
             {.file = module_.file});
    } catch (const Trap& trap) {
      fail(trap.what());
    } catch (const Exhaustion& exhaustion) {
      fail(exhaustion.what());
    }
    finish_requests();
    return std::move(out_);
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    Diagnostic diagnostic{"StartUpFailed", "start-up fails: " + cause, {.file = module_.file}};
    diagnostic.remedy =
        "start-up sees only WASI, with the folders of --dir and the values of --env";
    const SourceLines lines(module_);
    const auto offsets = instance_ ? instance_->backtrace() : std::vector<std::uint32_t>{};
    for (std::size_t i = 0; i < std::min(offsets.size(), kCallersShown); ++i) {
      if (i == 0) diagnostic.place = lines.place(offsets[i]);
      if (i > 0) diagnostic.notes.push_back({lines.place(offsets[i]), "called from here"});
    }
    throw Refusal(diagnostic);
  }

  [[noreturn]] void bad_request(const std::string& message) const {
    refuse("InvalidRequest", message, {.file = module_.file});
  }

  std::string init_export() const {
    for (const std::string name : {"wizer-initialize", "wizer.initialize"}) {
      if (start_up_.init.empty() && module_.find_export(name, ItemKind::Function)) return name;
    }
    return start_up_.init;
  }

  void require_own_state() const {
    for (const WasmImport& import : module_.imports) {
      if (import.kind == ItemKind::Function || import.kind == ItemKind::Tag) continue;
      refuse("StartUpFailed",
             fmt::format("the import {} is the host's state, which a snapshot cannot keep",
                         printable_name(import.module + "." + import.field)),
             {.file = module_.file}, "let the module define its memory, tables and globals");
    }
  }

  std::vector<std::string> initialize(const std::string& init) {
    std::vector<std::string> names;
    if (!init.empty()) names = {init};
    // A WASI reactor has its constructors there.
    if (!init.empty() && init != "_initialize" &&
        module_.find_export("_initialize", ItemKind::Function)) {
      names = {"_initialize", init};
    }
    const auto tables = instance_->tables;
    instance_->steps_left = start_up_.max_steps;
    if (module_.start) instance_->call(*module_.start, {});
    for (const std::string& name : names) {
      const auto function = module_.find_export(name, ItemKind::Function);
      if (!function || module_.type_of(*function) != FunctionType{}) {
        refuse("UnknownExport",
               fmt::format("the module exports no function {} without parameters and results",
                           printable_name(name)),
               {.file = module_.file});
      }
      instance_->call(*function, {});
    }
    if (tables != instance_->tables) throw Trap("it changes a table, which a snapshot cannot keep");
    return names;
  }

  std::optional<SlotList> host(std::uint32_t function, std::span<const Slot> in) {
    const WasmImport& import = *module_.import_of(function);
    const FunctionType& type = module_.type_of(function);
    if (is_wasi(import, type)) {
      return SlotList(type.results.size(), {wasi_.call(*instance_, import.field, in)});
    }
    const auto is = [&](std::string_view name, std::size_t count) {
      if (import.module != "stagecraft" || import.field != name) return false;
      if (type.parameters == std::vector(count, ValueType::I32)) return true;
      bad_request(fmt::format("the import stagecraft.{} must take {} i32 values", name, count));
    };
    if (is("constant", 2)) {
      instance_->bytes_at(in[0].low, in[1].low);
      if (ranges_.size() == kMostConstantRanges) throw Exhaustion("too much is declared constant");
      if (in[1].low > 0) ranges_.emplace_back(in[0].low, in[0].low + in[1].low);
    }
    if (is("request", 4)) {
      FunctionRequest request{target(in[1].low), c_string(in[3].low)};
      const auto& parameters = module_.type_of(request.function).parameters;
      if (parameters.empty() || parameters[0] != ValueType::I32) {
        bad_request(module_.function_name(request.function) +
                    " is requested, but its first parameter is not an i32");
      }
      request.arguments.resize(parameters.size());
      request.arguments[0] = {Argument::Kind::Number, in[2].low};
      add(in[0].low, std::move(request));
    }
    return std::nullopt;
  }

  std::string c_string(Bits address) {
    std::string text;
    for (; address != 0 && text.size() < kLongestRequestName; ++address) {
      const Bits byte = instance_->load(address, 1);
      if (byte == 0) break;
      text += static_cast<char>(byte);
    }
    if (!is_utf8(text)) std::ranges::replace_if(text, [](char c) { return (c & 0x80) != 0; }, '?');
    return text;
  }

  std::uint32_t target(Bits pointer) const {
    const auto& tables = instance_->tables;
    if (tables.empty() || module_.tables[0].type != ValueType::FuncRef ||
        pointer >= tables[0].size() || tables[0][pointer] == 0) {
      bad_request(fmt::format("a request has the pointer {}, which is no function's", pointer));
    }
    const auto function = static_cast<std::uint32_t>(tables[0][pointer] - 1);
    if (module_.import_of(function) != nullptr) {
      bad_request(module_.function_name(function) + " is requested, but is an import");
    }
    return function;
  }

  /// Of those for one result, the newest holds.
  void add(Bits result_address, FunctionRequest request) {
    if (result_address == 0 || result_address + 4 > instance_->memory.size()) {
      bad_request(fmt::format("a request's result cannot be stored at {:#x}", result_address));
    }
    by_result_[static_cast<std::uint32_t>(result_address)] = std::move(request);
    if (by_result_.size() > kMostRequests) {
      bad_request(fmt::format("there are more than {} requests", kMostRequests));
    }
  }

  /// weval reads such a function's constant. Running it gives the same, for any compiler's code.
  std::optional<Bits> located_by(std::string_view name) {
    const auto function = module_.find_export(name, ItemKind::Function);
    if (!function || module_.type_of(*function) != FunctionType{{}, {ValueType::I32}}) return {};
    // A WASI command wraps each export in calls of its constructors and destructors.
    std::uint32_t inner = *function;
    for (Cursor code = code_of(module_.functions[*function]); !code.at_end();) {
      const WasmInstruction next = read_instruction(code);
      if (next.opcode == Opcode::Call && module_.type_of(next.index) == module_.type_of(inner)) {
        inner = next.index;
      }
    }
    return instance_->call(inner, {})[0].low;
  }

  static Argument read_argument(Cursor& in, std::optional<ValueType> type) {
    static constexpr std::array kTypes = {ValueType::I32, ValueType::I64, ValueType::F32,
                                          ValueType::F64, ValueType::I32};
    const Bits is_known = in.little_endian(4);
    const Bits kind = in.little_endian(4);
    const Bits payload = in.little_endian(8);
    if (is_known == 0) return {};
    if (kind >= kTypes.size()) in.malformed(fmt::format("{} is not a kind of argument", kind));
    if (type && type != kTypes[kind]) {
      in.malformed(
          fmt::format("an {} is given for an {}", type_name(kTypes[kind]), type_name(*type)));
    }
    const Bits low = payload & UINT32_MAX;
    if (kind < 4) return {Argument::Kind::Number, kind % 2 == 0 ? low : payload};
    if (low > payload >> 32) in.malformed("a buffer is longer than its padded length");
    const ByteSpan bytes = in.raw(payload >> 32).first(low);
    return {Argument::Kind::Buffer, 0, {bytes.begin(), bytes.end()}};
  }

  void take_weval_request(Bits record) {
    const auto field = [&](Bits offset) { return instance_->load(record + offset, 4); };
    if (!weval_results_.insert(field(28)).second) return;
    FunctionRequest request{target(field(16))};
    argument_bytes_ += field(24);
    if (argument_bytes_ > kMostArgumentBytes) {
      bad_request("the arguments of the requests take more than 256 MiB");
    }
    try {
      Cursor in(instance_->bytes_at(field(20), field(24)));
      for (Bits left = field(12); left > 0; --left)
        request.globals.push_back(read_argument(in, {}));
      for (const ValueType type : module_.type_of(request.function).parameters) {
        request.arguments.push_back(read_argument(in, type));
      }
      if (!in.at_end()) in.malformed("there are more than it has parameters");
    } catch (const ModuleFault& fault) {
      bad_request(fmt::format("in the arguments of a request for {}: {}",
                              module_.function_name(request.function), fault.what()));
    }
    add(field(28), std::move(request));
  }

  void take_weval_requests() {
    // Each link is cleared as it is followed, so even a cycle ends.
    if (const auto head = located_by("weval.pending.head")) {
      Bits record = instance_->load(*head, 4);
      instance_->store(*head, 4, 0);
      while (record != 0) {
        take_weval_request(record);
        const Bits next = instance_->load(record, 4);
        instance_->store(record, 8, 0);
        record = next;
      }
    }
    if (const auto flag = located_by("weval.is.wevaled")) instance_->store(*flag, 1, 1);
  }

  /// Declared ranges that touch become one. Read-only data fills the gaps between them.
  void collect_constants() {
    struct Edge {
      int guest = 0;
      int own = 0;
    };
    std::map<Bits, Edge> edges;
    for (const auto& [start, end] : ranges_) {
      ++edges[start].guest;
      --edges[end].guest;
    }
    for (const ConstantMemory& data : read_only_data(module_)) {
      ++edges[data.address].own;
      --edges[data.address + data.bytes.size()].own;
    }
    // The linker writes the results, so they are not yet what the code will read.
    for (const auto& [address, request] : by_result_) {
      edges.try_emplace(address);
      edges.try_emplace(Bits{address} + 4);
    }
    std::vector<ConstantMemory>& constants = out_.requests.constants;
    Edge open;
    Bits start = 0;
    for (const auto& [end, edge] : edges) {
      const auto after = by_result_.upper_bound(static_cast<std::uint32_t>(start));
      const bool is_result = after != by_result_.begin() && start < std::prev(after)->first + 4U;
      if ((open.guest > 0 || open.own > 0) && !is_result) {
        if (constants.empty() || constants.back().is_guest != (open.guest > 0) ||
            constants.back().address + constants.back().bytes.size() != start) {
          constants.push_back({static_cast<std::uint32_t>(start), {}, open.guest > 0});
        }
        const auto bytes = instance_->bytes_at(start, end - start);
        constants.back().bytes.insert(constants.back().bytes.end(), bytes.begin(), bytes.end());
      }
      open = {open.guest + edge.guest, open.own + edge.own};
      start = end;
    }
  }

  void finish_requests() {
    collect_constants();
    out_.requests.table = fixed_table(module_);
    std::set<std::string> taken;
    for (auto& [address, request] : by_result_) {
      if (request.name.empty()) {
        const std::string& name = module_.functions[request.function].name;
        request.name = (name.empty() ? module_.function_name(request.function) : name);
        if (taken.contains(request.name + " (specialized)")) {
          request.name += fmt::format(".{}", taken.size());
        }
        request.name += " (specialized)";
      }
      while (!taken.insert(request.name).second) request.name += fmt::format(".{}", taken.size());
      out_.requests.functions.push_back(std::move(request));
      out_.destinations.push_back({.result_address = address});
    }
  }

  const Module& module_;
  const StartUp& start_up_;
  Wasi wasi_;
  std::unique_ptr<Instance> instance_;
  std::vector<std::pair<Bits, Bits>> ranges_;
  std::map<std::uint32_t, FunctionRequest> by_result_;
  std::set<Bits> weval_results_;
  Bits argument_bytes_ = 0;
  Preparation out_;
};

}  // namespace

Preparation run_start_up(const Module& module, const StartUp& start_up) {
  return StartUpRun(module, start_up).run();
}

}  // namespace stagecraft::lift
