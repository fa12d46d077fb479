#include "driver/wasm_input.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "artifacts/files.h"
#include "artifacts/json.h"
#include "core/text.h"
#include "core/warnings.h"
#include "driver/failure.h"
#include "lift/cursor.h"
#include "lift/lift.h"
#include "lift/link.h"
#include "lift/source_lines.h"
#include "wasm/additions.h"

namespace stagecraft {
namespace {

using lift::ValueType;

constexpr std::size_t kMostStartUpFileBytes = std::size_t{1} << 30;
constexpr std::size_t kMostExportsShown = 12;

/// Nothing for what is not a plain file or folder, or lies behind a link that leaves `root`.
std::optional<lift::FileEntry> find_on_disk(const std::filesystem::path& root,
                                            const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path real = fs::canonical(root / path, error);
  if (error || *real.lexically_relative(fs::canonical(root, error)).begin() == "..") return {};
  if (is_regular_file(real)) return lift::FileEntry{false, read_file(root / path)};
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(real, error)) {
    names.insert(entry.path().filename().string() + (is_folder(entry.path()) ? "/" : ""));
  }
  if (error) return {};
  Writer listing;
  for (const std::string& name : names) listing.raw(as_bytes(name)).u8(0);
  return lift::FileEntry{true, listing.take()};
}

std::optional<Bits> parse_wasm_number(std::string_view text, ValueType type) {
  if (type == ValueType::F32) {
    const auto number = parse_whole<float>(text);
    return number ? std::optional<Bits>(std::bit_cast<std::uint32_t>(*number)) : std::nullopt;
  }
  if (type == ValueType::F64) {
    const auto number = parse_whole<double>(text);
    return number ? std::optional(std::bit_cast<Bits>(*number)) : std::nullopt;
  }
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  const bool is_hex = text.starts_with("0x");
  const auto size = parse_whole<Bits>(text.substr(is_hex ? 2 : 0), is_hex ? 16 : 10);
  const Bits most = type == ValueType::I32 ? UINT32_MAX : UINT64_MAX;
  if (!lift::is_number(type) || !size || *size > (is_negative ? most / 2 + 1 : most)) return {};
  return (is_negative ? 0 - *size : *size) & most;
}

std::vector<lift::Argument> bind_wasm_statics(const lift::FunctionType& type,
                                              const std::vector<StaticValue>& statics) {
  std::vector<lift::Argument> arguments(type.parameters.size());
  for (const StaticValue& given : statics) {
    const auto position = parse_whole<std::size_t>(given.name);
    if (!position || *position >= arguments.size()) {
      refuse("UnknownParameter",
             fmt::format("the entry has no parameter {}", Json(given.name).text()), {},
             fmt::format("give a position from 0; it takes ({})",
                         comma_list(type.parameters, lift::type_name)));
    }
    if (arguments[*position].kind != lift::Argument::Kind::Dynamic) {
      refuse("DuplicateStaticValue",
             fmt::format("the parameter {} is given a value twice", *position));
    }
    arguments[*position] =
        read_wasm_argument(given, type.parameters[*position], "--static " + given.name);
  }
  return arguments;
}

void prepare_requests(WasmInput& input, const lift::StartUp& start_up) {
  const WasmRecipe& recipe = input.recipe;
  if (recipe.export_name.empty()) {
    input.preparation = run_start_up(input.module, start_up);
    return;
  }
  const std::uint32_t function = require_export(input.module, recipe.entry);
  const auto fits = [](const lift::Argument& argument, ValueType type) {
    return argument.kind == lift::Argument::Kind::Dynamic || type == ValueType::I32 ||
           (argument.kind == lift::Argument::Kind::Number && lift::is_number(type));
  };
  if (!std::ranges::equal(recipe.arguments, input.module.type_of(function).parameters, fits)) {
    refuse("InconsistentBundle", "the static values do not fit the entry");
  }
  if (input.module.import_of(function) != nullptr) {
    refuse("InvalidRequest", printable_name(recipe.entry) + " is an import, and has no code");
  }
  input.preparation = prepare_entry(input.module, function, recipe.arguments, recipe.export_name);
}

/// Whether there is a word of the data that the residual loads and never stores by its address.
bool only_reads_data(const Program& residual, const std::vector<lift::DataSegment>& data) {
  std::map<Bits, bool> is_written;
  for (const Function& function : residual.functions) {
    for (const Block& block : function.blocks) {
      for (const Instruction& each : block.instructions) {
        if ((each.op == Op::Peek || each.op == Op::Poke) && !each.operands[0].is_local())
          is_written[each.operands[0].bits + each.index] |= each.op == Op::Poke;
      }
    }
  }
  std::erase_if(is_written, [](const auto& word) { return word.second; });
  return std::ranges::any_of(data, [&](const lift::DataSegment& segment) {
    const Bits start = segment.offset ? segment.offset->number().value_or(UINT32_MAX) : UINT32_MAX;
    return is_written.lower_bound(start) != is_written.lower_bound(start + segment.bytes.size());
  });
}

}  // namespace

void check_wasm_usage(const Input& input, const Settings& settings) {
  const WasmSettings& wasm = settings.wasm;
  const bool has_start_up = !wasm.init.empty() || !wasm.folders.empty() || !wasm.variables.empty();
  const bool has_entry = !wasm.entry.empty();
  if (!input.wasm || input.bundle_file) {
    if (has_entry || has_start_up || !wasm.export_name.empty()) {
      refuse("WrongUsage", "--entry, --export, --init, --dir and --env are for a Wasm module");
    }
  } else if (has_entry && has_start_up) {
    refuse("WrongUsage", "--entry runs no start-up, so it takes no --init, --dir or --env");
  } else if (!has_entry && (!settings.statics.empty() || !wasm.export_name.empty())) {
    refuse("WrongUsage", "with a Wasm module, --static and --export need --entry EXPORT");
  } else if (!lift::is_utf8(wasm.export_name)) {
    refuse("WrongUsage", "the name of an export must be UTF-8");
  }
}

lift::StartUp live_start_up(const WasmSettings& settings, std::vector<std::string>* paths) {
  lift::StartUp start_up{.init = settings.init, .variables = settings.variables};
  for (const std::string& variable : settings.variables) {
    if (variable.starts_with('=') || variable.find('=') == variable.npos) {
      refuse("WrongUsage", "expected --env NAME=VALUE, not " + Json(variable).text());
    }
  }
  std::vector<std::filesystem::path> roots;
  for (const std::string& folder : settings.folders) {
    const std::size_t mark = folder.find("::");
    const std::string root = roots.emplace_back(folder.substr(0, mark));
    if (!is_folder(root)) refuse("CannotRead", "--dir needs a folder", {.file = root});
    start_up.folders.push_back(mark == folder.npos ? folder : folder.substr(mark + 2));
  }
  start_up.find = [roots, paths](std::uint32_t folder, const std::string& path) {
    std::optional<lift::FileEntry> entry = find_on_disk(roots[folder], path);
    if (entry && paths != nullptr) paths->push_back((roots[folder] / path).lexically_normal());
    return entry;
  };
  return start_up;
}

void prepare_input(Input& input, Settings& settings, const Printer& print) {
  check_wasm_usage(input, settings);
  if (!input.wasm || input.bundle_file) return;
  const WasmSettings& given = settings.wasm;
  const auto prepared = std::make_shared<WasmInput>(WasmInput{input.wasm->module});
  WasmRecipe& recipe = prepared->recipe;
  lift::StartUp start_up = live_start_up(given, &input.import_paths);
  recipe = {.entry = given.entry,
            .init = given.init,
            .folders = start_up.folders,
            .variables = given.variables};
  if (!given.entry.empty()) {
    const lift::Module& module = prepared->module;
    recipe.export_name = given.export_name.empty() ? "main" : given.export_name;
    recipe.arguments =
        bind_wasm_statics(module.type_of(require_export(module, given.entry)), settings.statics);
  }
  // Each path is looked up once, so that the record is all that start-up has seen.
  start_up.find = [&, find = start_up.find, total = std::size_t{0}](
                      std::uint32_t folder, const std::string& path) mutable {
    const auto [place, is_new] = recipe.files.try_emplace({folder, path});
    if (is_new) place->second = find(folder, path);
    if (is_new) total += path.size() + (place->second ? place->second->contents.size() : 0);
    if (total > kMostStartUpFileBytes) refuse("FileTooLarge", "start-up reads more than 1 GiB");
    return place->second;
  };
  start_up.print = print;
  prepare_requests(*prepared, start_up);
  input.own_statics = std::exchange(settings.statics, {});
  input.wasm = prepared;
  input.core = lift_requests(input.wasm);
  input.bound.resize(slot_parameters(input.program()).size());
}

std::shared_ptr<const WasmInput> restore_wasm_input(const Bundle& bundle) {
  const auto input = std::make_shared<WasmInput>(
      WasmInput{lift::read_module({bundle.wasm_module.begin(), bundle.wasm_module.end()}),
                decode_recipe(bundle.wasm_recipe)});
  prepare_requests(*input, input->recipe.replay());
  return input;
}

Unit lift_requests(const std::shared_ptr<const WasmInput>& input) {
  Unit unit = as_stored(lift::lift(input->module, input->preparation.requests));
  const auto lines = std::make_shared<lift::SourceLines>(input->module);
  unit.program.debug.locate = [input, lines](std::uint32_t offset) { return lines->place(offset); };
  return unit;
}

std::optional<std::string> remaining_wasm_dispatch(const WasmInput& input,
                                                   const Specialization& result) {
  const std::vector<lift::DataSegment>& data = input.module.data;
  if (!data.empty() && data[0].name.empty() &&
      (result.remaining_dispatch || only_reads_data(result.residual, data))) {
    warn("UnnamedData",
         "the module's data has no names, so its own tables are not known to be constant",
         {.file = input.module.file},
         "keep the name section: compile with -c, and link without -O and without stripping");
  }
  if (!result.remaining_dispatch) return std::nullopt;
  return "the guest is read at " + place_text(*result.remaining_dispatch);
}

lift::Argument read_wasm_argument(const StaticValue& given, ValueType type,
                                  const std::string& label) {
  using enum StaticValue::Form;
  if (given.form == Literal) {
    if (const auto bits = parse_wasm_number(given.text, type)) {
      return {lift::Argument::Kind::Number, *bits};
    }
    refuse("InvalidValue",
           fmt::format("{}: {} is no {}", label, Json(given.text).text(), lift::type_name(type)),
           {}, type == ValueType::I32 ? "give a number, or @FILE for a pointer to its bytes" : "");
  }
  if (type != ValueType::I32) {
    refuse("InvalidValue",
           fmt::format("{}: bytes are given by a pointer, which is an i32 and no {}", label,
                       lift::type_name(type)));
  }
  return {lift::Argument::Kind::Buffer, 0,
          given.form == File ? read_file(given.text) : Bytes(given.text.begin(), given.text.end())};
}

std::string wasm_number_text(ValueType type, Bits bits) {
  const auto low = static_cast<std::uint32_t>(bits);
  if (type == ValueType::I32) return std::to_string(static_cast<std::int32_t>(low));
  if (type != ValueType::F32 && type != ValueType::F64) {
    return std::to_string(static_cast<std::int64_t>(bits));
  }
  const std::string text = type == ValueType::F32 ? fmt::to_string(std::bit_cast<float>(low))
                                                  : fmt::to_string(std::bit_cast<double>(bits));
  return text == "-nan" ? "nan" : text;
}

std::string wasm_argument_text(const lift::Argument& argument, ValueType type) {
  if (argument.kind == lift::Argument::Kind::Dynamic) return "dynamic";
  if (argument.kind == lift::Argument::Kind::Number) return wasm_number_text(type, argument.bits);
  return fmt::format("{} bytes {}", argument.bytes.size(), to_hex(sha256(argument.bytes)));
}

std::uint32_t require_export(const lift::Module& module, const std::string& name) {
  if (const auto function = module.find_export(name, lift::ItemKind::Function)) return *function;
  std::vector<std::string> names;
  for (const lift::WasmExport& item : module.exports) {
    if (item.kind != lift::ItemKind::Function || names.size() > kMostExportsShown) continue;
    names.push_back(names.size() == kMostExportsShown ? "..." : printable_name(item.name));
  }
  refuse("UnknownExport", "the module exports no function " + printable_name(name),
         {.file = module.file},
         names.empty() ? "link it with --export=NAME"
                       : fmt::format("it exports {}", fmt::join(names, ", ")));
}

Bytes emit_program(const Program& program, const WasmInput* input, const EmitOptions& options) {
  if (input == nullptr) return emit_module(program, options);
  if (options.fuel != 0 || options.stack_budget != 0 || options.verify_passes || options.debug) {
    refuse("WrongUsage",
           "--fuel, --stack-budget, --debug and --verify-passes are not for a Wasm module", {},
           "most of its code is copied as it is; `specialize check` tests the rest");
  }
  const std::size_t requests = input->preparation.destinations.size();
  const lift::Additions additions =
      requests == 0 ? lift::Additions{}
                    : emit_additions(program, input->module, input->preparation.requests, options);
  if (additions.functions.size() < requests) {
    refuse("InconsistentBundle", "the residual does not answer the module's requests");
  }
  std::vector<lift::CustomSection> marks;
  if (options.provenance) {
    marks.push_back({std::string(kProvenanceSection), encode_provenance(*options.provenance)});
  }
  Bytes module = link(input->module, input->preparation, additions, marks);
  const std::vector<Diagnostic> faults = attempt([&] { lift::read_module(module); });
  if (faults.empty()) return module;
  refuse(faults[0].code == "ModuleTooLarge" ? faults[0].code : "InternalError",
         "the linked module is not valid: " + faults[0].message, faults[0].place);
}

}  // namespace stagecraft
