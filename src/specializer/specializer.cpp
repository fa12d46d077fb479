#include "specializer/specializer.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/analysis.h"
#include "core/codec.h"
#include "core/verifier.h"
#include "policy/admission.h"
#include "policy/budgets.h"
#include "policy/identity.h"
#include "specializer/exact/exact.h"
#include "specializer/sharing.h"
#include "specializer/widening/widening.h"

namespace stagecraft {
namespace {

/// A limit on the residual, and the budget field that sets it.
struct ResidualLimit {
  const char* refusal;
  std::string field;
  std::uint64_t value;
  std::uint64_t cap;
  Counter counter;
};

/// The lesser of the policy's own limit and that of R0-A, of those that the policy reads.
ResidualLimit residual_limit(const Policy& policy, const Budgets& budgets, Counter counter) {
  const bool of_nodes = counter == Counter::ResidualNodes;
  const char* refusal = of_nodes ? "ResidualNodeBudgetExceeded" : "ResidualByteBudgetExceeded";
  const UpstreamField<R0Budget>& field = kR0Fields[of_nodes ? 3 : 4];
  const std::uint64_t upstream = budgets.r0a.*field.member;
  const bool has_own = policy.caps[counter] != 0;
  if (has_own && (policy.strategy != Strategy::Exact || budgets.r1[counter] <= upstream)) {
    return {refusal, std::string(field.name), budgets.r1[counter], policy.caps[counter], counter};
  }
  return {refusal, fmt::format("r0a.{}", field.name), upstream, field.cap, counter};
}

void check_residual_size(const Program& source, const ResidualLimit& limit, std::uint64_t size) {
  if (size <= limit.value) return;
  std::string remedy = advice_on_raising(limit.field, limit.value, limit.cap);
  const auto roomy = std::ranges::find_if(
      policies(), [&](const Policy& policy) { return policy.caps[limit.counter] >= size; });
  if (size > limit.cap && roomy != policies().end()) {
    remedy = fmt::format("the first policy whose cap on it is that high is {}", roomy->name);
  }
  refuse(limit.refusal,
         fmt::format("the residual of function {} exceeds budget {} of {}: it needs at least {}",
                     function_name(source, source.entry), limit.field, limit.value, size),
         place_in_function(source, source.entry), remedy);
}

/// P1V0 spells out the type of every parameter and Let, so a residual of few nodes can be too large
/// to encode. This much of its size is known beforehand.
std::uint64_t spelled_type_bytes(const Program& residual) {
  IdVector<TypeId, std::uint64_t> sizes(residual.types.size());
  const auto size_of = [&](const Local& local) {
    if (sizes[local.type] == 0) {
      Writer writer;
      write_p1v0_type(writer, residual.types, local.type);
      sizes[local.type] = writer.bytes().size();
    }
    return sizes[local.type];
  };
  std::uint64_t total = 0;
  for (const Function& function : residual.functions) {
    for (const LocalId parameter : function.parameters())
      total += size_of(function.locals[parameter]);
    for (const Block& block : function.blocks) {
      for (const Instruction& let : block.instructions)
        total += size_of(function.locals[let.result]);
    }
  }
  return total;
}

void verify_residual(const Program& residual) {
  try {
    verify(residual);
  } catch (const Refusal& refusal) {
    const Diagnostic& cause = refusal.diagnostics().front();
    refuse("ResidualRejected",
           fmt::format("the residual does not verify ({}): {}", cause.code, cause.message),
           cause.place);
  }
}

void finalize(Specialization& result, const Program& source, const Policy& policy,
              const Budgets& budgets) {
  check_residual_size(source, residual_limit(policy, budgets, Counter::ResidualNodes),
                      result.usage[Counter::ResidualNodes]);
  const ResidualLimit byte_limit = residual_limit(policy, budgets, Counter::ResidualBytes);
  if (result.residual.profile == Profile::P1V0) {
    check_residual_size(source, byte_limit, spelled_type_bytes(result.residual));
  }
  result.residual_bytes = encode_program(result.residual);
  result.usage[Counter::ResidualBytes] = result.residual_bytes.size();
  check_residual_size(source, byte_limit, result.residual_bytes.size());
  verify_residual(result.residual);
  result.residual_hash = sha256(result.residual_bytes);
}

Specialization run_exact(const Program& source, const Digest& artifact, const Policy& policy,
                         const Request& request, const SpecializeOptions& options) {
  // The frozen hash chain has no form for a wide program, so admission refuses one before it.
  if (source.profile != Profile::P1V0) admit(source, policy, request);
  const Digest upstream = derive_upstream(source, artifact, request).r0a_request;
  const std::uint64_t node_limit =
      residual_limit(policy, request.budgets, Counter::ResidualNodes).value;
  Specialization result = specialize_exactly(source, policy, request, node_limit, options);
  result.identity = {artifact, policy_hash(policy),
                     exact_request_hash(policy, artifact, upstream,
                                        source.functions[source.entry].wire_id, request.budgets.r1),
                     upstream};
  return result;
}

Specialization run_widening(const Program& source, const Digest& artifact, const Policy& policy,
                            const Request& request, const SpecializeOptions& options) {
  admit(source, policy, request);
  Specialization result = specialize_sharing(source, [&](const Program& marked) {
    SpecializeOptions own = options;
    // A lifted program's plans change with what is found of its guest.
    if (&marked != &source || source.linkage) own.cache = nullptr;
    return specialize_by_widening(marked, request, policy, own);
  });
  result.usage[Counter::ResidualNodes] = count_nodes(result.residual);
  result.identity = {artifact, policy_hash(policy),
                     widening_request_hash(policy, source, artifact, request)};
  return result;
}

Digest verify_and_hash(const Program& source, SourceCache* shared) {
  SourceCache own;
  SourceCache& cache = shared != nullptr ? *shared : own;
  const std::lock_guard lock(cache.guard);
  if (!cache.artifact) {
    verify(source);
    cache.artifact = artifact_hash(source);
  }
  return *cache.artifact;
}

}  // namespace

Specialization specialize_program(const Program& source, const Policy& policy,
                                  const Request& request, const SpecializeOptions& options) {
  check_budgets(policy, request.budgets);
  const Digest artifact = verify_and_hash(source, options.cache);
  check_request(source, request);
  Specialization result = policy.strategy == Strategy::Exact
                              ? run_exact(source, artifact, policy, request, options)
                              : run_widening(source, artifact, policy, request, options);
  finalize(result, source, policy, request.budgets);
  return result;
}

}  // namespace stagecraft
