#include "specializer/widening/merge.h"

#include <algorithm>
#include <utility>

#include "specializer/widening/deep_stack.h"
#include "specializer/widening/emit.h"
#include "specializer/widening/refusals.h"

namespace stagecraft::widening {
namespace {

constexpr std::string_view kPathsDiffer = "paths that meet hold different arrays";
constexpr std::string_view kCellsDiffer = "paths that meet hold different cells";

bool same_constructor(const Store& store, const Partial& left, const Partial& right) {
  return left.kind == Partial::Kind::Aggregate && right.kind == Partial::Kind::Aggregate &&
         store.constructor(left) == store.constructor(right);
}

/// Visits the pairs of values, of a shape and an edge with the same layout, that may not be equal.
template <class Visit>
void for_each_pair(Attempt& attempt, const Edge& shape, const Edge& edge, const Visit& visit) {
  attempt.count_bookkeeping(shape.values.size());
  for (std::size_t at = 0; at < shape.values.size(); ++at) visit(shape.values[at], edge.values[at]);
  const Heap& ours = *shape.path.heap;
  const Heap& theirs = *edge.path.heap;
  if (&ours == &theirs && !ours.may_have_holes) return;
  const Elements::Visit element = [&](std::uint32_t, const Partial& left, const Partial& right) {
    attempt.count_bookkeeping(1);
    visit(left, right);
  };
  for (std::size_t at = 0; at < ours.arrays.size(); ++at) {
    ours.arrays[at].elements.compare(theirs.arrays[at].elements, element);
  }
  for (std::size_t at = 0; at < ours.cells.size(); ++at) {
    ours.cells[at].compare(theirs.cells[at], element);
  }
}

bool covers_value(const Store& store, const Partial& shape, const Partial& value) {
  if (shape.is_hole()) return true;
  if (!shape.has_holes) return same(shape, value);
  if (!same_constructor(store, shape, value)) return false;
  check_stack();
  for (std::uint32_t at = 0; at < store.count(shape); ++at) {
    if (!covers_value(store, store.field(shape, at), store.field(value, at))) return false;
  }
  return true;
}

/// Collects the parts of `value` that stand where `shape` has a hole from `first_parameter` on.
void collect_arguments(const Store& store, const Partial& shape, const Partial& value,
                       LocalId first_parameter, std::vector<Partial>& arguments) {
  if (!shape.has_holes) return;
  if (shape.is_hole()) {
    if (shape.local() >= first_parameter) arguments.push_back(value);
    return;
  }
  for (std::uint32_t at = 0; at < store.count(shape); ++at) {
    collect_arguments(store, store.field(shape, at), store.field(value, at), first_parameter,
                      arguments);
  }
}

std::vector<Partial> arguments_for(Attempt& attempt, const Edge& shape, const Edge& edge,
                                   LocalId first_parameter) {
  std::vector<Partial> arguments;
  for_each_pair(attempt, shape, edge, [&](const Partial& ours, const Partial& theirs) {
    collect_arguments(attempt.store, ours, theirs, first_parameter, arguments);
  });
  return arguments;
}

void jump(Attempt& attempt, const Edge& shape, const Edge& edge, LocalId first_parameter) {
  const std::vector<Operand> operands =
      materialize(attempt, edge.path, arguments_for(attempt, shape, edge, first_parameter), {});
  attempt.draft.terminate(edge.path.block, Exit::Jump, {}, operands, {&shape.path.block, 1});
}

/// Generalizes a shape until it covers other edges too.
class Widener {
 public:
  /// With Cause::Widened, every hole becomes a parameter.
  Widener(Attempt& attempt, const Plan& plan, Cause cause)
      : attempt_(attempt),
        plan_(plan),
        cause_(cause),
        first_parameter_(id_at<LocalId>(attempt.draft.locals.size())) {}

  LocalId first_parameter() const { return first_parameter_; }

  void widen(Edge& shape, const Edge& edge) {
    const std::vector<LocalId>& live = plan_.blocks[shape.target].live;
    for (std::size_t at = 0; at < shape.values.size(); ++at) {
      const Local& local = plan_.function.locals[live[at]];
      shape.values[at] = widen(shape.values[at], edge.values[at], local.name, local.origin);
    }
    if (shape.path.heap != edge.path.heap || shape.path.heap->may_have_holes) {
      shape.path.heap = std::make_shared<Heap>(widen(*shape.path.heap, *edge.path.heap));
    }
  }

  /// Gives the shape a block of its own.
  void open_block(Edge& shape) {
    std::vector<LocalId> parameters;
    for (const Partial& hole : arguments_for(attempt_, shape, shape, first_parameter_)) {
      parameters.push_back(hole.local());
    }
    attempt_.charge(Counter::Variants);
    attempt_.charge(Counter::DynamicParameters, parameters.size());
    shape.path.block = attempt_.draft.add_block(parameters);
    shape.path.is_certain = false;
  }

 private:
  Partial widen(const Partial& ours, const Partial& theirs, NameId name, OriginId origin) {
    const Store& store = attempt_.store;
    if (same(ours, theirs) && (!ours.has_holes || cause_ == Cause::Merged)) return ours;
    if (ours.is_hole() && ours.local() >= first_parameter_) return ours;
    if (same_constructor(store, ours, theirs)) {
      check_stack();
      std::vector<Partial> fields;
      for (std::uint32_t at = 0; at < store.count(ours); ++at) {
        fields.push_back(widen(store.field(ours, at), store.field(theirs, at), name, origin));
      }
      return make_aggregate(attempt_, ours.type, store.constructor(ours), fields);
    }
    if (ours.is_known() && ours.type == kCell) escape(attempt_, kCellSite, kNone, kCellsDiffer);
    if (attempt_.types.holds_tree(ours.type)) {
      refuse_dynamic_tree(attempt_, ours.type, origin, kNo<LocalId>,
                          "paths that meet disagree on it");
    }
    DraftLocal local{ours.type, name, origin, cause_};
    if (const Partial& dynamic = ours.is_hole() ? ours : theirs; dynamic.is_hole()) {
      local.source = dynamic.local();
    }
    if (ours.is_hole() && theirs.is_hole()) local.cause = Cause::Carried;
    return Partial::hole(ours.type, make_local(attempt_, local));
  }

  Heap widen(const Heap& ours, const Heap& theirs) {
    const std::size_t shared = std::min(ours.arrays.size(), theirs.arrays.size());
    if (ours.arrays.size() != theirs.arrays.size()) {
      escape(attempt_, (ours.arrays.size() > shared ? ours : theirs).arrays.back(), kPathsDiffer);
    }
    if (ours.cells.size() != theirs.cells.size()) escape(attempt_, kCellSite, kNone, kCellsDiffer);
    Heap heap = ours;
    for (std::size_t at = 0; at < shared; ++at) {
      HeapArray& array = heap.arrays[at];
      const HeapArray& other = theirs.arrays[at];
      if (array.site.type != other.site.type || !array.elements.same_extent(other.elements)) {
        escape(attempt_, array, kPathsDiffer);
      }
      array.is_state |= other.is_state;
      array.elements = widen(ours.arrays[at].elements, other.elements, array.site, array.open_mark);
      heap.may_have_holes |= array.elements.has_holes();
    }
    for (std::size_t at = 0; at < heap.cells.size(); ++at) {
      heap.cells[at] = widen(ours.cells[at], theirs.cells[at], kCellSite, kNone);
      heap.may_have_holes |= heap.cells[at].has_holes();
    }
    return heap;
  }

  Elements widen(const Elements& ours, const Elements& theirs, const Site& site,
                 std::uint32_t open_mark) {
    Elements elements = ours;
    ours.compare(theirs, [&](std::uint32_t index, const Partial& left, const Partial& right) {
      if (ours.length() > attempt_.job.allowances.register_array_length) {
        escape(attempt_, site, open_mark, "it is too large to hold in variables");
      }
      elements.set(index, widen(left, right, site.name, site.origin));
    });
    return elements;
  }

  Attempt& attempt_;
  const Plan& plan_;
  Cause cause_;
  LocalId first_parameter_;
};

}  // namespace

Edge merge_paths(Attempt& attempt, const Plan& plan, std::span<Edge> edges) {
  if (edges.size() == 1) return std::move(edges.front());
  Widener widener(attempt, plan, Cause::Merged);
  Edge shape = edges.front();
  for (const Edge& edge : edges.subspan(1)) widener.widen(shape, edge);
  widener.open_block(shape);
  for (const Edge& edge : edges) jump(attempt, shape, edge, widener.first_parameter());
  return shape;
}

Edge widen_version(Attempt& attempt, const Plan& plan, const Edge& shape, const Edge& edge) {
  Widener widener(attempt, plan, Cause::Widened);
  Edge wider = shape;
  widener.widen(wider, edge);
  widener.open_block(wider);
  return wider;
}

bool same_layout(const Edge& left, const Edge& right) {
  const Heap& ours = *left.path.heap;
  const Heap& theirs = *right.path.heap;
  const auto same_array = [](const HeapArray& one, const HeapArray& other) {
    return one.site.type == other.site.type && one.elements.same_extent(other.elements);
  };
  return left.target == right.target && left.values.size() == right.values.size() &&
         (&ours == &theirs || (ours.cells.size() == theirs.cells.size() &&
                               std::ranges::equal(ours.arrays, theirs.arrays, same_array)));
}

bool covers(Attempt& attempt, const Edge& shape, const Edge& edge) {
  if (!same_layout(shape, edge)) return false;
  bool is_covered = true;
  for_each_pair(attempt, shape, edge, [&](const Partial& ours, const Partial& theirs) {
    is_covered = is_covered && covers_value(attempt.store, ours, theirs);
  });
  return is_covered;
}

std::vector<Partial> version_arguments(Attempt& attempt, const Edge& shape, const Edge& edge) {
  return arguments_for(attempt, shape, edge, LocalId{0});
}

void jump_to_version(Attempt& attempt, const Edge& shape, const Edge& edge) {
  jump(attempt, shape, edge, LocalId{0});
}

}  // namespace stagecraft::widening
