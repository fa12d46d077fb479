#include "artifacts/witness_file.h"

#include <algorithm>

#include "artifacts/container.h"
#include "artifacts/json.h"
#include "artifacts/witness.capnp.h"
#include "core/codec.h"
#include "core/decoding.h"
#include "hashing/varint.h"
#include "wasm/emit.h"

namespace stagecraft {
namespace {

/// Above the largest image, witness and logs that the loader's caps allow.
constexpr std::size_t kMaxSectionWords = std::size_t{1} << 22;

Bytes pack_words(const auto& words) {
  Writer writer;
  for (const tasks::Word word : words) write_varint(writer, zigzag(word));
  return writer.take();
}

tasks::Words unpack_words(capnp::Data::Reader data) {
  return refusing_malformed([&] {
    Reader reader(ByteSpan(data.begin(), data.size()));
    tasks::Words words;
    while (reader.remaining() != 0) {
      if (words.size() == kMaxSectionWords) reader.fail("a section has too many words");
      words.push_back(static_cast<tasks::Word>(unzigzag(read_varint(reader))));
    }
    return words;
  });
}

void write_names(capnp::List<capnp::Text>::Builder list, const std::vector<std::string>& names) {
  for (unsigned i = 0; i < list.size(); ++i) list.set(i, to_utf8(names[i]));
}

/// Control characters in a label would reach the reader's terminal.
std::string read_label(capnp::Text::Reader text) {
  std::string label = to_string(text);
  std::ranges::replace_if(label, [](unsigned char c) { return c < ' ' && c != '\t'; }, '?');
  return label;
}

std::vector<std::string> read_names(capnp::List<capnp::Text>::Reader list, std::size_t count) {
  if (list.size() != count) refuse("CorruptFile", "the names do not match the scope");
  std::vector<std::string> names;
  for (const capnp::Text::Reader name : list) names.push_back(read_label(name));
  return names;
}

void write_labels(schema::Witness::Builder out, const tasks::Labels& labels) {
  out.setScopeName(to_utf8(labels.scope));
  out.setStatics(to_utf8(labels.statics));
  write_names(out.initParameterNames(count_of(labels.parameters)), labels.parameters);
  write_names(out.initCellNames(count_of(labels.atomics)), labels.atomics);
  write_names(out.initTaskNames(count_of(labels.tasks)), labels.tasks);
  auto places = out.initPlaces(count_of(labels.places));
  for (unsigned i = 0; i < places.size(); ++i) {
    const Place& place = labels.places[i];
    places[i].setFile(to_utf8(place.file.substr(place.file.rfind('/') + 1)));
    places[i].setLine(place.line);
    places[i].setColumn(place.column);
    places[i].setLength(place.length);
    places[i].setText(to_utf8(place.line_text));
  }
  out.setPlaceOfStatement(as_data(pack_words(labels.place_of)));
}

tasks::Labels read_labels(schema::Witness::Reader in, const tasks::Image& image) {
  tasks::Labels labels{read_label(in.getScopeName()), read_label(in.getStatics()),
                       read_names(in.getParameterNames(), image.parameters.size()),
                       read_names(in.getCellNames(), image.atomics.size()),
                       read_names(in.getTaskNames(), image.tasks.size())};
  for (const schema::SourcePlace::Reader place : in.getPlaces()) {
    std::string text = read_label(place.getText());
    const auto width = static_cast<std::uint32_t>(text.size() + 1);
    labels.places.push_back({read_label(place.getFile()), place.getLine(),
                             std::min(place.getColumn(), width), std::min(place.getLength(), width),
                             std::move(text)});
  }
  for (const tasks::Word place : unpack_words(in.getPlaceOfStatement())) {
    labels.place_of.push_back(static_cast<std::uint32_t>(place));
  }
  return labels;
}

}  // namespace

Bytes encode_witness(const tasks::Scope& scope, const tasks::Run& run) {
  return write_container(kWitnessFile, [&](capnp::AnyPointer::Builder content) {
    auto out = content.initAs<schema::Witness>();
    out.setScopeId(as_data(scope.id()));
    out.setImage(as_data(pack_words(tasks::encode_image(scope.image()))));
    out.setFunctions(as_data(encode_program(scope.image().functions)));
    out.setWitness(as_data(pack_words(run.witness)));
    out.setLogs(as_data(pack_words(run.logs)));
    out.setState(as_data(pack_words(run.state)));
    out.setEmitterVersion(kEmitterVersion);
    write_labels(out, scope.image().labels);
  });
}

WitnessFile decode_witness(const Bytes& file) {
  Digest claimed{};
  tasks::Image image;
  tasks::Run run;
  std::uint32_t emitter = 0;
  read_container(kWitnessFile, file, [&](capnp::AnyPointer::Reader content) {
    const auto in = content.getAs<schema::Witness>();
    claimed = to_digest(in.getScopeId());
    image = tasks::decode_image(unpack_words(in.getImage()));
    image.functions = decode_program(to_bytes(in.getFunctions()));
    emitter = in.getEmitterVersion();
    image.labels = read_labels(in, image);
    run = {unpack_words(in.getState()), unpack_words(in.getWitness()), unpack_words(in.getLogs())};
  });
  WitnessFile decoded{tasks::Scope(std::move(image)), std::move(run), emitter};
  if (decoded.scope.id() != claimed) {
    refuse("WrongScope", "the scope in the file does not have the id that the file gives");
  }
  return decoded;
}

}  // namespace stagecraft
