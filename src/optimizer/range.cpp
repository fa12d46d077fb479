#include "optimizer/range.h"

#include <algorithm>

namespace stagecraft::optimizer {

Range Range::between(TypeId type, Bounds bounds) {
  const Number span = bounds.high - bounds.low;
  if (span < 0 || span >= mask_of(type)) return all(type);
  return {static_cast<Bits>(bounds.low), static_cast<Bits>(span), mask_of(type)};
}

Bounds Range::bounds(TypeId type) const {
  const Number low = number_of(type, normalize(type, start_));
  const Bounds limits = limits_of(type);
  return low + span_ > limits.high ? limits : Bounds{low, low + span_};
}

Bounds Range::distance_to(const Range& other) const {
  const Number distance = (other.start_ - start_) & mask_;
  return {distance, distance + other.span_};
}

bool Range::contains(const Range& other) const {
  return is_all() || distance_to(other).high <= span_;
}

bool Range::overlaps(const Range& other) const {
  const Bounds distance = distance_to(other);
  return distance.low <= span_ || distance.high > mask_;
}

std::optional<Range> Range::exact_meet(const Range& other) const {
  if (contains(other)) return other;
  if (other.contains(*this)) return *this;
  const Bounds distance = distance_to(other);
  const bool starts_inside = distance.low <= span_;
  const bool wraps_into = distance.high > mask_;
  if (starts_inside == wraps_into) return std::nullopt;
  if (starts_inside) return Range(other.start_, static_cast<Bits>(span_ - distance.low), mask_);
  return Range(start_, static_cast<Bits>(distance.high) & mask_, mask_);
}

Range Range::meet(const Range& other) const {
  return exact_meet(other).value_or(span_ < other.span_ ? *this : other);
}

Range Range::join(const Range& other) const {
  const auto extended = [](const Range& first, const Range& second) {
    const Number span =
        std::clamp<Number>(first.distance_to(second).high, first.span_, first.mask_);
    return Range(first.start_, static_cast<Bits>(span), first.mask_);
  };
  const Range from_this = extended(*this, other);
  const Range from_other = extended(other, *this);
  return from_this.span_ <= from_other.span_ ? from_this : from_other;
}

Range Range::cast(TypeId from, TypeId to) const {
  if (bit_width(to) > bit_width(from)) return between(to, bounds(from));
  return between(to, {start_, Number{start_} + span_});
}

}  // namespace stagecraft::optimizer
