// An image calls a foreign instruction as it would an import, and holds an f32 or a v128 in
// integers. Here the instruction takes the call's place, with conversions around it.
#include "wasm/additions.h"

#include <algorithm>
#include <map>

#include "lift/encoder.h"
#include "lift/intrinsics.h"
#include "lift/lift.h"
#include "wasm/binary.h"
#include "wasm/symbols.h"

namespace stagecraft {
namespace wasm {
namespace {

using Types = std::vector<ForeignType>;

constexpr auto kF32FromBits = lift::Opcode{0xbe}, kF32ToBits = lift::Opcode{0xbc},
               kSplat = lift::Opcode{0xfd12}, kExtractLane = lift::Opcode{0xfd1d},
               kReplaceLane = lift::Opcode{0xfd1e};

ForeignType foreign_type(ValueType type) {
  switch (type) {
    case ValueType::I32: return ForeignType::I32;
    case ValueType::I64: return ForeignType::I64;
    case ValueType::F32: return ForeignType::F32;
    case ValueType::F64: return ForeignType::F64;
    case ValueType::V128: return ForeignType::V128;
    case ValueType::ExnRef: break;
  }
  return ForeignType::ExnRef;
}

Types foreign_types(const std::vector<ValueType>& types) {
  Types all;
  std::ranges::transform(types, std::back_inserter(all), foreign_type);
  return all;
}

/// What an image holds the values in.
Types carriers_of(const Types& types) {
  Types all;
  for (const TypeId leaf : leaves_of(types)) all.push_back(foreign_type(abi::wasm_type(leaf)));
  return all;
}

class BodyWriter {
 public:
  BodyWriter(std::size_t parameters, Types locals)
      : first_(parameters), locals_(std::move(locals)) {}

  lift::Encoder code;

  /// Turns the carriers on top of the stack into values of these types.
  void unpack(const Types& types) {
    if (carriers_of(types) == types) return;
    const std::vector<std::uint32_t> held = hold(carriers_of(types));
    auto next = held.begin();
    for (const ForeignType type : types) {
      code.op(lift::Opcode::LocalGet, *next++);
      if (type == ForeignType::F32) code.op(kF32FromBits);
      if (type == ForeignType::V128)
        code.op(kSplat).op(lift::Opcode::LocalGet, *next++).op(kReplaceLane).byte(1);
    }
  }

  /// The reverse.
  void pack(const Types& types) {
    if (carriers_of(types) == types) return;
    const std::vector<std::uint32_t> held = hold(types);
    for (std::size_t at = 0; at < types.size(); ++at) {
      code.op(lift::Opcode::LocalGet, held[at]);
      if (types[at] == ForeignType::F32) code.op(kF32ToBits);
      if (types[at] != ForeignType::V128) continue;
      code.op(kExtractLane).byte(0).op(lift::Opcode::LocalGet, held[at]).op(kExtractLane).byte(1);
    }
  }

  Bytes finish() {
    return lift::Encoder().locals(locals_).raw(code.op(lift::Opcode::End).bytes).bytes;
  }

 private:
  /// Moves the top of the stack to scratch locals.
  std::vector<std::uint32_t> hold(const Types& types) {
    std::vector<std::uint32_t> held(types.size());
    for (std::size_t at = types.size(); at-- > 0;) {
      const auto [found, is_new] = scratch_.try_emplace(
          {at, types[at]}, static_cast<std::uint32_t>(first_ + locals_.size()));
      if (is_new) locals_.push_back(types[at]);
      code.op(lift::Opcode::LocalSet, held[at] = found->second);
    }
    return held;
  }

  std::size_t first_;
  Types locals_;
  std::map<std::pair<std::size_t, ForeignType>, std::uint32_t> scratch_;
};

class Relocator {
 public:
  Relocator(const Image& image, const std::vector<Foreign>& foreigns, const lift::Module& module)
      : image_(image), foreigns_(foreigns), module_(module) {}

  lift::Additions run(const lift::Requests& requests) {
    for (const Signature& each : image_.signatures)
      added_.signatures.push_back({foreign_types(each.parameters), foreign_types(each.results)});
    for (const GlobalVariable& global : std::span(image_.globals).subspan(kFirstOwnGlobal)) {
      const ForeignType type = foreign_type(global.type);
      const auto kind = type == ForeignType::ExnRef ? lift::Initializer::Kind::Null
                                                    : lift::Initializer::Kind::Number;
      added_.globals.push_back({type, true, lift::Initializer{kind, type, global.initial}});
    }
    added_.functions.resize(image_.bodies.size());
    for (std::size_t at = 0; at < image_.bodies.size(); ++at) {
      lift::AddedFunction function = relocate(at);
      added_.functions[at] = std::move(function);
    }
    for (std::size_t at = 0; at < requests.functions.size(); ++at)
      adapt(at, lift::type_of_answer(module_, requests.functions[at]));
    return std::move(added_);
  }

 private:
  std::uint32_t signature_at(std::size_t added) const {
    return static_cast<std::uint32_t>(module_.signatures.size() + added);
  }
  std::uint32_t declare(lift::FunctionType type) {
    added_.signatures.push_back(std::move(type));
    return signature_at(added_.signatures.size() - 1);
  }
  std::size_t define(lift::AddedFunction function) {
    added_.functions.push_back(std::move(function));
    return module_.functions.size() + added_.functions.size() - 1;
  }

  /// Wasm tells an exception's tag only to a handler, so this function throws it once more.
  std::size_t matcher(const Foreign& foreign) {
    using enum lift::Opcode;
    const auto [found, is_new] = matchers_.try_emplace(&foreign);
    if (!is_new) return found->second;
    const Types payload(foreign.gives.begin() + 1, foreign.gives.end());
    BodyWriter out(1, payload);
    constexpr std::uint8_t kEmpty = 0x40, kCatch = 0, kCatchAll = 2;
    out.code.op(Block).byte(kEmpty).i32(1).op(Block).signed_number(declare({{}, payload}));
    out.code.op(TryTable).byte(kEmpty).number(2).byte(kCatch).raw(
        ByteSpan(foreign.code).subspan(1));
    out.code.number(0).byte(kCatchAll).number(1).op(LocalGet, 0).op(ThrowRef).op(End);
    out.code.op(Unreachable).op(End).op(Return).op(End).i32(0);
    for (std::size_t at = 0; at < payload.size(); ++at) out.code.op(LocalGet, 1 + at);
    return found->second =
               define({foreign.name, declare({foreign.takes, foreign.gives}), out.finish()});
  }

  void run_foreign(const Foreign& foreign, BodyWriter& out) {
    out.unpack(foreign.takes);
    if (foreign.effect == Foreign::Effect::Matches) {
      out.code.op(lift::Opcode::Call, matcher(foreign));
    } else {
      out.code.raw(foreign.code);
    }
    out.pack(foreign.gives);
  }

  lift::AddedFunction relocate(std::size_t at) {
    const Declaration& declared = image_.functions[image_.import_count() + at];
    Body body = image_.bodies[at];
    // Core's own errors are traps here, and have no tags.
    for (std::vector<Catch>& clauses : body.catch_lists)
      std::erase_if(clauses, [](const Catch& clause) { return clause.tag.has_value(); });
    BodyWriter out(image_.signatures[declared.signature].parameters.size(),
                   foreign_types(body.locals));
    for (Code code : body.code) {
      const Immediate immediate = immediate_of(code.opcode);
      if (immediate == Immediate::Function && code.index < image_.import_count()) {
        run_foreign(foreigns_[image_.import_sources[code.index]], out);
        continue;
      }
      if (immediate == Immediate::Function)
        code.index += static_cast<std::uint32_t>(module_.functions.size() - image_.import_count());
      if (immediate == Immediate::Global) code.index += first_global_ - kFirstOwnGlobal;
      if (immediate == Immediate::BlockType && code.index != kNoSignature)
        code.index = signature_at(code.index);
      encode_instruction(code, body, out.code);
    }
    kBodyLimit.check(out.code.bytes.size(), "function", declared.name);
    return {declared.name, signature_at(declared.signature), out.finish()};
  }

  /// Gives the answer its type, if that is not made of carriers.
  void adapt(std::size_t at, const lift::FunctionType& type) {
    if (lift::FunctionType{carriers_of(type.parameters), carriers_of(type.results)} == type) return;
    BodyWriter out(type.parameters.size(), {});
    for (std::size_t local = 0; local < type.parameters.size(); ++local)
      out.code.op(lift::Opcode::LocalGet, local);
    out.pack(type.parameters);
    out.code.op(lift::Opcode::Call, define(added_.functions[at]));
    out.unpack(type.results);
    added_.functions[at].signature = declare(type);
    added_.functions[at].body = out.finish();
  }

  const Image& image_;
  const std::vector<Foreign>& foreigns_;
  const lift::Module& module_;
  std::uint32_t first_global_ =
      static_cast<std::uint32_t>(module_.globals.size()) + lift::intrinsic_global_count(module_);
  lift::Additions added_;
  std::map<const Foreign*, std::size_t> matchers_;
};

}  // namespace

}  // namespace wasm

EmitOptions options_for_additions(const lift::Module& module, const EmitOptions& options) {
  const Bits bytes = module.memory ? Bits{module.memory->limits.initial} * lift::kPageSize : 0;
  return {.exceptions = !module.tags.empty(),
          .disabled_passes = options.disabled_passes,
          .piece_weight = options.piece_weight,
          .linked_bytes = static_cast<std::uint32_t>(std::min<Bits>(bytes, INT32_MAX)),
          .jobs = options.jobs};
}

lift::Additions emit_additions(const Program& residual, const lift::Module& module,
                               const lift::Requests& requests, const EmitOptions& options) {
  const wasm::Image image = wasm::build_image(residual, options_for_additions(module, options));
  return wasm::Relocator(image, residual.linkage->foreigns, module).run(requests);
}

}  // namespace stagecraft
