#include "specializer/widening/merge.h"

#include <algorithm>
#include <utility>

#include "specializer/widening/deep_stack.h"
#include "specializer/widening/emit.h"
#include "specializer/widening/linked/addresses.h"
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
/// Without `with_holes`, it skips elements that are the same hole in both.
template <class Visit>
void for_each_pair(Attempt& attempt, const Edge& shape, const Edge& edge, bool with_holes,
                   const Visit& visit) {
  attempt.count_bookkeeping(shape.values.size());
  for (std::size_t at = 0; at < shape.values.size(); ++at) visit(shape.values[at], edge.values[at]);
  const Heap& ours = *shape.path.heap;
  const Heap& theirs = *edge.path.heap;
  if (&ours == &theirs && !(with_holes && ours.may_have_holes)) return;
  const Elements::Visit element = [&](std::uint32_t, const Partial& left, const Partial& right) {
    attempt.count_bookkeeping(1);
    visit(left, right);
  };
  for (std::size_t at = 0; at < ours.arrays.size(); ++at) {
    ours.arrays[at].elements.compare(theirs.arrays[at].elements, with_holes, element);
  }
  for (std::size_t at = 0; at < ours.cells.size(); ++at) {
    ours.cells[at].compare(theirs.cells[at], with_holes, element);
  }
  ours.memory.compare(theirs.memory,
                      [&](const Partial& left, const Partial& right) { element(0, left, right); });
}

/// A hole stands for no missing fact, and for a pointer into the registers only if it says so.
bool covers_lifted(const Attempt& attempt, const Partial& shape, const Partial& value) {
  return !is_unset(value) &&
         (may_reach_registers(attempt, shape) || !may_reach_registers(attempt, value));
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

/// Collects the parts of `value` that stand where `shape` has a hole from `first` on.
void collect_bindings(const Store& store, const Partial& shape, const Partial& value, LocalId first,
                      std::vector<Binding>& bindings) {
  if (!shape.has_holes) return;
  if (shape.is_hole()) {
    if (shape.local() >= first) bindings.push_back({shape.local(), value});
    return;
  }
  for (std::uint32_t at = 0; at < store.count(shape); ++at) {
    collect_bindings(store, store.field(shape, at), store.field(value, at), first, bindings);
  }
}

std::vector<Binding> bindings_for(Attempt& attempt, const Edge& shape, const Edge& edge,
                                  bool with_holes, LocalId first = {}) {
  std::vector<Binding> bindings;
  for_each_pair(attempt, shape, edge, with_holes, [&](const Partial& ours, const Partial& theirs) {
    collect_bindings(attempt.store, ours, theirs, first, bindings);
  });
  return bindings;
}

std::vector<Operand> operands_for(Attempt& attempt, const Path& path,
                                  std::span<const Binding> bindings) {
  std::vector<Operand> operands;
  operands.reserve(bindings.size());
  for (const Binding& each : bindings)
    operands.push_back(materialize(attempt, path, each.value, {}));
  return operands;
}

void pass_and_jump(Attempt& attempt, const Path& path, std::span<const Binding> bindings,
                   BlockId target) {
  attempt.draft.terminate(path.block, Exit::Jump, {}, operands_for(attempt, path, bindings),
                          {&target, 1});
}

void open_block(Attempt& attempt, Edge& shape, std::span<const Binding> holes) {
  std::vector<LocalId> parameters;
  for (const Binding& each : holes) parameters.push_back(each.hole);
  attempt.charge(Counter::Variants);
  attempt.charge(Counter::DynamicParameters, parameters.size());
  shape.path.block = attempt.draft.add_block(parameters);
  shape.path.is_certain = false;
}

bool same_kind(const HeapArray& one, const HeapArray& other) {
  return one.site.type == other.site.type && one.elements.same_extent(other.elements);
}

/// Generalizes a shape until it covers other edges too.
class Widener {
 public:
  using Variables = std::map<std::pair<Trail, TypeId>, LocalId>;

  /// With Cause::Widened, every hole becomes a parameter or, if there are any, one of `variables`.
  Widener(Attempt& attempt, const Plan& plan, Cause cause, Variables* variables, bool with_holes)
      : attempt_(attempt),
        plan_(plan),
        cause_(cause),
        variables_(variables),
        with_holes_(with_holes),
        first_parameter_(id_at<LocalId>(attempt.draft.locals.size())) {}

  LocalId first_parameter() const { return first_parameter_; }

  /// With `before`, the shape is a copy of the edge, and takes over the elements that it shares.
  void widen(Edge& shape, const Edge& edge, const Heap* before = nullptr) {
    const std::vector<LocalId>& live = plan_.blocks[shape.target].live;
    for (std::size_t at = 0; at < shape.values.size(); ++at) {
      const Local& local = plan_.function.locals[live[at]];
      shape.values[at] = widen(shape.values[at], edge.values[at], {index_of(live[at]), 0},
                               local.name, local.origin);
    }
    const Heap& ours = *shape.path.heap;
    if (&ours != edge.path.heap.get() ||
        ((with_holes_ || before != nullptr) && ours.may_have_holes && &ours != before)) {
      shape.path.heap = std::make_shared<Heap>(widen(ours, *edge.path.heap, before));
    }
  }

 private:
  Partial widen(const Partial& ours, const Partial& theirs, const Trail& place, NameId name,
                OriginId origin) {
    const Store& store = attempt_.store;
    if (same(ours, theirs) && (!ours.has_holes || cause_ == Cause::Merged)) return ours;
    const bool is_marked =
        may_reach_registers(attempt_, ours) || may_reach_registers(attempt_, theirs);
    const auto marked = [&](LocalId local) {
      if (is_marked) attempt_.tracking.edit_note(local).may_reach_registers = true;
      return Partial::hole(ours.type, local);
    };
    if (variables_ == nullptr && ours.is_hole() && ours.local() >= first_parameter_)
      return marked(ours.local());
    if (same_constructor(store, ours, theirs)) {
      check_stack();
      const std::uint32_t constructor = store.constructor(ours);
      std::vector<Partial> fields;
      bool is_same = variables_ != nullptr;
      for (std::uint32_t at = 0; at < store.count(ours); ++at) {
        const Trail inner = variables_ != nullptr ? place.then(Trail{constructor, at}) : place;
        fields.push_back(
            widen(store.field(ours, at), store.field(theirs, at), inner, name, origin));
        is_same = is_same && same(fields.back(), store.field(ours, at));
      }
      return is_same ? ours : make_aggregate(attempt_, ours.type, constructor, fields);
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
    if (variables_ == nullptr) return marked(make_local(attempt_, local));
    local.is_variable = true;
    const auto [variable, is_new] =
        variables_->try_emplace({is_marked ? place.then(0) : place, ours.type});
    if (is_new) variable->second = make_local(attempt_, local);
    return marked(variable->second);
  }

  Heap widen(const Heap& ours, const Heap& theirs, const Heap* before) {
    const std::size_t shared = std::min(ours.arrays.size(), theirs.arrays.size());
    if (ours.arrays.size() != theirs.arrays.size()) {
      escape(attempt_, (ours.arrays.size() > shared ? ours : theirs).arrays.back(), kPathsDiffer);
    }
    if (ours.cells.size() != theirs.cells.size()) escape(attempt_, kCellSite, kNone, kCellsDiffer);
    Heap heap = ours;
    for (std::size_t at = 0; at < shared; ++at) {
      HeapArray& array = heap.arrays[at];
      const HeapArray& other = theirs.arrays[at];
      if (!same_kind(array, other)) escape(attempt_, array, kPathsDiffer);
      array.is_state |= other.is_state;
      const bool is_shared =
          before != nullptr && at < before->arrays.size() && same_kind(array, before->arrays[at]);
      array.elements = is_shared
                           ? follow(before->arrays[at].elements, array, 2 * at + 1)
                           : widen(array.elements, other.elements, with_holes_ || before != nullptr,
                                   array.site, array.open_mark, 2 * at + 1);
      heap.may_have_holes |= array.elements.has_holes();
    }
    for (std::size_t at = 0; at < heap.cells.size(); ++at) {
      heap.cells[at] = widen(ours.cells[at], theirs.cells[at], with_holes_ || before != nullptr,
                             kCellSite, kNone, 2 * at + 2);
      heap.may_have_holes |= heap.cells[at].has_holes();
    }
    const Memory::Widen word = [&](const Partial& left, const Partial& right, const Word& at) {
      const Partial both = widen(left, right, {at.address().bits, UINT64_MAX}, {}, {});
      if (both.is_hole() && both.local() >= first_parameter_ && at.offset != UINT32_MAX)
        attempt_.tracking.edit_note(both.local()).word = at;
      return both;
    };
    heap.memory = before != nullptr ? ours.memory.renamed(before->memory, word)
                                    : ours.memory.meet(theirs.memory, word);
    return heap;
  }

  Elements widen(const Elements& ours, const Elements& theirs, bool with_holes, const Site& site,
                 std::uint32_t open_mark, std::uint64_t number) {
    Elements elements = ours;
    ours.compare(theirs, with_holes,
                 [&](std::uint32_t index, const Partial& left, const Partial& right) {
                   if (ours.length() > attempt_.job.allowances.register_array_length) {
                     escape(attempt_, site, open_mark, "it is too large to hold in variables");
                   }
                   elements.set(index, widen(left, right, {index, number}, site.name, site.origin));
                 });
    return elements;
  }

  /// The array's elements with variables for holes, as changes to those of an earlier shape.
  Elements follow(const Elements& before, const HeapArray& array, std::uint64_t number) {
    Elements elements = before;
    before.compare(
        array.elements, false, [&](std::uint32_t index, const Partial&, const Partial& now) {
          elements.set(index, widen(now, now, {index, number}, array.site.name, array.site.origin));
        });
    return elements;
  }

  Attempt& attempt_;
  const Plan& plan_;
  Cause cause_;
  Variables* variables_;
  bool with_holes_;
  LocalId first_parameter_;
};

Partial blurred(Attempt& attempt, const Partial& value) {
  if (value.is_known() && is_scalar(value.type)) {
    return Partial::hole(value.type,
                         make_local(attempt, {.type = value.type, .cause = Cause::Widened}));
  }
  if (value.kind != Partial::Kind::Aggregate || attempt.types.holds_tree(value.type)) return value;
  std::vector<Partial> fields;
  for (std::uint32_t at = 0; at < attempt.store.count(value); ++at) {
    fields.push_back(blurred(attempt, attempt.store.field(value, at)));
  }
  return make_aggregate(attempt, value.type, attempt.store.constructor(value), fields);
}

/// Whether the value may hold an array from `first` on. A tree is not searched.
bool refers_from(const Attempt& attempt, const Partial& value, std::size_t first) {
  if (!attempt.store.has_slots(value)) return false;
  if (attempt.types.holds_tree(value.type)) return true;
  if (value.kind == Partial::Kind::Slot) return slot_index(value) >= first;
  for (std::uint32_t at = 0; at < attempt.store.count(value); ++at) {
    if (refers_from(attempt, attempt.store.field(value, at), first)) return true;
  }
  return false;
}

/// An error leaves behind the arrays of the calls that it ends. Those that a caller holds were made
/// before the paths parted, and so are among the first, on which all agree.
void drop_dead_arrays(const Attempt& attempt, std::span<Edge> edges) {
  const std::vector<HeapArray>& first = edges.front().path.heap->arrays;
  std::size_t shared = first.size();
  for (const Edge& edge : edges.subspan(1)) {
    const auto end = std::ranges::mismatch(first, edge.path.heap->arrays, same_kind).in1;
    shared = std::min<std::size_t>(shared, end - first.begin());
  }
  const auto has_more = [&](const Edge& edge) { return edge.path.heap->arrays.size() > shared; };
  const auto needs_more = [&](const Edge& edge) {
    return std::ranges::any_of(
               edge.values,
               [&](const Partial& value) { return refers_from(attempt, value, shared); }) ||
           std::ranges::any_of(edge.path.heap->arrays, [&](const HeapArray& array) {
             return attempt.types.holds_tree(array.site.type) ||
                    attempt.types.is_nested(array.site.type);
           });
  };
  for (Edge& edge : edges) {
    if (!has_more(edge) || needs_more(edge)) continue;
    std::vector<HeapArray>& arrays = unshare(edge.path.heap).arrays;
    arrays.erase(arrays.begin() + static_cast<std::ptrdiff_t>(shared), arrays.end());
  }
}

}  // namespace

Edge merge_paths(Attempt& attempt, const Plan& plan, std::span<Edge> edges) {
  if (edges.size() == 1) return std::move(edges.front());
  if (attempt.job.allowances.drops_dead_arrays != 0) drop_dead_arrays(attempt, edges);
  // Only the clock of a released policy needs to see the holes that all paths share.
  const bool with_holes = attempt.job.allowances.bookkeeping_ticks != 0;
  Widener widener(attempt, plan, Cause::Merged, nullptr, with_holes);
  Edge shape = edges.front();
  for (const Edge& edge : edges.subspan(1)) widener.widen(shape, edge);
  const auto bindings = [&](const Edge& edge) {
    return bindings_for(attempt, shape, edge, with_holes, widener.first_parameter());
  };
  open_block(attempt, shape, bindings(with_holes ? shape : edges.front()));
  for (const Edge& edge : edges)
    pass_and_jump(attempt, edge.path, bindings(edge), shape.path.block);
  return shape;
}

bool same_layout(const Edge& left, const Edge& right) {
  const Heap& ours = *left.path.heap;
  const Heap& theirs = *right.path.heap;
  return left.target == right.target && left.values.size() == right.values.size() &&
         (&ours == &theirs || (ours.cells.size() == theirs.cells.size() &&
                               std::ranges::equal(ours.arrays, theirs.arrays, same_kind)));
}

Edge Shapes::of(const Edge& edge, const Edge* before) {
  static const Heap nothing;
  Edge shape = edge;
  Widener(attempt_, plan_, Cause::Widened, &variables_, false)
      .widen(shape, edge, before != nullptr ? before->path.heap.get() : &nothing);
  return shape;
}

Edge Shapes::widen(const Edge& shape, const Edge& edge) {
  Edge wider = shape;
  Widener(attempt_, plan_, Cause::Widened, has_variables_ ? &variables_ : nullptr, !has_variables_)
      .widen(wider, edge);
  open_block(attempt_, wider, has_variables_ ? std::vector<Binding>{} : bindings(wider, wider));
  return wider;
}

Edge Shapes::open(const Edge& edge, const Edge* before, const Edge* hint) {
  if (!has_variables_) return widen(edge, hint != nullptr ? *hint : edge);
  Edge shape = of(edge, before);
  if (hint != nullptr) return widen(shape, *hint);
  open_block(attempt_, shape, {});
  return shape;
}

bool Shapes::covers(const Edge& shape, const Edge& edge) const {
  if (!same_layout(shape, edge)) return false;
  bool is_covered = true;
  for_each_pair(
      attempt_, shape, edge, !has_variables_, [&](const Partial& ours, const Partial& theirs) {
        is_covered = is_covered && covers_value(attempt_.store, ours, theirs) &&
                     (!attempt_.job.source.linkage || covers_lifted(attempt_, ours, theirs));
      });
  return is_covered;
}

std::vector<Binding> Shapes::bindings(const Edge& shape, const Edge& edge) const {
  std::vector<Binding> found = bindings_for(attempt_, shape, edge, !has_variables_);
  std::erase_if(found, [&](const Binding& each) {
    return has_variables_ && each.value.is_hole() &&
           materialize(attempt_, edge.path, each.value, {}).local_id() == each.hole;
  });
  return found;
}

void Shapes::jump(const Edge& shape, const Edge& edge) const {
  (has_variables_ ? assign_and_jump : pass_and_jump)(attempt_, edge.path, bindings(shape, edge),
                                                     shape.path.block);
}

void assign_and_jump(Attempt& attempt, const Path& path, std::span<const Binding> bindings,
                     BlockId target) {
  Draft& draft = attempt.draft;
  attempt.charge(Counter::DynamicParameters, bindings.size());
  const std::vector<Operand> operands = operands_for(attempt, path, bindings);
  for (std::size_t at = 0; at < bindings.size(); ++at) {
    draft.append(path.block, {.is_removable = true,
                              .result = bindings[at].hole,
                              .index = at + 1 == bindings.size() ? 1U : 0U,
                              .operands = draft.operands.add({&operands[at], 1})});
  }
  draft.terminate(path.block, Exit::Jump, {}, {}, {&target, 1});
}

Edge without_details(Attempt& attempt, const Relevance& relevance, const Edge& shape, Edge edge) {
  if (!same_layout(shape, edge)) return edge;
  const std::vector<LocalId>& parameters = relevance.plan->function.blocks[edge.target].parameters;
  for (std::size_t at = 0; at < parameters.size(); ++at) {
    if (relevance.masks[parameters[at]] == 0) edge.values[at] = blurred(attempt, edge.values[at]);
  }
  Heap& heap = unshare(edge.path.heap);
  for (std::size_t at = 0; at < heap.arrays.size(); ++at) {
    Elements& elements = heap.arrays[at].elements;
    bool is_forgotten = false;
    shape.path.heap->arrays[at].elements.compare(
        elements, false, [&](std::uint32_t, const Partial& ours, const Partial& theirs) {
          is_forgotten |= !covers_value(attempt.store, ours, theirs);
        });
    if (!is_forgotten || heap.arrays[at].site.is_needed ||
        elements.length() > attempt.job.allowances.register_array_length)
      continue;
    for (std::uint32_t index = 0; index < elements.length(); ++index) {
      elements.set(index, blurred(attempt, elements.get(index)));
    }
  }
  return edge;
}

}  // namespace stagecraft::widening
