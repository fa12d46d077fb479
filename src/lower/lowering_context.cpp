#include "lower/lowering_context.h"

namespace stagecraft::flow {

SharedSignature::SharedSignature(const Program& program, Shapes& shapes,
                                 const std::vector<FunctionId>& heads) {
  if (heads.size() > 1) parameters_.push_back(kU32);
  std::map<TypeId, std::vector<std::uint32_t>> slots_of_type;
  for (const FunctionId head : heads) {
    const stagecraft::Function& function = program.functions[head];
    std::map<TypeId, std::size_t> taken;
    std::vector<std::uint32_t>& slots = slots_.emplace_back();
    for (const LocalId parameter : function.parameters()) {
      for (const TypeId leaf : shapes.leaves(function.locals[parameter].type)) {
        std::vector<std::uint32_t>& candidates = slots_of_type[leaf];
        if (taken[leaf] == candidates.size()) {
          candidates.push_back(static_cast<std::uint32_t>(parameters_.size()));
          parameters_.push_back(leaf);
        }
        slots.push_back(candidates[taken[leaf]++]);
      }
    }
  }
}

ValueId LoweringContext::call(Builder& builder, FunctionId head, const Values& arguments) const {
  const auto [group, position] = groups.place_of(head);
  if (groups.heads()[group].size() == 1) {
    return builder.call(Kind::Call, first_group + group, arguments);
  }
  const SharedSignature& signature = signatures[group];
  Values padded;
  for (const TypeId type : signature.parameters()) padded.push_back(builder.constant(type, 0));
  padded[0] = builder.constant(kU32, position);
  for (std::size_t leaf = 0; leaf < arguments.size(); ++leaf) {
    padded[signature.slots(position)[leaf]] = arguments[leaf];
  }
  return builder.call(Kind::Call, first_group + group, std::move(padded));
}

}  // namespace stagecraft::flow
