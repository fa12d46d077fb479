// A version key is a source function and one pattern per argument. It is kept as bytes: the
// function, then each pattern node in pre-order as its rank and big-endian payload. Types follow
// from the function's signature, so equal bytes are equal keys, and byte order is key order.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "specializer/exact/meter.h"
#include "specializer/exact/partial.h"
#include "specializer/exact/source_facts.h"

namespace stagecraft::exact {

/// What the parts of the exact strategy share during one run.
struct Context {
  const Program& source;
  const ExactRules& rules;
  const SourceFacts& facts;
  Meter& meter;
  PartialStore& store;
};

class KeyWriter {
 public:
  explicit KeyWriter(const Context& context) : context_(context) {}

  /// Forms the key of a request, and charges for it. The accessors describe the latest one.
  void write(FunctionId function, std::span<const Partial> arguments);

  const std::string& bytes() const { return bytes_; }
  /// The key's size in the cost schedule.
  std::uint64_t size() const { return size_; }
  /// What a residual call passes: the first hole of each alias.
  const std::vector<Partial>& passed() const { return passed_; }
  /// The bytes of one argument's pattern.
  std::string_view pattern(std::size_t argument) const;

 private:
  struct Alias {
    std::uint64_t request = 0;  ///< The entry counts only during this request.
    std::uint32_t number = 0;
  };

  void write_pattern(const Partial& value);
  void write_scalar(const Partial& value);
  std::uint32_t alias_of(const Partial& hole);

  Context context_;
  std::string bytes_;
  std::vector<std::size_t> pattern_starts_;
  std::uint64_t size_ = 0;
  std::vector<Partial> passed_;
  std::vector<Alias> aliases_;  ///< By hole identity.
  std::uint64_t request_ = 0;
};

/// A residual parameter. The hole of alias `i` sits in residual local `i`.
struct KeyParameter {
  Partial hole{};
  LocalId within{};  ///< The source parameter in whose pattern it first occurs.
};

class KeyReader {
 public:
  explicit KeyReader(const Context& context) : context_(context) {}

  /// Rebuilds the arguments of a version, and charges for it.
  void read(std::string_view key);

  const std::vector<Partial>& arguments() const { return values_; }
  const std::vector<KeyParameter>& parameters() const { return parameters_; }

 private:
  Partial read_pattern(TypeId type, LocalId within);
  Partial read_hole(TypeId type, LocalId within);
  Partial read_fields(TypeId type, std::uint32_t constructor, bool fold, LocalId within);

  Context context_;
  std::string_view rest_;
  std::vector<Partial> values_;  ///< The finished arguments, then the fields being read.
  std::vector<KeyParameter> parameters_;
};

}  // namespace stagecraft::exact
