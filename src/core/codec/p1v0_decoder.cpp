// Reads terms into blocks. What the IR cannot even represent, such as a call of a missing function
// or arms out of order, is refused here under the verifier's code for it.
#include <fmt/format.h>

#include <initializer_list>
#include <map>

#include "core/analysis.h"
#include "core/codec/p1v0_format.h"
#include "core/decoding.h"
#include "core/p1v0.h"
#include "core/printer.h"
#include "core/type_shape.h"

namespace stagecraft::p1v0 {
namespace {

class ProgramDecoder {
 public:
  explicit ProgramDecoder(ByteSpan bytes) : in_(bytes, kProgramDomain) {}

  Program decode() {
    program_.profile = Profile::P1V0;
    read_schema();
    const std::size_t entry_offset = in_.offset();
    const std::uint32_t entry = in_.u32();
    for (std::uint32_t left = in_.count(); left > 0; --left) read_function();
    in_.expect_end();
    if (!function_ids_.contains(entry)) {
      refuse("MissingEntry", fmt::format("the entry f{} does not exist", entry),
             place_of_byte(entry_offset));
    }
    program_.entry = function_ids_[entry];
    link_calls();
    return std::move(program_);
  }

 private:
  struct Subterm {
    BlockId parent;  ///< kNo for the body.
    std::uint32_t position;
    std::uint32_t depth;
  };

  [[noreturn]] void reject(const char* code, const std::string& message,
                           std::size_t width = 1) const {
    refuse(code, message, place_of_byte(in_.offset() - width));
  }

  /// For the tag just read. `foreign` names the forms of other profiles, by tag.
  [[noreturn]] void reject_tag(std::string_view family, std::uint8_t tag,
                               std::initializer_list<std::pair<int, const char*>> foreign) const {
    for (const auto& [number, name] : foreign) {
      if (number != tag) continue;
      reject("UnsupportedProfileFeature",
             fmt::format("the {} {} is outside profile P1V0", family, name));
    }
    in_.fail(fmt::format("unknown {} tag {}", family, tag));
  }

  void read_schema() {
    const std::size_t start = in_.offset();
    const std::string name = in_.str();
    const Version version = in_.version();
    if (name != kSchemaName || version != kSchemaVersion) {
      reject("InvalidSchema",
             fmt::format("expected the schema core-n0 0.1.0, found {:?} {}.{}.{}", name,
                         version.major, version.minor, version.patch),
             in_.offset() - start);
    }
    if (const std::uint8_t tag = in_.u8(); tag != 0) {
      reject_tag("profile", tag, {{1, "P1V1"}, {2, "P1V2"}, {3, "P1V3"}, {4, "P1V4"}, {5, "P1V5"}});
    }
  }

  TypeId read_type(std::uint32_t depth = 0) {
    const std::uint8_t tag = in_.u8();
    if (depth > kMaxTypeDepth)
      reject("StructuralLimit", fmt::format("a type nests deeper than {}", kMaxTypeDepth));
    switch (tag) {
      case UnitTag: return kUnit;
      case BoolTag: return kBool;
      case I64Tag: return kI64;
      case F64Tag: return kF64;
      case TupleType:
        return program_.types.intern({.kind = TypeKind::Tuple, .fields = read_fields(depth)});
      case SumType: return read_sum(depth);
      case ArrayType: return read_array(depth);
      default:
        reject_tag("type", tag,
                   {{4, "Text"}, {5, "Bytes"}, {9, "Ref"}, {10, "Function"}, {11, "Closure"}});
    }
  }

  std::vector<Field> read_fields(std::uint32_t depth) {
    std::vector<Field> fields;
    for (std::uint32_t left = in_.count(); left > 0; --left)
      fields.push_back({read_type(depth + 1)});
    return fields;
  }

  TypeId read_sum(std::uint32_t depth) {
    Type sum{.kind = TypeKind::Sum, .name = in_.str()};
    for (std::uint32_t left = in_.count(); left > 0; --left) {
      std::string name = in_.str();
      sum.constructors.push_back({std::move(name), read_fields(depth)});
    }
    return program_.types.intern(std::move(sum));
  }

  TypeId read_array(std::uint32_t depth) {
    const std::uint32_t region = in_.u32();
    if (const std::uint8_t tag = in_.u8(); tag != 0)
      reject_tag("mutability", tag, {{1, "Unique"}, {2, "Shared"}});
    const TypeId element = read_type(depth + 1);
    return program_.types.intern({.kind = TypeKind::Array, .element = element, .region = region});
  }

  ErrorTag read_effect() {
    if (const std::uint8_t tag = in_.u8(); tag != kErrorEffect) {
      reject_tag("effect", tag,
                 {{0, "State"},
                  {1, "Alloc"},
                  {3, "Io"},
                  {4, "Ffi"},
                  {5, "UnsafeMemory"},
                  {6, "Operation"}});
    }
    const std::uint8_t kind = in_.u8();
    if (kind > index_of(ErrorTag::Bounds))
      reject_tag("error kind", kind, {{2, "DivisionByZero"}, {3, "User"}});
    return id_at<ErrorTag>(kind);
  }

  void read_function() {
    function_ = {};
    locals_.clear();
    function_.wire_id = in_.u32();
    for (std::uint32_t left = in_.count(); left > 0; --left) function_.regions.push_back(in_.u32());
    std::vector<LocalId> parameters;
    for (std::uint32_t left = in_.count(); left > 0; --left) {
      const std::uint32_t wire_id = in_.u32();
      parameters.push_back(bind(wire_id, read_type()));
    }
    for (std::uint32_t left = in_.count(); left > 0; --left)
      function_.effects.push_back(read_effect());
    function_.result = read_type();

    std::vector<Subterm> pending{{kNo<BlockId>, 0, 0}};
    while (!pending.empty()) read_subterm(pending);
    function_.blocks[kEntryBlock].parameters = std::move(parameters);
    const std::uint32_t wire_id = function_.wire_id;
    function_ids_.emplace(wire_id, program_.functions.add(std::move(function_)));
  }

  void read_subterm(std::vector<Subterm>& pending) {
    const Subterm term = pending.back();
    pending.pop_back();
    const auto id = id_at<BlockId>(function_.blocks.size());
    Block block;
    if (term.parent != kNo<BlockId>) {
      Terminator& branch = function_.blocks[term.parent].terminator;
      branch.targets[term.position] = id;
      if (branch.kind == Exit::Case)
        block.parameters = read_arm(operand_type(branch.operands[0]), term.position);
    }
    std::uint32_t depth = term.depth;
    std::uint8_t tag = read_term_tag(depth);
    for (; tag == LetTerm; tag = read_term_tag(++depth)) block.instructions.push_back(read_let());
    block.terminator = read_exit(tag);
    for (auto position = static_cast<std::uint32_t>(block.terminator.targets.size());
         position-- > 0;) {
      pending.push_back({id, position, depth + 1});
    }
    function_.blocks.add(std::move(block));
  }

  /// Applies the size limits early, so that an oversized input costs little.
  std::uint8_t read_term_tag(std::uint32_t depth) {
    const std::uint8_t tag = in_.u8();
    if (depth > kMaxTermDepth)
      reject("StructuralLimit", fmt::format("terms nest deeper than {}", kMaxTermDepth));
    if (++terms_ > kMaxTerms)
      reject("StructuralLimit", fmt::format("the program has more than {} terms", kMaxTerms));
    return tag;
  }

  std::vector<LocalId> read_arm(TypeId sum, std::uint32_t position) {
    const std::uint32_t constructor = in_.u32();
    if (constructor != position) {
      const bool exists = constructor < program_.types[sum].constructors.size();
      reject(exists ? "NonCanonicalOrder" : "InvalidCase",
             fmt::format("arm {0} must name constructor {0}, not {1}", position, constructor), 4);
    }
    const std::vector<Field>& fields = program_.types.fields(sum, position);
    if (const std::uint32_t count = in_.count(); count != fields.size()) {
      reject("InvalidCase",
             fmt::format("the arm binds {} locals for {} fields", count, fields.size()), 4);
    }
    std::vector<LocalId> bindings;
    for (const Field& field : fields) bindings.push_back(bind(in_.u32(), field.type));
    return bindings;
  }

  Terminator read_exit(std::uint8_t tag) {
    switch (tag) {
      case IfTerm:
        return {.kind = Exit::If, .operands = {read_operand()}, .targets = std::vector<BlockId>(2)};
      case CaseTerm: return read_case();
      case TailCallTerm:
        return {.kind = Exit::TailCall, .index = read_callee(), .operands = read_operands()};
      case ReturnTerm: return {.kind = Exit::Return, .operands = {read_operand()}};
      default: reject_tag("term", tag, {{5, "Region"}, {6, "Handle"}});
    }
  }

  Terminator read_case() {
    const Operand scrutinee = read_operand();
    const Type& sum = program_.types[operand_type(scrutinee)];
    if (sum.kind != TypeKind::Sum) {
      reject("TypeMismatch",
             "a case needs a sum, found " + print_type(program_.types, operand_type(scrutinee)));
    }
    const std::uint32_t arms = in_.count();
    if (arms != sum.constructors.size()) {
      reject("InvalidCase",
             fmt::format("the case has {} arms for {} constructors", arms, sum.constructors.size()),
             4);
    }
    return {.kind = Exit::Case, .operands = {scrutinee}, .targets = std::vector<BlockId>(arms)};
  }

  Instruction read_let() {
    const std::uint32_t binder = in_.u32();
    const TypeId type = read_type();
    Instruction instruction = read_rvalue(type);
    instruction.result = bind(binder, type);
    return instruction;
  }

  Instruction read_rvalue(TypeId declared) {
    switch (const std::uint8_t tag = in_.u8()) {
      case rvalue_tag(Op::Use): return {.op = Op::Use, .operands = {read_operand()}};
      case rvalue_tag(Op::Tuple): return {.op = Op::Tuple, .operands = read_operands()};
      case rvalue_tag(Op::Project): {
        const Operand tuple = read_operand();
        return {.op = Op::Project, .index = in_.u32(), .operands = {tuple}};
      }
      case rvalue_tag(Op::Construct):
        if (const TypeId sum = read_sum(0); sum != declared)
          reject_types("the constructed sum", declared, sum);
        return {.op = Op::Construct, .index = in_.u32(), .operands = read_operands()};
      case kPrimitiveRValue: return read_primitive();
      case rvalue_tag(Op::Call):
        return {.op = Op::Call, .index = read_callee(), .operands = read_operands()};
      default:
        reject_tag("rvalue", tag,
                   {{6, "RefAlloc"},
                    {7, "RefLoad"},
                    {8, "RefStore"},
                    {9, "PackClosure"},
                    {10, "CallClosure"},
                    {11, "Perform"}});
    }
  }

  Instruction read_primitive() {
    const std::uint8_t tag = in_.u8();
    if (tag >= kPrimitives.size()) reject_tag("primitive", tag, {});
    const Primitive& primitive = kPrimitives[tag];
    Instruction instruction{.op = primitive.op};
    if (primitive.has_mode()) {
      const std::uint8_t mode = in_.u8();
      if (mode > index_of(Mode::Saturating)) reject_tag("mode", mode, {});
      instruction.mode = static_cast<Mode>(mode);
    }
    instruction.operands = read_operands();
    if (!is_scalar_op(primitive.op)) return instruction;
    // The IR tells I64Add from F64Add by the operands alone.
    if (instruction.operands.size() != 2) {
      reject("InvalidCall", fmt::format("`{}` takes 2 operands, found {}", spelling(primitive.op),
                                        instruction.operands.size()));
    }
    if (const TypeId found = operand_type(instruction.operands[0]); found != primitive.operand) {
      reject_types("the primitive's operand", primitive.operand, found);
    }
    return instruction;
  }

  [[noreturn]] void reject_types(std::string_view subject, TypeId expected, TypeId found) const {
    reject("TypeMismatch",
           fmt::format("{} must be {}, found {}", subject, print_type(program_.types, expected),
                       print_type(program_.types, found)));
  }

  Operand read_operand() {
    if (const std::uint8_t tag = in_.u8(); tag != kLocalOperand) {
      const Value literal = read_scalar(in_, tag);
      return Operand::literal(literal.type(), literal.bits());
    }
    const std::uint32_t wire_id = in_.u32();
    const auto local = locals_.find(wire_id);
    if (local == locals_.end())
      reject("UnboundLocal", fmt::format("l{} is not bound here", wire_id), 4);
    return Operand::local(local->second);
  }

  std::vector<Operand> read_operands() {
    std::vector<Operand> operands;
    for (std::uint32_t left = in_.count(); left > 0; --left) operands.push_back(read_operand());
    return operands;
  }

  TypeId operand_type(const Operand& operand) const {
    return type_of(program_, function_, operand);
  }

  /// A repeated binder gets a local of its own, for the verifier to report.
  LocalId bind(std::uint32_t wire_id, TypeId type) {
    return locals_[wire_id] = function_.locals.add({type, wire_id});
  }

  std::uint32_t read_callee() {
    const std::size_t offset = in_.offset();
    return first_call_.emplace(in_.u32(), offset).first->first;
  }

  /// Turns the wire ids of callees into positions.
  void link_calls() {
    for (const auto& [callee, offset] : first_call_) {
      if (function_ids_.contains(callee)) continue;
      refuse("InvalidCall", fmt::format("the callee f{} does not exist", callee),
             place_of_byte(offset));
    }
    const auto link = [&](std::uint32_t& callee) { callee = index_of(function_ids_[callee]); };
    for (Function& function : program_.functions) for_each_callee(function, link);
  }

  Reader in_;
  Program program_;
  Function function_;
  // By wire id. The input chooses those, so a hash table could be made to collide.
  std::map<std::uint32_t, LocalId> locals_;
  std::map<std::uint32_t, FunctionId> function_ids_;
  std::map<std::uint32_t, std::size_t> first_call_;
  std::uint64_t terms_ = 0;
};

}  // namespace

Program decode_program(ByteSpan bytes) { return ProgramDecoder(bytes).decode(); }

}  // namespace stagecraft::p1v0
