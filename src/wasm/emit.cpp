#include "wasm/emit.h"

#include <algorithm>
#include <functional>

#include "flow/pass_checker.h"
#include "flow/printer.h"
#include "flow/verifier.h"
#include "hashing/writer.h"
#include "lower/lower.h"
#include "optimizer/fuel.h"
#include "optimizer/optimize.h"
#include "wasm/binary.h"
#include "wasm/debug.h"
#include "wasm/function_writer.h"
#include "wasm/interface.h"
#include "wasm/stack_budget.h"
#include "wasm/text.h"

namespace stagecraft {
namespace {

constexpr std::uint8_t kProvenanceFormat = 1;

wasm::Image image_of(const flow::Module& module, const EmitOptions& options) {
  wasm::Image image;
  wasm::Symbols symbols(module, options.exceptions || module.is_linked, image);
  for (const FunctionId function : symbols.functions()) {
    image.bodies.push_back(wasm::write_function(symbols, function));
  }
  return image;
}

}  // namespace

flow::Module finished_flow(const Program& program, const EmitOptions& options, bool is_native) {
  flow::Module module = flow::lower(
      program, {options.exceptions || program.linkage || is_native, is_native, options.debug});
  const std::size_t whole_functions = module.functions.size();
  module.has_tags = options.exceptions;
  module.may_use_vectors = options.simd;
  if (module.is_linked) module.static_bytes = options.linked_bytes;
  if (!is_native) wasm::check_interface(module, options.exceptions);
  optimizer::Observer observer;
  if (options.verify_passes && is_native) {
    // The checker makes its arrays with `alloc`, so it watches the passes on a module's graph.
    EmitOptions as_module = options;
    as_module.exceptions = true;
    finished_flow(program, as_module);
  } else if (options.verify_passes) {
    observer = std::bind_front(&flow::PassChecker::check, flow::PassChecker(program, module));
  }
  optimizer::optimize(
      module,
      {options.disabled_passes, observer,
       options.piece_weight == 0 ? optimizer::kPieceWeight : options.piece_weight, options.jobs});
  if (options.debug) wasm::name_pieces(program.debug, module, whole_functions);
  if (options.fuel != 0) optimizer::add_fuel(module, options.fuel);
  if (options.stack_budget != kNoStackBudget && !module.is_linked) {
    wasm::add_stack_budget(
        module, options.stack_budget == 0 ? wasm::kDefaultStackBudget : options.stack_budget);
  }
  flow::verify(module);
  return module;
}

wasm::Image wasm::build_image(const Program& program, const EmitOptions& options) {
  return image_of(finished_flow(program, options), options);
}

Bytes emit_module(const Program& program, const EmitOptions& options) {
  const flow::Module graph = finished_flow(program, options);
  std::vector<wasm::Mark> marks;
  Bytes module = wasm::encode_binary(image_of(graph, options), marks);
  if (options.debug) wasm::append_debug_sections(module, program.debug, graph.sites, marks);
  wasm::append_custom_section(module, kInterfaceSection, as_bytes(describe_interface(program)));
  if (const auto& provenance = options.provenance) {
    wasm::append_custom_section(module, kProvenanceSection, encode_provenance(*provenance));
  }
  return module;
}

std::string emit_wat(const Program& program, const EmitOptions& options) {
  return wasm::encode_text(wasm::build_image(program, options));
}

std::string emit_flow_text(const Program& program, const EmitOptions& options) {
  return flow::print_module(finished_flow(program, options));
}

std::string emit_flow_dot(const Program& program, const EmitOptions& options) {
  return flow::print_dot(finished_flow(program, options));
}

Bytes encode_provenance(const Provenance& provenance) {
  Writer contents;
  contents.u8(kProvenanceFormat).hash(provenance.policy).hash(provenance.request);
  return contents.hash(provenance.residual).take();
}

std::optional<Provenance> read_provenance(ByteSpan module) {
  const std::optional<ByteSpan> contents = wasm::find_custom_section(module, kProvenanceSection);
  if (!contents || contents->size() != 1 + 3 * sizeof(Digest) ||
      contents->front() != kProvenanceFormat) {
    return std::nullopt;
  }
  Provenance provenance;
  ByteSpan rest = contents->subspan(1);
  for (Digest* digest : {&provenance.policy, &provenance.request, &provenance.residual}) {
    std::ranges::copy(rest.first(digest->size()), digest->begin());
    rest = rest.subspan(digest->size());
  }
  return provenance;
}

}  // namespace stagecraft
