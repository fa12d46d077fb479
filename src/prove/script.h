// Terms as a script of SMT-LIB. Every name in it is made of numbers, so no user's text gets there.
#pragma once

#include <set>
#include <string>

#include "prove/terms.h"

namespace stagecraft::prove {

/// The lower ones are much quicker and admit more, so only their "never" is final.
enum class Precision : std::uint8_t {
  Coarse,    ///< In a formula with very many operations on floats, each result is a variable.
  Abstract,  ///< Rounding, and products and quotients of unknowns, are unknown functions.
  Exact,
};

bool is_abstracted(Term term);

/// What the two ways of writing numbers share.
class Script {
 public:
  explicit Script(Terms& terms) : t_(terms) {}
  virtual ~Script() = default;

  /// It asks for the values of w0, w1 and so on, which are those of `wanted`.
  std::string write(Term formula, const TermList& wanted);

 protected:
  virtual std::string definitions() const = 0;
  virtual std::string check() const = 0;
  virtual std::string sort(unsigned width) const = 0;
  virtual std::string number(unsigned width, Bits bits) const = 0;
  /// Of any term but a constant, a variable, a load and an Apply.
  virtual std::string expression(Term term) = 0;
  virtual std::string below(const std::string& left, const std::string& right) const = 0;
  /// Says that something unknown is a number of that width, and no more than `most`.
  virtual void bound(const std::string& text, unsigned width, Bits most) = 0;
  /// The lowest part comes first.
  virtual std::string join(const std::vector<std::string>& parts, unsigned width) const = 0;

  std::string name(Term term) const;
  std::string call(const std::string& function, Term term) const;
  std::string unknown_function(Term term);

  Terms& t_;
  std::string facts_;

 private:
  std::string declare(const std::string& symbol, const std::vector<unsigned>& from, unsigned to);
  std::string table(Term load);
  std::string load(Term term);

  std::set<std::string> declared_;
  std::string declarations_;
  std::unordered_map<Bits, unsigned> cell_widths_;  ///< In which each memory can be read.
};

std::string write_with_bits(Terms& terms, Term formula, const TermList& wanted,
                            Precision precision);

/// Sums and bounds are far easier with integers than with bits. This is Abstract, and more so if
/// `is_loose`: it has then taken some operation on bits for an unknown function too.
std::string write_with_integers(Terms& terms, Term formula, const TermList& wanted, bool& is_loose);

}  // namespace stagecraft::prove
