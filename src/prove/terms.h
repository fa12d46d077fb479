// Symbolic values. Equal terms are one node and every builder folds what it can, so static work
// runs concretely, and much of what two programs have in common never reaches the solver.
#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <stdexcept>
#include <unordered_map>
#include <vector>

#include "core/integers.h"
#include "core/ops.h"
#include "hashing/hash_index.h"

namespace stagecraft::prove {

using Clock = std::chrono::steady_clock;

/// Ends an attempt at a proof. The text is the cause.
struct Undecided : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A number is a vector of 1 to 64 bits, and one bit is a truth value. A float is its bits.
enum class Kind : std::uint8_t {
  Constant,
  Variable,
  Sum,  ///< `bits` plus the operands, which are ordered by their unscaled parts.
  // As in SMT-LIB, also for a divisor of zero and a large count.
  Mul,
  Udiv,
  Sdiv,
  Urem,
  Srem,
  And,
  Or,
  Xor,
  Shl,
  Lshr,
  Ashr,
  Equal,
  Below,  ///< Unsigned.
  Less,   ///< Signed.
  Concat,
  Ite,
  Extract,  ///< From bit `bits` up.
  Extend,
  SignExtend,
  Canonical,  ///< The float, with one NaN for all.
  Loose,      ///< The first operand, but the second if both are NaNs.
  FloatLess,
  FloatAtMost,
  Float,  ///< The FloatOperation `bits`. It takes and gives canonical floats.
  Apply,  ///< The unknown function `bits`.
  Load,   ///< (memory, address), little-endian, from a Variable, Data or Given.
  // A memory has width 0, and a byte at each address of 32 bits.
  Data,     ///< The bytes `bits`, then zeros.
  Given,    ///< What the host writes in a call, by the call's number and by `bits`.
  Store,    ///< (memory, address, value). Those at constant addresses ascend and do not overlap.
  Patch,    ///< (memory, first, count, other): within that range, the bytes of `other`.
  Shifted,  ///< (memory, distance): what lies that much higher.
  Repeat,   ///< The first `bits` bytes of a memory, over and over.
  // These give a machine's state its shape, and never reach the solver.
  Tuple,
  Key,     ///< States are merged only if their keys are the same.
  Label,   ///< Names the operand after it.
  Absent,  ///< Nothing reads this.
};

// What a term depends on.
inline constexpr std::uint8_t kInput = 1;    ///< Something that the host decides.
inline constexpr std::uint8_t kOpen = 2;     ///< A variable of a join point, or a choice.
inline constexpr std::uint8_t kChoice = 4;   ///< What an engine decides anew each time.
inline constexpr std::uint8_t kAddress = 8;  ///< Where a region of memory starts.
inline constexpr std::uint8_t kKeyed = 16;

struct Node;
using Term = const Node*;
using TermList = std::vector<Term>;

struct Node {
  Kind kind = Kind::Constant;
  std::uint8_t width = 0;
  std::uint8_t flags = 0;
  std::uint8_t zeros = 0;  ///< Low bits that are known to be zero.
  std::uint32_t id = 0;
  std::uint32_t depth = 0;
  Bits bits = 0;
  Bits low = 0;  ///< The range of its unsigned value.
  Bits high = 0;
  TermList operands{};
  mutable Term reduced = nullptr;  ///< Remembers what a Load or an Extract came to.

  Term at(std::size_t index) const { return operands[index]; }
  bool is_constant() const { return kind == Kind::Constant; }
  bool is(Bits value) const { return is_constant() && bits == value; }
  bool has(std::uint8_t any) const { return (flags & any) != 0; }
  bool is_static() const { return !has(kInput | kOpen); }
};

struct FloatOperation {
  Op op{};
  TypeId from{};
  TypeId to{};

  Bits code() const { return index_of(op) << 16 | index_of(from) << 8 | index_of(to); }
  static FloatOperation of(Bits code) {
    return {static_cast<Op>(code >> 16), id_at<TypeId>(code >> 8 & 255), id_at<TypeId>(code & 255)};
  }
};

constexpr Bits ones(unsigned width) { return width == 0 ? 0 : ~Bits{0} >> (64 - width); }
constexpr Bits sign_bit(unsigned width) { return ones(width) ^ ones(width) >> 1; }
constexpr TypeId float_type(unsigned width) { return width == 32 ? kF32 : kF64; }

class Terms {
 public:
  /// Past it, or past a limit on their number or depth, making a term throws Undecided.
  Clock::time_point deadline = Clock::time_point::max();

  /// For a loop that may make no term.
  void check_limits();

  /// Any term, folded as by the function for its kind.
  Term make(Kind kind, unsigned width, Bits bits, TermList operands);

  Term number(unsigned width, Bits bits) {
    return intern(Kind::Constant, width, bits & ones(width));
  }
  Term truth(bool value) { return number(1, value ? 1 : 0); }
  Term like(Term other, Bits bits) { return number(other->width, bits); }
  Term variable(unsigned width, std::uint8_t flags = kInput, std::uint8_t zeros = 0);
  Term apply(Bits function, unsigned width, TermList operands);

  Term add(Term left, Term right) { return combine(left, right, 1); }
  Term add(Term left, Bits right) { return add(left, like(left, right)); }
  Term sub(Term left, Term right) { return combine(left, right, ~Bits{0}); }
  Term scale(Term term, Bits factor) { return combine(like(term, 0), term, factor); }
  /// From Mul to Concat, and the comparisons of floats.
  Term binary(Kind kind, Term left, Term right);
  Term equal(Term left, Term right);
  Term below(Term left, Term right);
  Term at_most(Term left, Term right) { return invert(below(right, left)); }
  Term less(Term left, Term right);
  Term nonzero(Term term) { return invert(equal(term, like(term, 0))); }
  Term invert(Term term) { return bitwise(Kind::Xor, term, like(term, ~Bits{0})); }
  Term both(Term left, Term right) { return bitwise(Kind::And, left, right); }
  Term either(Term left, Term right) { return bitwise(Kind::Or, left, right); }
  /// Also of memories, and of tuples of one shape.
  Term ite(Term condition, Term then, Term otherwise);
  Term extract(Term term, unsigned first, unsigned width);
  /// Cuts or extends.
  Term resize(Term term, unsigned width, bool is_signed = false);

  Term canonical(Term number);
  Term float_operation(FloatOperation operation, TermList operands);

  Term data(Bytes bytes);
  const Bytes& bytes_of(Term data) const { return data_[data->bits]; }
  Term zeros() { return intern(Kind::Data, 0, 0); }
  Term load(Term memory, Term address, unsigned width);
  Term store(Term memory, Term address, Term value);
  Term patch(Term memory, Term first, Term count, Term other);
  Term shifted(Term memory, Term distance);
  Term repeat(Term memory, Bits period);

  Term tuple(TermList parts) { return intern(Kind::Tuple, 0, 0, std::move(parts)); }
  Term key(Term term) { return intern(Kind::Key, 0, 0, {term}); }
  Term label(Bits name) { return intern(Kind::Label, 0, name); }
  Term absent() { return intern(Kind::Absent, 0, 0); }

 private:
  Term intern(Kind kind, unsigned width, Bits bits, TermList operands = {});
  Term combine(Term left, Term right, Bits factor);
  Term multiply(Term left, Term right);
  Term divide(Kind kind, Term left, Term right);
  Term bitwise(Kind kind, Term left, Term right);
  Term shift(Kind kind, Term value, Term count);
  Term concat(Term high, Term low);
  Term push_extract(Term whole);
  Term compare_floats(Kind kind, Term left, Term right);
  Term push_load(Term whole);
  Term load_bytes(Term memory, Term address, unsigned width);
  /// Takes off the stores at constant addresses from `first` up, but for their parts below it.
  /// `above` gets their parts from `end` up, highest first.
  Term carve(Term memory, Bits first, Bits end, std::vector<std::pair<Bits, Term>>& above);
  Term stack_up(Term memory, const std::vector<std::pair<Bits, Term>>& above);

  std::deque<Node> nodes_;
  BasicHashIndex<std::uint32_t> index_;
  std::deque<Bytes> data_{Bytes()};
  std::uint32_t requests_ = 0;
};

/// A term as a constant factor and the rest.
inline std::pair<Term, Bits> unscaled(Term term) {
  const bool is_scaled = term->kind == Kind::Mul && term->at(1)->is_constant();
  return is_scaled ? std::pair(term->at(0), term->at(1)->bits) : std::pair(term, Bits{1});
}

constexpr Number signed_value(unsigned width, Bits bits) {
  return Number{bits} - (bits >= sign_bit(width) ? Number{1} << width : 0);
}

/// Before it wraps, with its factors read as signed. Nothing if that is huge.
std::optional<Bounds> range_of_sum(unsigned width, const TermList& parts, Bits constant);

inline bool is_cell(Term memory) {
  return memory->kind == Kind::Store && memory->at(1)->is_constant();
}

/// The start of a region of memory, if the term is just one of those plus an offset.
Term base_of(Term address);

/// Each distinct part of the terms, after its operands. Only those with one of `flags`, if given.
TermList parts_of(const TermList& roots, std::uint8_t flags = 0);

class Substitution {
 public:
  /// Only terms with one of `flags` are looked into.
  explicit Substitution(Terms& terms, std::uint8_t flags = kOpen) : t_(terms), flags_(flags) {}

  /// If set, each choice becomes a new one, as another trip through the same code needs.
  bool renews_choices = false;

  void set(Term variable, Term value) { done_[variable] = value; }
  void set(const TermList& variables, Term tuple);
  Term operator()(Term term);

 private:
  Terms& t_;
  std::uint8_t flags_;
  std::unordered_map<Term, Term> done_;
};

}  // namespace stagecraft::prove
