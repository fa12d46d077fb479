#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "lang/builtins.h"
#include "lang/semantics.h"

namespace stagecraft::lang {

inline constexpr std::size_t kMaxDeclaredErrors = 1000;
inline constexpr std::size_t kMaxInstanceDepth = 100;  ///< Of instances that ask for others.
inline constexpr std::size_t kMaxInstanceWork =
    500'000;  ///< Their expressions, patterns and types.

/// By the name of the type parameter. One that is still to be inferred is kAny.
using TypeArguments = std::map<std::string, Ty>;

/// The top-level names of one kind, in all files.
class ItemNames {
 public:
  explicit ItemNames(Syntax& syntax) : syntax_(syntax) {}

  void declare(const Name& name, std::uint32_t item);
  /// Looks in the name's own file, then in those that it imports.
  std::optional<std::uint32_t> find(const std::string& text, Span span) const;

 private:
  struct Entry {
    Span span;
    std::uint32_t item;
  };

  Syntax& syntax_;
  std::unordered_map<std::string, std::vector<Entry>> entries_;
};

/// Types flow both ways: `wanted` goes down to the leaves, so that a mismatch is reported there,
/// and the types of integer literals are unknowns that unification decides.
class Checker {
 public:
  Checker(Syntax& syntax, TypeTable& table);
  Semantics run();

 private:
  /// The type of a construct with several branches.
  struct Branches {
    Ty type = kAny;
    bool finishes = false;

    void add(Ty found);
    Ty result() const { return finishes ? type : kNever; }
  };

  struct OpenLoop {
    ExprId id{};
    VariableId first_variable{};
    Branches exits{};
  };

  struct VariantRef {
    Ty type{};
    std::uint32_t index = 0;
  };

  /// A generic function or type with its type arguments.
  using InstanceKey = std::pair<std::uint32_t, std::vector<Ty>>;

  struct FunctionInstance {
    TypeArguments arguments{};
    std::size_t depth = 0;
  };

  struct GenericCall {
    ExprId id{};
    std::vector<Ty> arguments{};
    Use use{};
  };

  struct OpenClause {
    HandleFacts* handler = nullptr;
    Branches* exits = nullptr;
    VariableId first_variable{};
  };

  /// The names in one pattern.
  struct Bindings {
    bool is_refutable = false;  ///< Whether a name may also be a constant or a variant.
    std::map<std::string, VariableId> variables{};
    std::set<std::string> seen{};  ///< In this alternative.
  };

  Ty error(std::string code, std::string message, Span span, std::string remedy = {});
  const Expr& node(ExprId id) const { return syntax_.expressions[id]; }
  ExprFacts& facts(ExprId id) { return out_.expressions[id]; }
  void means(ExprId id, Meaning meaning, std::uint32_t index);

  // check_types.cpp
  void declare_types();
  void collect_mentions(TypeExprId id, std::vector<std::uint32_t>& items);
  void define_type(std::uint32_t item);
  Variant resolve_variant(const VariantItem& item);
  std::optional<Ty> find_type(const std::string& name, Span span);
  TypeId builtin_scalar(const std::string& name) const;
  Ty resolve_type(TypeExprId id);
  Ty within_limits(Ty type, Span span);
  void declare_errors();
  void require_distinct(std::set<std::string>& seen, const Name& name);

  // check_generic_types.cpp
  void declare_generic_type(std::uint32_t item);
  void check_type_parameters(const std::vector<Name>& parameters);
  void charge_instance(std::size_t work, Span span);
  Ty resolve_with(TypeExprId id, const TypeArguments& arguments);
  bool has_type_arity(const std::string& name, std::size_t wanted, std::size_t given, Span span);
  Ty apply_type(Ty named, std::vector<Ty> arguments, Span span);
  void define_instance(Ty instance, Span span);
  void define_tree_instances();
  TypeId scalar_in_scope(const std::string& name) const;

  // check_members.cpp
  Ty owner_of(Ty type);
  std::optional<Ty> find_owner(const std::string& name, Span span);
  void declare_member(std::uint32_t item);
  std::optional<std::uint32_t> find_member(const Expr& call);

  // check_generic_calls.cpp
  TypeArguments given_arguments(const Expr& use, const std::vector<Name>& parameters);
  bool is_determined(TypeExprId id, const TypeArguments& known);
  void deduce(TypeExprId id, Ty found, TypeArguments& known);
  void check_early(ExprId id, Ty wanted);
  void deduce_from(ExprId argument, TypeExprId written, TypeArguments& known);
  std::vector<Ty> inferred(const Expr& use, const std::vector<Name>& parameters,
                           TypeArguments& known);
  FunctionFacts signature_with(std::uint32_t item, const TypeArguments& arguments);
  Ty check_generic_call(ExprId id, std::uint32_t item, Ty wanted);
  std::optional<VariantRef> constructed_variant(const Expr& use, Ty wanted);
  void refuse_type_arguments(const Expr& use);
  void instantiate_calls(std::uint32_t caller);
  std::uint32_t instantiate(const InstanceKey& key, std::uint32_t caller, Span span);

  // check_functions.cpp
  void declare_functions();
  void link(std::uint32_t item, const std::vector<std::uint32_t>& namesakes);
  bool same_signature(const FunctionItem& left, const FunctionFacts& a, std::uint32_t right);
  void enter_parameters(const FunctionItem& function, FunctionFacts& signature);
  void check_function(std::uint32_t item);
  void settle_literal(ExprId id);
  void check_cell_operations();
  void enter(VariableId variable);
  void leave_to(std::size_t variables);

  // check_interface.cpp
  void check_host_signature(std::uint32_t item);
  void declare_state(std::uint32_t item);
  void check_entry(std::uint32_t item);

  // check_expressions.cpp
  Ty check(ExprId id, Ty wanted = kAny);
  Ty infer(ExprId id, Ty wanted);
  bool require(Ty found, Ty wanted, Span span);
  Ty check_literal(ExprId id, Ty wanted);
  Ty check_float(ExprId id, Ty wanted);
  Ty check_integer(ExprId id);
  Ty check_name(ExprId id, Ty wanted);
  std::string remedy_for_unknown(const std::string& name) const;
  Ty check_tuple(const Expr& tuple, Ty wanted);
  Ty check_array(const Expr& array, Ty wanted);
  Ty check_field(ExprId id);
  Ty element_of(ExprId array);
  bool require_operand(Ty type, const Operator& applied);
  Ty check_unary(const Expr& unary);
  Ty check_operation(Ty left, const Operator& applied, ExprId right);
  Ty check_cast(const Expr& cast);
  Ty check_assignment(const Expr& assignment);
  void require_writable(ExprId place, bool is_lent);

  // check_calls.cpp
  std::optional<VariantRef> find_variant(const Expr& path);
  std::optional<std::uint32_t> find_function(const Name& name);
  Ty check_call(ExprId id, Ty wanted);
  Ty check_function_call(ExprId id, std::uint32_t item, const FunctionFacts& signature);
  Ty check_builtin(ExprId id, const Builtin& builtin);
  Ty check_builtin_argument(ExprId argument, Builtin::Takes takes, Ty first, TypeId stored);
  Ty check_construction(ExprId id, VariantRef variant);
  Ty check_record(ExprId id, Ty wanted);
  std::optional<std::uint32_t> find_field(const Variant& variant, const Name& field);
  void require_fields(const Variant& variant, const std::set<std::string>& given, Span span,
                      const std::string& remedy);
  Ty check_otherwise(const Expr& choice);
  Ty check_range(const Expr& range, Ty wanted);
  bool has_arity(const Expr& call, std::size_t count);
  ExprId passed(const Expr& call, std::size_t position, bool is_inout);
  void check_overlap(const Expr& call, const std::vector<Parameter>& parameters);
  std::vector<std::uint32_t> path_of(ExprId place);

  // check_arrays.cpp
  Ty check_index(const Expr& access);
  bool is_vector_method(const Expr& call);
  Ty check_written_array(ExprId argument, Builtin::Takes takes);

  // check_control.cpp
  void branch(Branches& branches, ExprId body) { branches.add(check(body, branches.type)); }
  Ty check_block(const Expr& block, Ty wanted);
  Ty check_let(const Expr& let);
  Ty check_if(const Expr& conditional, Ty wanted);
  void check_arm(const Arm& arm, Ty subject, Branches& branches);
  Ty check_match(const Expr& match, Ty wanted);
  Ty check_loop(ExprId id, Ty wanted);
  Ty check_loop_exit(ExprId id);
  Ty check_result(const Expr& exit, Ty wanted);
  Ty check_raise(ExprId id);
  std::optional<std::uint32_t> find_error(const Name& name);
  Ty check_try(const Expr& attempt, Ty wanted);
  Ty check_atomically(const Expr& transaction, Ty wanted);

  // check_effects.cpp
  void declare_effects();
  Ty check_handle(ExprId id, Ty wanted);
  void check_clause(ExprId id, HandleFacts& handler, Branches& exits);
  Ty check_leave(const Expr& exit);
  void capture(VariableId variable, bool is_changed);
  void box_if_captured(VariableId variable, Span span);
  bool refuse_unknown_operation(const Expr& path);

  // check_patterns.cpp
  void bind_pattern(PatternId id, Ty type, bool is_refutable);
  void check_pattern(PatternId id, Ty type, Bindings& bindings);
  void check_name_pattern(PatternId id, Ty type, Bindings& bindings);
  void check_variable_pattern(PatternId id, Ty type, Bindings& bindings);
  void check_pattern_value(ExprId value, Ty type, bool is_bound);
  void check_alternatives(PatternId id, Ty type, Bindings& bindings);
  void check_variant_pattern(PatternId id, Ty type, Bindings& bindings);
  const Variant* pattern_variant(PatternId id, Ty type);

  Syntax& syntax_;
  TypeTable& table_;
  Semantics out_;
  TypeSystem& types_ = out_.types;
  ItemNames type_names_{syntax_};
  ItemNames function_names_{syntax_};
  ItemNames effect_names_{syntax_};
  bool hides_f32_ = false;  ///< The program declares a type of that name.
  Ty bytes_ = types_.array(leaf(kU8));
  Ty any_vector_ = types_.vector(leaf(kUnit));
  std::vector<Ty> declared_types_;
  std::vector<bool> declares_tree_;

  /// The functions `Type::name`, by name and then by type.
  std::map<std::string, std::map<Ty, std::uint32_t>> members_;
  std::map<InstanceKey, Ty> type_instances_;
  std::map<InstanceKey, std::uint32_t> function_instances_;
  std::map<std::uint32_t, FunctionInstance> instances_;  ///< By their own items.
  std::vector<std::pair<Ty, Span>> undefined_trees_;
  bool defers_trees_ = true;  ///< While some type that their fields may name is not defined.
  const TypeArguments* type_arguments_ = nullptr;
  std::size_t type_depth_ = 0;
  std::size_t instance_work_ = 0;

  // Of the function being checked.
  FunctionFacts* function_ = nullptr;
  FunctionFacts* body_ = nullptr;  ///< The same, or the innermost open clause of a handler.
  ExprId handled_ = kNo<ExprId>;   ///< The innermost `handle` of that body whose block is open.
  std::vector<OpenClause> handler_clauses_;
  std::unordered_map<std::string, std::vector<VariableId>> visible_;
  std::vector<VariableId> in_scope_;
  std::vector<ExprId> literals_;
  std::vector<GenericCall> generic_calls_;
  std::vector<OpenLoop> loops_;
  std::vector<ExprId> clauses_;
  /// For each open guard, the half-open range of the variables that its pattern binds.
  std::vector<std::pair<VariableId, VariableId>> guarded_;
  std::vector<VariableId> transactions_;  ///< The first variable of each open one.
};

}  // namespace stagecraft::lang
