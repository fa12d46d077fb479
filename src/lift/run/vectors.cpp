// The name of a SIMD instruction gives its lanes, and the scalar operation that it applies to them.
#include <fmt/core.h>

#include "lift/run/numerics.h"

namespace stagecraft::lift {
namespace {

constexpr Bits lane_mask(unsigned width) { return ~Bits{0} >> (64 - width); }

Bits lane_of(Slot vector, unsigned width, Bits lane, bool is_signed = false) {
  const Bits half = lane * width < 64 ? vector.low : vector.high;
  const Bits value = (half >> (lane * width % 64)) & lane_mask(width);
  return is_signed && value >> (width - 1) != 0 ? value | ~lane_mask(width) : value;
}

/// `lane(in, immediate, i)` gives lane i of the result.
VectorOperation by_lanes(unsigned width, auto lane) {
  return [=](const Slot* in, Slot immediate) {
    Slot out;
    for (unsigned i = 0; i < 128 / width; ++i) {
      const Bits value = lane(in, immediate, i) & lane_mask(width);
      (i * width < 64 ? out.low : out.high) |= value << (i * width % 64);
    }
    return out;
  };
}

bool has_part(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

VectorOperation replace_lane(unsigned width, unsigned vector, unsigned scalar) {
  return by_lanes(width, [=](const Slot* in, Slot lane, unsigned i) {
    return i == lane.low ? in[scalar].low : lane_of(in[vector], width, i);
  });
}

VectorOperation splat(unsigned width) {
  return by_lanes(width, [](const Slot* in, Slot, unsigned) { return in->low; });
}

/// Those whose names start with "v128.".
VectorOperation whole_vector(std::string_view name, const OpcodeInfo& info) {
  const unsigned width = 8U * info.width;
  if (name == "const") return [](const Slot*, Slot immediate) { return immediate; };
  if (name == "store") return [](const Slot* in, Slot) { return in[1]; };
  if (name == "any_true") return [](const Slot* in, Slot) { return Slot{*in != Slot{} ? 1U : 0U}; };
  if (name.starts_with("store")) {
    return [=](const Slot* in, Slot lane) { return Slot{lane_of(in[1], width, lane.low)}; };
  }
  if (name.ends_with("_lane")) return replace_lane(width, 1, 0);
  if (name.ends_with("_splat")) return splat(width);
  if (name == "load" || name.ends_with("_zero")) return [](const Slot* in, Slot) { return *in; };
  if (name.starts_with("load")) {
    const unsigned narrow = 64 / static_cast<unsigned>(name[name.find('x') + 1] - '0');
    return by_lanes(2 * narrow, [=](const Slot* in, Slot, unsigned i) {
      return lane_of(*in, narrow, i, name.ends_with("_s"));
    });
  }
  return by_lanes(64, [=](const Slot* in, Slot, unsigned i) {
    const auto half = [&](int operand) { return lane_of(in[operand], 64, i); };
    if (name == "not") return ~half(0);
    if (name == "bitselect") return (half(0) & half(2)) | (half(1) & ~half(2));
    if (name == "andnot") return half(0) & ~half(1);
    return name == "and" ? half(0) & half(1) : name == "or" ? half(0) | half(1) : half(0) ^ half(1);
  });
}

/// Those that widen: extend, extmul, extadd_pairwise and dot.
VectorOperation widening(std::string_view name, unsigned width) {
  const bool pairs = !has_part(name, "_low") && !has_part(name, "_high");
  const bool multiplies = name.starts_with("extmul") || name.starts_with("dot");
  const unsigned first = has_part(name, "_high") ? 128 / width : 0;
  return by_lanes(width, [=](const Slot* in, Slot, unsigned i) {
    const auto term = [&](unsigned lane) {
      const auto of = [&](Slot vector) {
        return lane_of(vector, width / 2, lane, name.ends_with("_s"));
      };
      return multiplies ? of(in[0]) * of(in[1]) : of(in[0]);
    };
    return pairs ? term(2 * i) + term(2 * i + 1) : term(first + i);
  });
}

/// Such as "trunc_sat_f64x2_s_zero", which applies "trunc_sat_f64_s" to the lanes that there are.
VectorOperation conversion(std::string_view type, std::string name, unsigned width) {
  const std::size_t cross = name.find('x');
  const auto count = static_cast<unsigned>(name[cross + 1] - '0');
  name.erase(cross, 2);
  for (const std::string_view part : {"_low", "_zero"}) {
    if (has_part(name, part)) name.erase(name.find(part), part.size());
  }
  const ScalarOperation scalar = scalar_operation(fmt::format("{}.{}", type, name));
  const bool takes_two = name.starts_with("narrow");
  return by_lanes(width, [=](const Slot* in, Slot, unsigned i) {
    return i < count || takes_two ? scalar(lane_of(in[i / count], 128 / count, i % count), 0) : 0;
  });
}

VectorOperation make_vector_operation(const OpcodeInfo& info) {
  const std::string_view name = info.text.substr(info.text.find('.') + 1);
  if (info.text.starts_with("v128")) return whole_vector(name, info);
  const std::string_view type = info.text.substr(0, info.text.find('x'));
  const auto width = static_cast<unsigned>(std::stoi(std::string(type.substr(1))));
  if (name == "splat") return splat(width);
  if (name == "replace_lane") return replace_lane(width, 0, 1);
  if (name.starts_with("extract")) {
    return [=](const Slot* in, Slot lane) {
      return Slot{lane_of(*in, width, lane.low, name.ends_with("_s")) &
                  lane_mask(std::max(width, 32U))};
    };
  }
  if (name == "shuffle" || name == "swizzle") {
    return by_lanes(8, [shuffles = name == "shuffle"](const Slot* in, Slot immediate, unsigned i) {
      const Bits lane = lane_of(shuffles ? immediate : in[1], 8, i);
      return shuffles || lane < 16 ? lane_of(in[lane / 16], 8, lane % 16) : 0;
    });
  }
  if (name == "all_true" || name == "bitmask") {
    return [=](const Slot* in, Slot) {
      Bits all = 1;
      Bits signs = 0;
      for (unsigned i = 0; i < 128 / width; ++i) {
        if (lane_of(*in, width, i) == 0) all = 0;
        signs |= lane_of(*in, width, i) >> (width - 1) << i;
      }
      return Slot{name == "bitmask" ? signs : all};
    };
  }
  if (name.starts_with("ext") || name.starts_with("dot")) return widening(name, width);
  if (has_part(name, "x2") || has_part(name, "x4") || has_part(name, "x8")) {
    return conversion(type, std::string(name), width);
  }
  const ScalarOperation scalar = scalar_operation(fmt::format("{}.{}", type, name));
  const std::size_t last = info.type.parameters.size() - 1;
  const bool shifts = name.starts_with("sh");
  const std::string_view stem = name.substr(0, name.find('_'));
  const bool compares = stem.size() == 2;
  return by_lanes(width, [=](const Slot* in, Slot, unsigned i) {
    const Bits result =
        scalar(lane_of(*in, width, i), shifts ? in[1].low : lane_of(in[last], width, i));
    return compares ? 0 - result : result;
  });
}

}  // namespace

const VectorOperation& vector_operation(Opcode opcode) {
  static const auto table = [] {
    std::vector<VectorOperation> operations(256);
    for (unsigned code = 0; code < operations.size(); ++code) {
      const OpcodeInfo& info = opcode_info(static_cast<Opcode>(0xfd00 | code));
      if (!info.text.empty()) operations[code] = make_vector_operation(info);
    }
    return operations;
  }();
  return table[static_cast<unsigned>(opcode) & 0xff];
}

}  // namespace stagecraft::lift
