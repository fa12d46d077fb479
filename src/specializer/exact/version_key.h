// A version key is a source function and one pattern per argument. It is kept as bytes: the
// function, then each pattern node in pre-order as its rank and big-endian payload. Types follow
// from the function's signature, so equal bytes are equal keys, and byte order is key order.
#pragma once

#include <boost/endian/conversion.hpp>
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

/// A scalar's type fixes its rank among the lowest four, so one rank can stand for them all.
enum class Rank : std::uint8_t { Scalar, ConstantTuple, Hole, OpenTuple, Sum, SumHole };

inline void append_rank(std::string& bytes, Rank rank) { bytes.push_back(static_cast<char>(rank)); }

template <class Number>
void append_number(std::string& bytes, Number number) {
  boost::endian::native_to_big_inplace(number);
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

template <class Number>
Number take_number(std::string_view& bytes) {
  Number number = 0;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&number), sizeof number));
  return boost::endian::big_to_native(number);
}

class KeyWriter {
 public:
  explicit KeyWriter(const Context& context) : context_(context) {}

  /// Forms the key of a request, and charges for it. The accessors describe the latest one.
  void write(FunctionId function, std::span<const Partial> arguments) {
    // Paying first bounds the walk, whatever the values share.
    for (const Partial& argument : arguments)
      context_.meter.work(context_.store.walk_cost(argument));
    ++request_;
    size_ = 0;
    bytes_.clear();
    passed_.clear();
    pattern_starts_.clear();
    append_number(bytes_, index_of(function));
    for (const Partial& argument : arguments) {
      pattern_starts_.push_back(bytes_.size());
      write_pattern(argument);
    }
    pattern_starts_.push_back(bytes_.size());
    context_.meter.work(1 + size_);
  }

  const std::string& bytes() const { return bytes_; }
  /// The key's size in the cost schedule.
  std::uint64_t size() const { return size_; }
  /// What a residual call passes: the first hole of each alias.
  const std::vector<Partial>& passed() const { return passed_; }
  /// The bytes of one argument's pattern.
  std::string_view pattern(std::size_t argument) const {
    const std::size_t start = pattern_starts_[argument];
    return std::string_view(bytes_).substr(start, pattern_starts_[argument + 1] - start);
  }

 private:
  struct Alias {
    std::uint64_t request = 0;  ///< The entry counts only during this request.
    std::uint32_t number = 0;
  };

  void write_pattern(const Partial& value) {
    if (value.is_constant() && is_scalar(value.type)) return write_scalar(value);
    const bool is_sum = context_.source.types[value.type].kind == TypeKind::Sum;
    const std::uint64_t type_size = context_.facts.type_sizes[value.type];
    if (value.is_hole()) {
      append_rank(bytes_, is_sum ? Rank::SumHole : Rank::Hole);
      append_number(bytes_, alias_of(value));
      size_ += is_sum ? type_size : 1 + type_size;
      return;
    }
    const PartialStore& store = context_.store;
    if (is_sum) {
      append_rank(bytes_, Rank::Sum);
      append_number(bytes_, store.constructor(value));
      size_ += type_size;
    } else {
      append_rank(bytes_, value.is_constant() ? Rank::ConstantTuple : Rank::OpenTuple);
      ++size_;
    }
    for (std::uint32_t i = 0; i < store.field_count(value); ++i)
      write_pattern(store.field(value, i));
  }

  void write_scalar(const Partial& value) {
    append_rank(bytes_, Rank::Scalar);
    append_number(bytes_, value.type == kF64 ? canonical_bits(std::bit_cast<double>(value.bits))
                                             : value.bits);
    ++size_;
  }

  std::uint32_t alias_of(const Partial& hole) {
    if (aliases_.size() <= hole.identity) aliases_.resize(hole.identity + 1);
    Alias& alias = aliases_[hole.identity];
    if (alias.request != request_ || !context_.rules.shares_aliases) {
      alias = {request_, static_cast<std::uint32_t>(passed_.size())};
      passed_.push_back(hole);
    }
    return alias.number;
  }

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
  void read(std::string_view key) {
    rest_ = key;
    const Function& function =
        context_.source.functions[id_at<FunctionId>(take_number<std::uint32_t>(rest_))];
    values_.clear();
    parameters_.clear();
    for (const LocalId parameter : function.parameters()) {
      const Partial argument = read_pattern(function.locals[parameter].type, parameter);
      values_.push_back(argument);
    }
  }

  const std::vector<Partial>& arguments() const { return values_; }
  const std::vector<KeyParameter>& parameters() const { return parameters_; }

 private:
  Partial read_pattern(TypeId type, LocalId within) {
    const auto rank = static_cast<Rank>(take_number<std::uint8_t>(rest_));
    if (rank == Rank::Scalar) {
      context_.meter.work(1, 1);
      return Partial::scalar(type, take_number<Bits>(rest_));
    }
    if (rank == Rank::Hole || rank == Rank::SumHole) return read_hole(type, within);

    const bool is_constant = rank == Rank::ConstantTuple;
    const std::uint32_t constructor = rank == Rank::Sum ? take_number<std::uint32_t>(rest_) : 0;
    const Partial value =
        read_fields(type, constructor, is_constant || !context_.rules.keeps_static_open, within);
    context_.meter.work(is_constant ? 1 : 1 + context_.store.field_count(value),
                        context_.store.making_cost(value));
    return value;
  }

  Partial read_hole(TypeId type, LocalId within) {
    context_.meter.work(1, 1);
    const auto alias = take_number<std::uint32_t>(rest_);
    if (alias == parameters_.size()) {
      parameters_.push_back({context_.store.new_hole(type, id_at<LocalId>(alias)), within});
    }
    return parameters_[alias].hole;
  }

  Partial read_fields(TypeId type, std::uint32_t constructor, bool fold, LocalId within) {
    const std::size_t first = values_.size();
    for (const Field& field : context_.source.types.fields(type, constructor)) {
      const Partial value = read_pattern(field.type, within);
      values_.push_back(value);
    }
    const Partial whole =
        context_.store.aggregate(type, constructor, std::span(values_).subspan(first), fold);
    values_.resize(first);
    return whole;
  }

  Context context_;
  std::string_view rest_;
  std::vector<Partial> values_;  ///< The finished arguments, then the fields being read.
  std::vector<KeyParameter> parameters_;
};

}  // namespace stagecraft::exact
