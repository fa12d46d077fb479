#include "flow/parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "flow/syntax.h"
#include "flow/tokens.h"
#include "flow/verifier.h"

namespace stagecraft::flow {
namespace {

constexpr std::array kValueTypes{kBool, kI8,  kI16, kI32, kI64, kU8,
                                 kU16,  kU32, kU64, kF64, kF32, kHostError};

/// The things of one kind that have names.
struct Scope {
  std::string_view what;
  std::map<std::string, std::uint32_t> indices{};
};

/// Where the parts of a function are written.
struct Sites {
  IdVector<ValueId, Token> values{};
  IdVector<BlockId, Token> exits{};
  /// The cases of a Switch wait for the type of its operand.
  std::map<BlockId, std::vector<Token>> cases{};
};

class Parser {
 public:
  Parser(std::string_view text, const std::string& file) : in_(text, file) {}

  Module run() {
    declare_built_in_errors();
    declare_functions();
    while (!in_.peek().empty() && in_.peek() != "fn") declaration();
    while (in_.accept("fn")) function();
    if (module_.exports.empty()) {
      if (!functions_.indices.contains("main")) in_.fail(in_.peek(), "there is no function main");
      module_.exports.push_back({"main", id_at<FunctionId>(functions_.indices["main"])});
    }
    for (const FunctionId id : module_.functions.ids()) type_constants(id);
    verify(module_, [&](FunctionId id, BlockId block, ValueId value) {
      return in_.place(value == kNo<ValueId> ? sites_[id].exits[block] : sites_[id].values[value]);
    });
    return std::move(module_);
  }

 private:
  // Names, numbers and lists.

  std::string define(Scope& scope, Token token, std::size_t index) {
    std::string name = in_.unquoted(token);
    if (!scope.indices.emplace(name, index).second) {
      in_.fail(token, fmt::format("the {} {} is defined twice", scope.what, token));
    }
    return name;
  }

  std::uint32_t find(const Scope& scope, Token token) const {
    const auto found = scope.indices.find(in_.unquoted(token));
    if (found == scope.indices.end()) {
      in_.fail(token, fmt::format("there is no {} {}", scope.what, token));
    }
    return found->second;
  }

  Token name() { return in_.word("a name"); }

  std::uint32_t reference(const Scope& scope) {
    in_.expect("@");
    return find(scope, name());
  }

  Bits constant(TypeId of, Token token) const {
    const std::optional<Bits> bits = parse_constant(of, token);
    if (!bits) in_.fail(token, fmt::format("{} is no {}", token, type_name(of)));
    return *bits;
  }

  std::uint32_t number(std::string_view keyword = {}) {
    if (!keyword.empty()) in_.expect(keyword);
    return static_cast<std::uint32_t>(constant(kU32, in_.word("a number")));
  }

  TypeId type() {
    const Token token = in_.word("a type");
    const auto* const found = std::ranges::find(kValueTypes, token, type_name);
    if (found == kValueTypes.end()) in_.fail(token, fmt::format("there is no type {}", token));
    return *found;
  }

  template <class Read>
  std::vector<std::invoke_result_t<Read>> list(Read read) {
    std::vector items{read()};
    while (in_.accept(",")) items.push_back(read());
    return items;
  }

  /// Empty parentheses may be left out.
  template <class Read>
  std::vector<std::invoke_result_t<Read>> parenthesized(Read read) {
    if (!in_.accept("(") || in_.accept(")")) return {};
    auto items = list(read);
    in_.expect(")");
    return items;
  }

  std::vector<TypeId> types() {
    return parenthesized([&] { return type(); });
  }

  // Declarations.

  void declare_built_in_errors() {
    module_.errors = {{"Overflow"},       {"Bounds"},    {"DivisionByZero"},
                      {"StackExhausted"}, {"StaleCell"}, {"Host", {kHostError}}};
    for (const Error& error : module_.errors) define(errors_, error.name, errors_.indices.size());
    define(errors_, "OutOfFuel", index_of(kOutOfFuel));
    define(errors_, "OutOfMemory", index_of(kOutOfMemory));
  }

  void declare_functions() {
    const std::vector<Token>& all = in_.all();
    for (std::size_t at = 0; at < all.size(); ++at) {
      if (all[at] != "fn" || (at != 0 && all[at - 1] != "\n")) continue;
      module_.functions.add({.name = define(functions_, all[at + 1], module_.functions.size())});
    }
    sites_.resize(module_.functions.size());
  }

  void declaration() {
    const Token keyword = in_.word("a declaration");
    if (keyword == "import") {
      Import import{define(imports_, name(), module_.imports.size()), types()};
      in_.expect("->");
      import.results = types();
      module_.imports.push_back(std::move(import));
    } else if (keyword == "global") {
      Global global{define(globals_, name(), module_.globals.size())};
      in_.expect(":");
      global.type = type();
      in_.expect("=");
      global.initial = constant(global.type, in_.word("a constant"));
      module_.globals.push_back(std::move(global));
    } else if (keyword == "error") {
      module_.errors.push_back({define(errors_, name(), module_.errors.size()), types()});
    } else if (keyword == "export") {
      module_.exports.push_back({in_.unquoted(name()), id_at<FunctionId>(reference(functions_))});
    } else if (keyword == "memory" && !module_.has_memory) {
      module_.has_memory = true;
      module_.static_bytes = number();
    } else if (keyword == "data") {
      data();
    } else if (keyword == "heap") {
      module_.heap_address = number();
    } else if (keyword == "state") {
      module_.state_address = number();
      module_.state_bytes = number();
    } else if (keyword == "array") {
      module_.static_arrays.push_back({number(), number()});
    } else if (keyword == "vectors") {
      module_.may_use_vectors = true;
    } else if (keyword == "hidden") {
      module_.hidden_classes = list([&] { return number(); });
      std::ranges::sort(module_.hidden_classes);
    } else {
      in_.fail(keyword, fmt::format("{} cannot start a declaration here", keyword));
    }
    in_.expect("\n");
  }

  void data() {
    const std::uint32_t address = number();
    const Token token = in_.word("bytes");
    const std::optional<Bytes> bytes = bytes_from_hex(in_.unquoted(token));
    if (!bytes) in_.fail(token, "bytes are written as pairs of hexadecimal digits");
    const std::size_t end = address + bytes->size();
    if (end > module_.static_bytes) in_.fail(token, "these bytes lie outside the declared memory");
    module_.data.resize(std::max(module_.data.size(), end));
    std::ranges::copy(*bytes, module_.data.begin() + address);
  }

  // Functions. An operand is first a value of its own, and a name is looked up at the end.

  Function& current() { return module_.functions[id_]; }

  ValueId add(Token site, const Instruction& instruction) {
    sites_[id_].values.add(site);
    return current().values.add(instruction);
  }

  ValueId operand() { return add(in_.word("an operand"), {}); }

  std::vector<ValueId> operands() {
    if (in_.peek() == "\n" || in_.peek() == "@") return {};
    return list([&] { return operand(); });
  }

  void function() {
    id_ = id_at<FunctionId>(find(functions_, name()));
    in_.expect("->");
    current().results = types();
    in_.expect("\n");
    values_.indices.clear();
    blocks_.indices.clear();
    targets_.clear();
    block();
    while (!in_.peek().empty() && in_.peek() != "fn") block();
    link_names();
  }

  void link_names() {
    const auto link = [&](ValueId& id) {
      const Token token = sites_[id_].values[id];
      const bool is_number = token[0] == '-' || (token[0] >= '0' && token[0] <= '9');
      if (!is_number && own_type(token) == kUnit) id = id_at<ValueId>(find(values_, token));
    };
    auto target = targets_.begin();
    for (Block& each : current().blocks) {
      for (const ValueId id : each.instructions)
        std::ranges::for_each(current().operands(id), link);
      for_each_use(each.terminator, link);
      for (Edge& out : each.terminator.edges) out.target = id_at<BlockId>(find(blocks_, *target++));
    }
  }

  void block() {
    define(blocks_, in_.word("a block"), current().blocks.size());
    Block made{.parameters = parenthesized([&] {
                 const Token token = name();
                 in_.expect(":");
                 define(values_, token, current().values.size());
                 return add(token, {.kind = Kind::Parameter, .type = type()});
               })};
    in_.expect(":");
    if (in_.peek() != "\n") made.label = module_.names.add(in_.unquoted(name()));
    in_.expect("\n");
    while (is_definition() || std::ranges::count(kExitNames, in_.peek()) == 0) {
      made.instructions.push_back(instruction());
    }
    made.terminator = terminator();
    current().blocks.add(std::move(made));
  }

  bool is_definition() const { return in_.peek(1) == ":" || in_.peek(1) == "="; }

  Instruction operation(Token word) const {
    for (auto op = Op{}; is_scalar_op(op); op = static_cast<Op>(index_of(op) + 1)) {
      if (spelling(op) == word) return {.kind = Kind::Scalar, .op = op};
    }
    const auto* const kind = std::find(&kKindNames[index_of(Kind::Select)], kKindNames.end(), word);
    if (kind == kKindNames.end()) in_.fail(word, fmt::format("there is no instruction {}", word));
    return {.kind = static_cast<Kind>(kind - kKindNames.begin())};
  }

  ValueId instruction() {
    const Token site = in_.peek();
    const ValueId id = add(site, {});
    TypeId result = kUnit;
    if (is_definition()) {
      define(values_, name(), index_of(id));
      if (in_.peek(1) == "\n") in_.fail(site, "the block before this one has no terminator");
      if (in_.accept(":")) result = type();
      in_.expect("=");
    }
    Instruction made = operation(in_.word("an instruction or a terminator"));
    made.type = result;
    std::vector<ValueId> inputs = operands();
    if (made.is_call()) {
      made.bits = current().argument_lists.size();
      current().argument_lists.push_back(std::move(inputs));
    } else {
      if (inputs.size() > made.inputs.size()) in_.fail(site, "there are too many operands");
      made.count = static_cast<std::uint8_t>(inputs.size());
      std::ranges::copy(inputs, made.inputs.begin());
    }
    detail(made);
    in_.expect("\n");
    current().values[id] = made;
    return id;
  }

  void detail(Instruction& made) {
    made.is_wild = in_.accept("wild");
    made.is_vector = in_.accept("vector");
    switch (made.kind) {
      case Kind::Check:
        in_.expect("else");
        made.index = find(errors_, name());
        break;
      case Kind::Load:
      case Kind::Store: made.bits = number("offset"); [[fallthrough]];
      case Kind::Fill: made.index = number("class"); break;
      case Kind::Copy:
        made.index = number("class");
        made.bits = number("from");
        break;
      case Kind::GetGlobal:
      case Kind::SetGlobal: made.index = reference(globals_); break;
      case Kind::Call: made.index = reference(functions_); break;
      case Kind::HostCall: made.index = reference(imports_); break;
      case Kind::Caught: made.bits = find(errors_, name()); [[fallthrough]];
      case Kind::Result: made.index = number("#"); break;
      default: break;
    }
  }

  Edge edge(std::string_view keyword = {}) {
    if (!keyword.empty()) in_.expect(keyword);
    targets_.push_back(in_.word("a block"));
    return {.arguments = parenthesized([&] { return operand(); })};
  }

  Terminator terminator() {
    const Token word = name();
    const BlockId owner = sites_[id_].exits.add(word);
    Terminator exit{static_cast<Exit>(std::ranges::find(kExitNames, word) - kExitNames.begin())};
    if (exit.kind == Exit::Raise) exit.error = id_at<ErrorTag>(find(errors_, name()));
    if (exit.kind == Exit::Jump) {
      exit.edges = {edge()};
    } else {
      exit.operands = operands();
    }
    if (exit.kind == Exit::Branch) exit.edges = {edge("then"), edge("else")};
    if (exit.kind == Exit::Switch || exit.kind == Exit::Try) {
      if (exit.operands.size() != 1) in_.fail(word, fmt::format("{} takes one operand", word));
      const std::string_view last = exit.kind == Exit::Try ? "ok" : "else";
      for (in_.expect("\n"); in_.peek() != last; in_.expect("\n")) {
        const Token key = in_.word(fmt::format("a case or `{}`", last));
        if (exit.kind == Exit::Try) exit.cases.push_back(find(errors_, key));
        if (exit.kind == Exit::Switch) sites_[id_].cases[owner].push_back(key);
        exit.edges.push_back(edge());
      }
      exit.edges.push_back(edge(last));
    }
    in_.expect("\n");
    return exit;
  }

  // Constants get their types last, since a callee or a block may be defined after its use.

  /// Unit for an integer, and for what is no constant.
  static TypeId own_type(Token token) {
    for (const TypeId of : {kBool, kHostError, kF64, kF32}) {
      const bool is_integral = token.find_first_not_of("-0123456789") == Token::npos;
      if (!is_integral && parse_constant(of, token)) return of;
    }
    return kUnit;
  }

  void type_constants(std::span<const ValueId> ids, const std::vector<TypeId>& implied) {
    for (std::size_t position = 0; position < ids.size(); ++position) {
      Instruction& value = current().values[ids[position]];
      if (value.kind != Kind::Constant) continue;
      Token token = sites_[id_].values[ids[position]];
      value.type = own_type(token);
      if (const auto suffix = token.find_first_of("iu");
          value.type == kUnit && suffix != Token::npos) {
        const auto* const found = std::ranges::find(kValueTypes, token.substr(suffix), type_name);
        if (found == kValueTypes.end()) in_.fail(token, "this suffix is no type");
        value.type = *found;
        token = token.substr(0, suffix);
      }
      if (value.type == kUnit && position < implied.size()) value.type = implied[position];
      if (value.type == kUnit) in_.fail(token, "nothing implies a type here: add one, as in 7u8");
      value.bits = constant(value.type, token);
    }
  }

  void type_constants(FunctionId id) {
    id_ = id;
    Function& code = current();
    for (const BlockId each : code.blocks.ids()) {
      for (const ValueId value : code.blocks[each].instructions) {
        type_constants(code.operands(value), implied_types(module_, code, code.values[value]));
      }
      Terminator& exit = code.blocks[each].terminator;
      type_constants(exit.operands, implied_types(module_, code, exit));
      for (const Edge& out : exit.edges) {
        type_constants(out.arguments, parameter_types(code, out.target));
      }
      for (const Token key : sites_[id].cases[each]) {
        exit.cases.push_back(constant(code.values[exit.operands[0]].type, key));
      }
    }
  }

  Tokens in_;
  Module module_;
  IdVector<FunctionId, Sites> sites_;
  Scope functions_{"function"}, imports_{"import"}, globals_{"global"}, errors_{"error"};
  // Of the function that is being read.
  FunctionId id_{};
  Scope values_{"value"}, blocks_{"block"};
  std::vector<Token> targets_;  ///< Of all its edges, in order.
};

}  // namespace

Module parse_module(std::string_view text, const std::string& file) {
  return Parser(text, file).run();
}

}  // namespace stagecraft::flow
