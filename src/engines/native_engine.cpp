// The conversation that runners/runner.c describes. It runs on this machine, so an element lies as
// in a module, except that an array within it is a 64-bit pointer and count.
#include "engines/native_engine.h"

#include <cstring>

#include "core/analysis.h"
#include "core/state.h"
#include "core/type_shape.h"
#include "engines/protocol.h"
#include "native/surface.h"

namespace stagecraft::engines {
namespace {

enum Request : std::uint8_t { kNew, kPlace, kDrop, kWrite, kRead, kCall, kReply };
constexpr Bits kHostCall = 1;

using Words = std::vector<Bits>;

class NativeInstance {
 public:
  NativeInstance(Conversation& runner, const Program& program)
      : runner_(runner), program_(program), types_(program.types) {}

  void send(const Words& words, ByteSpan bytes = {}) {
    std::string frame(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(Bits));
    runner_.send(frame.append(as_text(bytes)));
  }

  Outcome call(const EngineCall& call) {
    const Function& function = program_.functions[entries_of(program_).at(call.entry).function];
    const std::vector<TypeId> wanted = parameter_types(function);
    check_argument_count(wanted.size(), call.arguments.size());
    send({kDrop, 0});
    placed_.clear();
    Words request{kCall, call.entry};
    for (std::size_t at = 0; at < wanted.size(); ++at)
      std::ranges::copy(to_words(retype(call.arguments[at], types_, wanted[at])),
                        std::back_inserter(request));
    send(request);
    std::vector<HostEvent> host_calls;
    const Words ending = play_host(call, host_calls);
    Outcome outcome = read_ending(function.result, std::span(ending).subspan(4));
    outcome.origin = id_at<OriginId>(ending[3]);
    outcome.host_calls = std::move(host_calls);
    for (const auto& [array, address] : placed_) {
      if (types_[array.type()].mutability == Mutability::Unique)
        outcome.written_arrays.push_back(fetch(array.type(), address, array.length()));
    }
    if (!program_.state.empty()) outcome.state = read_state(ending[1], ending[2]);
    return outcome;
  }

 private:
  Words receive() {
    const std::string frame = runner_.receive(1 << 30);
    Words words(frame.size() / sizeof(Bits));
    std::memcpy(words.data(), frame.data(), words.size() * sizeof(Bits));
    return words;
  }

  Bytes read(Bits address, Bits size) {
    send({kRead, address, size});
    const std::string bytes = runner_.receive(size);
    return {bytes.begin(), bytes.end()};
  }

  /// Those of abi::flatten, with Mark for the pointer and U64 for the count of an array.
  void add_leaves(TypeId id, std::vector<TypeId>& leaves) const {
    const Type& type = types_[id];
    if (type.kind == TypeKind::Array) {
      leaves.insert(leaves.end(), {kMark, kU64});
      return;
    }
    if (type.kind == TypeKind::Sum) leaves.push_back(kU32);
    if (is_leaf(id) && id != kUnit) leaves.push_back(id);
    for_each_part(type, [&](TypeId part) { add_leaves(part, leaves); });
  }

  abi::ElementLayout layout_of(TypeId type) const {
    std::vector<TypeId> leaves;
    add_leaves(type, leaves);
    return abi::lay_out(std::move(leaves));
  }

  // The codec of abi.h knows 32-bit addresses, so it is given positions in a list of pointers.

  Words to_words(const Value& value) {
    Words pointers{0};
    Words words = abi::flatten_value(types_, value, [&](const Value& array) {
      pointers.push_back(place(array));
      return static_cast<std::uint32_t>(pointers.size() - 1);
    });
    const std::vector<TypeId> leaves = layout_of(value.type()).leaves;
    for (std::size_t at = 0; at < words.size(); ++at) {
      if (leaves[at] == kMark) words[at] = pointers[words[at]];
    }
    return words;
  }

  /// Takes the value's words from the front of `rest`.
  Value from_words(TypeId type, std::span<const Bits>& rest) {
    const std::vector<TypeId> leaves = layout_of(type).leaves;
    const std::span<const Bits> own =
        std::exchange(rest, rest.subspan(leaves.size())).first(leaves.size());
    Words words(own.begin(), own.end());
    for (std::size_t at = 0; at < words.size(); ++at) {
      if (leaves[at] == kMark) words[at] = at;
    }
    return abi::unflatten_value(types_, type, words,
                                [&](TypeId array, std::uint32_t at, std::uint32_t length) {
                                  return fetch(array, own[at], length);
                                });
  }

  Bits place(const Value& array) {
    Bytes bytes;
    if (types_.is_nested(array.type())) {
      const abi::ElementLayout layout = layout_of(types_[array.type()].element);
      bytes.resize(array.length() * layout.stride);
      for (std::size_t index = 0; index < array.length(); ++index) {
        const Words words = to_words(array.element(index));
        for (std::size_t at = 0; at < words.size(); ++at)
          std::memcpy(&bytes[index * layout.stride + layout.offsets[at]], &words[at],
                      byte_width(layout.leaves[at]));
      }
    } else {
      bytes = abi::encode_array(types_, array);
    }
    send({kPlace, bytes.size()}, bytes);
    return placed_.emplace_back(array, receive().at(0)).second;
  }

  Value fetch(TypeId array, Bits address, std::size_t length) {
    const TypeId element = types_[array].element;
    const abi::ElementLayout layout = layout_of(element);
    const Bytes bytes = read(address, length * layout.stride);
    if (!types_.is_nested(array)) return abi::decode_array(types_, array, length, bytes);
    std::vector<Value> elements;
    for (std::size_t index = 0; index < length; ++index) {
      Words words(layout.leaves.size());
      for (std::size_t at = 0; at < words.size(); ++at)
        std::memcpy(&words[at], &bytes[index * layout.stride + layout.offsets[at]],
                    byte_width(layout.leaves[at]));
      std::span<const Bits> rest = words;
      elements.push_back(from_words(element, rest));
    }
    return Value::array(types_, array, std::move(elements));
  }

  /// Gives the message that ends the call.
  Words play_host(const EngineCall& call, std::vector<HostEvent>& recorded) {
    HostReplies replies(call.host.replies, [&] {
      std::vector<std::int64_t> more =
          call.live.more_replies ? call.live.more_replies() : std::vector<std::int64_t>();
      runner_.restart_clock();
      return more;
    });
    for (std::uint64_t number = 0;; ++number) {
      Words message = receive();
      if (message.at(0) != kHostCall) return message;
      const Import& import = program_.imports.at(message.at(1));
      const bool raises = std::ranges::count(call.host.throwing_calls, number) != 0;
      HostEvent event{import.name};
      std::vector<Bits> addresses;
      std::span<const Bits> rest = std::span(message).subspan(2);
      for (const TypeId type : import.parameters) {
        addresses.push_back(rest.empty() ? 0 : rest.front());
        event.arguments.push_back(from_words(type, rest));
      }
      if (!call.live.takes || !call.live.takes(event)) recorded.push_back(event);
      for (std::size_t at = 0; at < addresses.size() && !raises; ++at) {
        const Type& type = types_[import.parameters[at]];
        if (type.mutability != Mutability::Unique || !is_packable(type.element) ||
            event.arguments[at].length() == 0)
          continue;
        const Value filled = event.arguments[at].deep_copy();
        for (std::size_t index = 0; index < filled.length(); ++index)
          filled.set_element(index, replies.next(type.element));
        send({kWrite, addresses[at], filled.packed().size()}, filled.packed());
      }
      send({kReply, raises,
            raises || import.result == kUnit ? 0 : replies.next(import.result).bits()});
    }
  }

  /// The words are the code, the `error_id` and the values.
  Outcome read_ending(TypeId result, std::span<const Bits> words) {
    std::span<const Bits> rest = words.subspan(2);
    if (words[0] == 0) return {.value = from_words(result, rest)};
    if (words[0] == native::kHostErrorCode) return failure_of(abi::ErrorCode::None, 0);
    Outcome outcome = failure_of(static_cast<abi::ErrorCode>(words[0]), words[1]);
    if (outcome.error < ErrorTag::FirstUser) return outcome;
    for (const Field& field : types_.fields(program_.error_type, index_of(outcome.error)))
      outcome.payload.push_back(from_words(field.type, rest));
    return outcome;
  }

  /// The state holds 32-bit addresses, which count from `memory`.
  std::vector<Value> read_state(Bits memory, Bits block) {
    const abi::FetchArray fetch_own = [&](TypeId array, std::uint32_t address,
                                          std::uint32_t length) {
      const Bits size = Bits{length} * abi::element_layout(types_, types_[array].element).stride;
      return abi::decode_array(types_, array, length, read(memory + address, size), fetch_own);
    };
    return decode_state(program_, read(block, lay_out_state(program_).bytes), fetch_own);
  }

  Conversation& runner_;
  const Program& program_;
  const TypeTable& types_;
  std::vector<std::pair<Value, Bits>> placed_;  ///< The call's arrays and their addresses.
};

}  // namespace

std::vector<Outcome> NativeRunner::run(Conversation& runner, std::size_t position,
                                       const EngineJob& job) {
  NativeInstance instance(runner, *job.program);
  instance.send({kNew, position});
  std::vector<Outcome> outcomes;
  for (const EngineCall& call : job.calls) outcomes.push_back(instance.call(call));
  return outcomes;
}

}  // namespace stagecraft::engines
