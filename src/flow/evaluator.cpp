#include "flow/evaluator.h"

#include <algorithm>
#include <cstring>
#include <map>

namespace stagecraft::flow {
namespace {

constexpr Bits kBytesPerPage = 65'536, kMostPages = 65'536, kBytesPerStep = 64;

class Machine {
 public:
  Machine(const Module& module, Instance& instance, std::uint64_t steps, const Host& host)
      : module_(module), instance_(instance), host_(host), steps_(steps) {}

  Trace run(FunctionId function, const std::vector<Bits>& arguments) {
    try {
      enter(function, arguments);
      while (!frames_.empty()) step();
    } catch (const Stop& stop) {
      trace_.ending = stop.ending;
      trace_.broken_promise = stop.broken_promise;
    }
    return std::move(trace_);
  }

 private:
  struct Stop {
    Ending ending;
    const char* broken_promise;
  };

  struct Frame {
    const Function* function = nullptr;
    IdVector<ValueId, Bits> values{};
    std::map<ValueId, std::vector<Bits>> vectors{};
    const Block* block = nullptr;
    std::size_t next = 0;  ///< Among the block's instructions.
  };

  static void promise(bool holds, const char* otherwise) {
    if (!holds) throw Stop{Ending::Undefined, otherwise};
  }

  void spend(std::uint64_t steps) {
    if (steps > steps_) throw Stop{Ending::OutOfSteps, ""};
    steps_ -= steps;
  }

  Frame& top() { return frames_.back(); }
  const Instruction& definition(ValueId id) { return top().function->values[id]; }

  Bits read(ValueId id) {
    return definition(id).kind == Kind::Constant ? definition(id).bits : top().values[id];
  }

  std::vector<Bits> read(std::span<const ValueId> ids) {
    std::vector<Bits> values;
    values.reserve(ids.size());
    for (const ValueId id : ids) values.push_back(read(id));
    return values;
  }

  void go_to(BlockId block, const std::vector<Bits>& arguments) {
    Frame& frame = top();
    frame.block = &frame.function->blocks[block];
    frame.next = 0;
    for (std::size_t position = 0; position < arguments.size(); ++position) {
      frame.values[frame.block->parameters[position]] = arguments[position];
    }
  }

  void follow(const Edge& edge) { go_to(edge.target, read(edge.arguments)); }

  void enter(FunctionId id, const std::vector<Bits>& arguments) {
    const Function& function = module_.functions[id];
    spend(1 + function.values.size() * sizeof(Bits) / kBytesPerStep);
    frames_.push_back({&function, IdVector<ValueId, Bits>(function.values.size())});
    go_to(kEntry, arguments);
  }

  /// Hands the results or the error of a call to the frame that made it, or to the first one out
  /// from there that catches the error.
  void resume(std::optional<ErrorTag> error, std::vector<Bits> values) {
    for (; !frames_.empty(); frames_.pop_back()) {
      Frame& frame = top();
      const std::vector<ValueId>& code = frame.block->instructions;
      for (; frame.next < code.size(); ++frame.next) {
        const Instruction& output = definition(code[frame.next]);
        if (!output.is_call_output()) break;
        const bool is_given =
            output.kind == Kind::Result ? !error : error == id_at<ErrorTag>(output.bits);
        if (is_given) frame.values[code[frame.next]] = values[output.index];
      }
      if (!error) return;
      const Terminator& exit = frame.block->terminator;
      const std::size_t edge = case_of(exit, index_of(*error));
      if (exit.kind == Exit::Try && frame.next == code.size() && edge < exit.cases.size()) {
        return follow(exit.edges[edge]);
      }
    }
    trace_.ending = error ? Ending::Raised : Ending::Returned;
    trace_.error = error.value_or(ErrorTag{});
    trace_.values = std::move(values);
  }

  void leave(std::optional<ErrorTag> error, std::vector<Bits> values) {
    promise(error != ErrorTag::Host || values[0] != 0, "a placeholder is raised");
    frames_.pop_back();
    resume(error, std::move(values));
  }

  static std::size_t case_of(const Terminator& exit, Bits key) {
    return static_cast<std::size_t>(std::ranges::find(exit.cases, key) - exit.cases.begin());
  }

  void step() {
    spend(1);
    Frame& frame = top();
    if (frame.next < frame.block->instructions.size()) {
      return execute(frame.block->instructions[frame.next++]);
    }
    const Terminator& exit = frame.block->terminator;
    switch (exit.kind) {
      case Exit::Jump:
      case Exit::Try: return follow(exit.edges.back());
      case Exit::Branch: return follow(exit.edges[read(exit.operands[0]) != 0 ? 0 : 1]);
      case Exit::Switch: return follow(exit.edges[case_of(exit, read(exit.operands[0]))]);
      case Exit::Return: return leave(std::nullopt, read(exit.operands));
      case Exit::Raise: return leave(exit.error, read(exit.operands));
      case Exit::Unreachable: return promise(false, "`unreachable` is reached");
    }
  }

  void execute(ValueId id) {
    const Instruction& code = definition(id);
    std::array<Bits, 3> in{};
    for (unsigned index = 0; index < code.count; ++index) in[index] = read(code.inputs[index]);
    if (code.is_vector) return execute_lanes(id, in);
    execute(id, in, top().values[id]);
  }

  /// As a scalar, a vector tells whether any lane is not zero.
  void execute_lanes(ValueId id, std::array<Bits, 3> in) {
    const Instruction& code = definition(id);
    const bool is_store = code.kind == Kind::Store;
    const unsigned width = byte_width(is_store ? definition(code.inputs[2]).type : code.type);
    const bool touches_memory = is_store || code.kind == Kind::Load;
    std::vector<Bits> lanes(kVectorBytes / width);
    for (unsigned index = 0; index < code.count; ++index) {
      if (definition(code.inputs[index]).is_vector)
        lanes.resize(top().vectors.at(code.inputs[index]).size());
    }
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
      for (unsigned index = 0; index < code.count; ++index) {
        if (definition(code.inputs[index]).is_vector)
          in[index] = top().vectors.at(code.inputs[index])[lane];
      }
      execute(id, in, lanes[lane]);
      if (touches_memory) in[1] += width;
    }
    top().values[id] = std::ranges::max(lanes) != 0 ? 1 : 0;
    top().vectors[id] = std::move(lanes);
  }

  void execute(ValueId id, const std::array<Bits, 3>& in, Bits& out) {
    const Instruction& code = definition(id);
    switch (code.kind) {
      case Kind::Scalar: {
        const ScalarResult result = apply_scalar(
            code.op, Mode::Wrapping, definition(code.inputs[0]).type, code.type, in[0], in[1]);
        promise(!result.error, "a divisor is zero");
        out = result.bits;
        break;
      }
      case Kind::Select: out = in[0] != 0 ? in[1] : in[2]; break;
      case Kind::Check:
        if (in[0] == 0) leave(id_at<ErrorTag>(code.index), {});
        break;
      case Kind::Load:
        out = load_scalar(code.type, at(in[0] + in[1] + code.bits, byte_width(code.type)), false);
        break;
      case Kind::Store: {
        const TypeId type = definition(code.inputs[2]).type;
        store_scalar(type, in[2], to(in[0] + in[1] + code.bits, byte_width(type), code), false);
        break;
      }
      case Kind::Fill: std::fill_n(to(in[0], in[2], code), in[2], in[1]); break;
      case Kind::Copy: std::memmove(to(in[0], in[2], code), at(in[1], in[2]), in[2]); break;
      case Kind::MemorySize: out = instance_.memory.size() / kBytesPerPage; break;
      case Kind::MemoryGrow: out = grow(in[0]); break;
      case Kind::GetGlobal: out = instance_.globals[code.index]; break;
      case Kind::SetGlobal: instance_.globals[code.index] = in[0]; break;
      case Kind::Call:
        return enter(id_at<FunctionId>(code.index), read(top().function->operands(id)));
      case Kind::HostCall: return call_host({code.index, read(top().function->operands(id))});
      case Kind::Constant:
      case Kind::Parameter:
      case Kind::Result:
      case Kind::Caught: break;  // They are set by others.
    }
  }

  void call_host(HostRequest request) {
    const std::optional<Bits> reply = host_ ? host_(request) : Bits{0};
    std::vector<Bits> results;
    for (const TypeId type : module_.imports[request.import].results) {
      results.push_back(normalize(type, reply.value_or(0)));
    }
    trace_.host_calls.push_back(std::move(request));
    if (reply) return resume(std::nullopt, std::move(results));
    resume(ErrorTag::Host, {trace_.host_calls.size()});
  }

  std::uint8_t* at(Bits address, Bits size) {
    promise(address + size <= instance_.memory.size(), "an access is outside memory");
    spend(size / kBytesPerStep);
    return instance_.memory.data() + address;
  }

  std::uint8_t* to(Bits address, Bits size, const Instruction& write) {
    std::uint8_t* const bytes = at(address, size);
    std::fill_n(instance_.is_hidden.data() + address, size,
                std::ranges::binary_search(module_.hidden_classes, write.index));
    return bytes;
  }

  Bits grow(Bits pages) {
    const Bits before = instance_.memory.size() / kBytesPerPage;
    if (before + pages > kMostPages) return ~Bits{0};
    spend(pages * kBytesPerPage / kBytesPerStep);
    instance_.memory.resize((before + pages) * kBytesPerPage);
    instance_.is_hidden.resize(instance_.memory.size());
    return before;
  }

  const Module& module_;
  Instance& instance_;
  const Host& host_;
  std::uint64_t steps_;
  std::vector<Frame> frames_;
  Trace trace_;
};

}  // namespace

Instance::Instance(const Module& module) : memory(module.data) {
  for (const Global& global : module.globals) globals.push_back(global.initial);
  if (!module.has_memory) return;
  memory.resize((module.static_bytes + kBytesPerPage - 1) / kBytesPerPage * kBytesPerPage);
  is_hidden.resize(memory.size());
}

Trace evaluate(const Module& module, Instance& instance, FunctionId function,
               const std::vector<Bits>& arguments, std::uint64_t steps, const Host& host) {
  return Machine(module, instance, steps, host).run(function, arguments);
}

}  // namespace stagecraft::flow
