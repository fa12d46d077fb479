#include "lift/intrinsics.h"

#include <algorithm>

#include "lift/encoder.h"

namespace stagecraft::lift {
namespace {

bool is_global_intrinsic(const WasmImport& import) {
  const std::string& name = import.field;
  return is_intrinsic(import) && import.module == "weval" &&
         (name == "read.global.0" || name == "read.global.1" || name == "write.global.0" ||
          name == "write.global.1");
}

/// Those of weval that do something. They are matched by name and type.
std::optional<Substitute> weval_substitute(const Module& module, const WasmImport& import) {
  using enum Opcode;
  constexpr ValueType i32 = ValueType::I32;
  constexpr ValueType i64 = ValueType::I64;
  const std::string& name = import.field;
  const FunctionType& type = module.type_of(import.index);
  const auto is = [&](std::string_view wanted, const FunctionType& wanted_type) {
    return name == wanted && type == wanted_type;
  };
  Encoder code;
  if (is_global_intrinsic(import)) {
    const bool reads = name.starts_with("read");
    if (type != (reads ? FunctionType{{}, {i64}} : FunctionType{{i64}, {}})) return std::nullopt;
    code.op(reads ? GlobalGet : GlobalSet, module.globals.size() + (name.ends_with('1') ? 1 : 0));
    return Substitute{code.bytes};
  }
  if (is("read.reg", {{i64}, {i64}}) || is("write.reg", {{i64, i64}, {}}) ||
      is("read.specialization.global", {{i32}, {i64}})) {
    return Substitute{code.op(Unreachable).bytes};
  }
  if (!module.memory) return std::nullopt;
  if (is("read.local", {{i32, i32}, {i64}}) || is("read.stack", {{i32, i32}, {i64}})) {
    return Substitute{code.op(Drop).op(I64Load, 0).number(0).bytes};
  }
  if (is("pop.stack", {{i32}, {i64}})) return Substitute{code.op(I64Load, 0).number(0).bytes};
  if (is("push.stack", {{i32, i64}, {}})) return Substitute{code.op(I64Store, 0).number(0).bytes};
  if (is("write.local", {{i32, i32, i64}, {}}) || is("write.stack", {{i32, i32, i64}, {}})) {
    return Substitute{code.op(LocalGet, 0).op(LocalGet, 2).op(I64Store, 0).number(0).bytes, true};
  }
  return std::nullopt;
}

}  // namespace

bool is_intrinsic(const WasmImport& import) {
  return import.kind == ItemKind::Function &&
         (import.module == "weval" || import.module == "stagecraft");
}

std::uint32_t intrinsic_global_count(const Module& module) {
  return std::ranges::any_of(module.imports, is_global_intrinsic) ? 2 : 0;
}

Substitute substitute_for(const Module& module, std::uint32_t function) {
  const WasmImport& import = *module.import_of(function);
  if (import.module == "weval") {
    if (auto special = weval_substitute(module, import)) return *std::move(special);
  }
  const auto& [parameters, results] = module.type_of(function);
  const std::size_t kept =
      !parameters.empty() && !results.empty() && parameters[0] == results[0] ? 1 : 0;
  Encoder code;
  for (std::size_t i = kept; i < parameters.size(); ++i) code.op(Opcode::Drop);
  for (std::size_t i = kept; i < results.size(); ++i) code.constant({.type = results[i]});
  return {code.bytes};
}

}  // namespace stagecraft::lift
