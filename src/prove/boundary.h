// One call of an entry as the host sees it: the inputs that both sides get, and what they show.
#pragma once

#include "prove/endings.h"
#include "prove/solver.h"
#include "prove/values.h"

namespace stagecraft::prove {

inline constexpr Bits kPageBytes = lift::kPageSize;
/// A module may say that memory has run out where it would reach further than this.
inline constexpr Bits kMemoryLimit = (Bits{1} << 32) - 2 * kPageBytes;

/// An array among the arguments, or a variable of the state.
struct SharedArray {
  TypeId element{};
  Term address = nullptr;
  Term length = nullptr;
  Term size = nullptr;  ///< In bytes, in 64 bits.
  Term initial = nullptr;
  Term is_active = nullptr;  ///< An array in an enum is there only with its variant.
  bool is_writable = false;
};

class Boundary {
 public:
  /// The state lies in `own_memory`, from `state_address` on.
  Boundary(Terms& terms, const Program& source, std::size_t position, Term own_memory,
           Bits state_address);

  /// `memories` has the contents of each of `arrays`. `outcome` is the result or the payload.
  [[noreturn]] void halt(Bits code, Term outcome, const Values::Storage& storage,
                         const HostLog& log, const TermList& memories, Term has_strayed = nullptr);
  /// Logs a call of the host, and gives its number.
  Term call_host(HostLog& log, std::uint32_t import, const TermList& passed,
                 const Values::Storage& storage);
  Term host_throws(Term call) { return t.apply(kThrowsFunction, 1, {call}); }
  Term host_reply(Term call, TypeId type) {
    return t.apply(kReplyFunction, std::max(32U, width_of(type)), {call});
  }
  Term host_writes(Term call, std::size_t parameter) {
    return t.make(Kind::Given, 0, parameter, {call});
  }
  /// The types of a result or of an error's payload.
  std::vector<TypeId> outcome_types(Bits code) const;

  /// Conditions for `Comparison::replayable`, given the memory of a new instance.
  TermList replayable(Term formula, Term image);
  Trial trial(const Model& model);

  Terms& t;
  const Program& program;
  const Export entry;
  Values values{t, program.types};
  TermList leaves{};     ///< The arguments as the module gets them,
  TermList arguments{};  ///< and as the source does. The storage of each array is its position.
  Term are_valid = t.truth(true);
  std::vector<SharedArray> arrays{};  ///< Those of the arguments, then the state.
  std::size_t first_state = 0;
  Endings endings{t, 0};

 private:
  Term next_input(TypeId type, Term is_active);
  void observe_memories(const TermList& memories, TermList& seen);

  std::size_t position_;
  Term own_memory_;
  Term are_normal_ = t.truth(true);  ///< No narrow number has bits above its width.
};

/// What a model says that these addresses of a memory hold. The rest are zero.
Bytes bytes_in_model(const Model& model, const std::function<bool(Term memory)>& is_wanted,
                     Bits first, Bits count);

}  // namespace stagecraft::prove
