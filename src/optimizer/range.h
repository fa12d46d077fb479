// Sets of integers that are intervals on the circle of one bit width. Such a set needs no
// signedness, and adding a constant to it is exact even where the sum wraps.
#pragma once

#include <optional>

#include "flow/ir.h"

namespace stagecraft::optimizer {

constexpr bool is_integral(TypeId type) { return type == kBool || is_integer(type); }
constexpr Bits mask_of(TypeId type) {
  return is_integral(type) ? ~Bits{0} >> (64 - bit_width(type)) : ~Bits{0};
}

/// Never empty. The ranges given to one operation have the same width.
class Range {
 public:
  Range() = default;

  static Range all(TypeId type) { return {0, mask_of(type), mask_of(type)}; }
  static Range exactly(TypeId type, Bits bits) { return {bits, 0, mask_of(type)}; }
  /// The numbers within the bounds, wrapped to the type.
  static Range between(TypeId type, Bounds bounds);

  /// What `keep_in` left in the Parameter, or else everything.
  static Range kept_in(const flow::Instruction& parameter) {
    const Bits left_out = Bits{index_of(parameter.inputs[0])} << 32 | index_of(parameter.inputs[1]);
    return {parameter.bits, mask_of(parameter.type) - left_out, mask_of(parameter.type)};
  }
  void keep_in(flow::Instruction& parameter) const {
    parameter.bits = start_;
    parameter.inputs = {id_at<flow::ValueId>((mask_ - span_) >> 32),
                        id_at<flow::ValueId>(mask_ - span_)};
  }

  Bits start() const { return start_; }
  /// The number of members, less one.
  Bits span() const { return span_; }
  bool is_all() const { return span_ == mask_; }
  /// The least and greatest member, read as values of the type.
  Bounds bounds(TypeId type) const;

  bool contains(const Range& other) const;
  bool overlaps(const Range& other) const;

  Range shifted(Bits offset) const { return {start_ + offset, span_, mask_}; }
  /// Not for a range that holds everything.
  Range complement() const { return {start_ + span_ + 1, mask_ - span_ - 1, mask_}; }
  /// The intersection, if that is a range.
  std::optional<Range> exact_meet(const Range& other) const;
  /// A range that holds the intersection.
  Range meet(const Range& other) const;
  /// A range that holds the union.
  Range join(const Range& other) const;
  Range cast(TypeId from, TypeId to) const;

  bool operator==(const Range&) const = default;

 private:
  Range(Bits start, Bits span, Bits mask)
      : start_(span == mask ? 0 : start & mask), span_(span), mask_(mask) {}

  /// How far the other's start and end lie past this start.
  Bounds distance_to(const Range& other) const;

  Bits start_ = 0;
  Bits span_ = 0;
  Bits mask_ = 0;
};

}  // namespace stagecraft::optimizer
