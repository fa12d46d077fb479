// The syntax tree: flat vectors of nodes. A node has one parent.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "lang/lexer.h"
#include "lang/source.h"

namespace stagecraft::lang {

enum class ExprId : std::uint32_t {};
enum class PatternId : std::uint32_t {};
enum class TypeExprId : std::uint32_t {};

/// A top-level name is looked up from the file of its span.
struct Name {
  std::string text{};
  Span span{};
};

struct TypeExpr {
  enum class Kind : std::uint8_t { Named, Tuple, Array };

  Kind kind = Kind::Named;
  Span span{};
  std::string name{};
  std::vector<TypeExprId> children{};  ///< Of a name, its type arguments.
};

struct Pattern {
  enum class Kind : std::uint8_t {
    Wildcard,
    Name,     ///< `head`: a new variable, a constant or a variant. `x @ p` has p as its child.
    Literal,  ///< `head`.
    Range,    ///< From `head` to `high`; either may be absent.
    Tuple,
    Positional,  ///< `head(children)`.
    Record,      ///< `head { fields: children }`.
    Or,
  };

  Kind kind = Kind::Wildcard;
  Span span{};
  ExprId head = kNo<ExprId>;
  ExprId high = kNo<ExprId>;
  std::vector<PatternId> children{};
  std::vector<Name> fields{};
  bool is_inclusive = false;
  bool has_rest = false;  ///< Ends in `..`.
  bool is_mutable = false;
  bool is_pinned = false;
};

struct Operator {
  Op op = Op::Use;
  Mode mode = Mode::Wrapping;
  Span span{};
};

struct Arm {
  PatternId pattern{};
  ExprId guard = kNo<ExprId>;
  ExprId body{};
};

/// The comments list an expression's children, then the other members that it uses.
enum class ExprKind : std::uint8_t {
  Integer,     ///< bits, suffix, is_negative.
  Character,   ///< bits.
  Float,       ///< bits of an F64, suffix, is_negative; name.text holds the digits.
  Boolean,     ///< bits.
  String,      ///< name.text holds the bytes.
  Name,        ///< name, qualifier.
  Tuple,       ///< The fields; none for `()`.
  Array,       ///< The elements.
  Repeat,      ///< Element, length.
  Record,      ///< The values; name, qualifier, fields.
  Field,       ///< The aggregate; name.
  Index,       ///< Array, index or Range.
  Call,        ///< The arguments; name, qualifier, is_method, is_static, is_kept.
  Inout,       ///< A place. Only as an argument.
  Range,       ///< Low, high; is_inclusive. An argument, in For, or in Index, perhaps with no high.
  Unary,       ///< The operand; one operator.
  Binary,      ///< Two or more operands, combined from the left by the operators between them.
  And,         ///< Two or more operands of `&&`.
  Or,          ///< Two or more operands of `||`.
  Cast,        ///< The operand; type, one operator for the mode.
  Assign,      ///< Place, value; one operator if it is compound.
  Let,         ///< The value; pattern, optional type.
  Block,       ///< The statements; has_value if the last one is the block's value.
  If,          ///< Condition, block, condition, block, ..., and perhaps a last block.
  Match,       ///< The subject; arms.
  Otherwise,   ///< A call of `split`, and the block after its `else`.
  Loop,        ///< The body; name is the label.
  While,       ///< Condition, body; name.
  For,         ///< Range or array, body; pattern, name.
  Break,       ///< An optional value; name.
  Continue,    ///< name.
  Return,      ///< An optional value.
  Raise,       ///< The payload; name.
  Rethrow,     ///< Nothing.
  Try,         ///< The body; arms.
  Atomically,  ///< The first block, then each `or_else` block.
  Handle,      ///< Each Let, each Clause, and the handled block; name is the effect.
  Clause,      ///< The body; bits is the position of its signature in Syntax::clauses.
  Leave,       ///< An optional value.
};

struct Expr {
  ExprKind kind = ExprKind::Tuple;
  Span span{};
  std::vector<ExprId> children{};
  Name name{};
  std::string qualifier{};  ///< What stands before `::`.
  Bits bits = 0;
  TypeId suffix = kUnit;
  TypeExprId type = kNo<TypeExprId>;  ///< After a name, a tuple of the types in `::< >`.
  PatternId pattern = kNo<PatternId>;
  std::vector<Operator> operators{};
  std::vector<Arm> arms{};
  std::vector<Name> fields{};
  std::uint32_t height = 0;  ///< Of the tree below it.
  bool is_negative = false;
  bool is_method = false;
  bool is_static = false;
  bool is_kept = false;
  bool is_inclusive = false;
  bool has_value = false;
};

struct Parameter {
  Name name{};
  TypeExprId type{};
  bool is_static = false;
  bool is_pinned = false;
  bool is_mutable = false;
  bool is_inout = false;
};

struct FunctionItem {
  enum class Kind : std::uint8_t {
    Defined,
    Host,
    External,   ///< Stands for the function of this name that some other file defines.
    Constant,   ///< A `const`: no parameters, and the body runs during compilation.
    Template,   ///< Only its instances are lowered, which are items of their own.
    Operation,  ///< Of an effect, and named `Effect::name`.
  };

  Kind kind = Kind::Defined;
  Name name{};  ///< That of a type's own function is `Type::name`.
  std::vector<Name> type_parameters{};
  std::vector<Parameter> parameters{};
  TypeExprId result = kNo<TypeExprId>;  ///< Absent for `()`.
  ExprId body = kNo<ExprId>;
  bool is_static = false;  ///< Every call of it is static work.
  bool is_kept = false;    ///< No call of it is unfolded.
  bool is_root = false;    ///< It is called from outside, where no handler is.
  bool is_exported = false;
  bool is_entry = false;  ///< The host calls it in this compilation.
  bool is_state = false;  ///< Of a Constant: it is the first value of a variable.
};

struct FieldItem {
  Name name{};  ///< Empty if positional.
  TypeExprId type{};
  bool is_pinned = false;
};

struct VariantItem {
  Name name{};
  std::vector<FieldItem> fields{};
};

struct TypeItem {
  enum class Kind : std::uint8_t { Struct, Enum, Alias };

  Kind kind = Kind::Struct;
  Name name{};
  std::vector<Name> type_parameters{};
  /// A struct has one variant, and an alias one variant with one field.
  std::vector<VariantItem> variants{};
};

struct EffectItem {
  Name name{};
  std::uint32_t first_operation = 0;  ///< In Syntax::functions.
  std::uint32_t operations = 0;
};

/// A top-level `scope` or `proc`, which the task layer parses. It ends with its first `{ }` group.
struct TaskItem {
  std::uint32_t file = 0;
  std::size_t first_token = 0;
};

struct FileSyntax {
  std::vector<Token> tokens{};
  Name policy{};
  std::vector<Name> imports{};           ///< The paths as written.
  std::vector<Name> library_imports{};   ///< Each `name` of an `import std::name`.
  std::vector<std::uint32_t> visible{};  ///< The files that it imports, directly or not.
};

struct Syntax {
  Sources sources{};
  std::deque<FileSyntax> files{};  ///< Numbered as in `sources`.
  IdVector<ExprId, Expr> expressions{};
  IdVector<PatternId, Pattern> patterns{};
  IdVector<TypeExprId, TypeExpr> type_expressions{};
  std::vector<FunctionItem> functions{};
  std::vector<TypeItem> types{};
  std::vector<VariantItem> errors{};
  std::vector<EffectItem> effects{};
  std::vector<FunctionItem> clauses{};
  std::vector<TaskItem> task_items{};
  Name extension{};  ///< The first construct that the released policies predate, and what it is.
};

}  // namespace stagecraft::lang
