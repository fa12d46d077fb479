#include "artifacts/container.h"

#include <capnp/message.h>
#include <fmt/core.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>

#include "artifacts/container.capnp.h"
#include "artifacts/files.h"
#include "core/diagnostic.h"

namespace stagecraft {
namespace {

using Container = schema::Container<capnp::AnyPointer>;

constexpr std::size_t kWordBytes = sizeof(capnp::word);
constexpr std::size_t kMagicOffset = 2 * kWordBytes;  // After the segment table and root pointer.
constexpr std::size_t kSealBytes = sizeof(Digest);

Digest seal_of(ByteSpan file) { return sha256(file.first(file.size() - kSealBytes)); }

/// The table of a message whose one segment has this many words.
std::uint64_t segment_table(std::size_t words) { return std::uint64_t{words} << 32; }

[[noreturn]] void refuse_corrupt(const FileKind& kind, std::size_t offset, std::string_view cause) {
  refuse("CorruptFile", fmt::format("this {} is damaged: {}", kind.name, cause),
         {.description = fmt::format("byte {}", offset)},
         "restore the file from a good copy, or make it again");
}

void check_frame(const FileKind& kind, ByteSpan file) {
  if (!has_magic(file, kind)) {
    refuse("WrongFileKind",
           fmt::format("this is not a {}: it lacks the mark \"{}\"", kind.name, kind.magic),
           {.description = fmt::format("byte {}", std::min(kMagicOffset, file.size()))});
  }
  const std::uint64_t table = boost::endian::load_little_u64(file.data());
  const std::uint64_t declared = ((table >> 32) + 1) * kWordBytes;
  if (declared != file.size()) {
    refuse_corrupt(kind, file.size(),
                   fmt::format("it declares {} bytes but has {}", declared, file.size()));
  }
  if (table != segment_table(table >> 32) || file.size() < kMagicOffset + kSealBytes) {
    refuse_corrupt(kind, 0, "its segment table is wrong");
  }
  const Digest seal = seal_of(file);
  if (!std::ranges::equal(seal, file.last(kSealBytes))) {
    refuse_corrupt(kind, file.size() - kSealBytes,
                   fmt::format("its seal is {} but its contents hash to {}",
                               to_hex(file.last(kSealBytes)), to_hex(seal)));
  }
}

void check_version(const FileKind& kind, std::uint32_t version) {
  if (version >= 1 && version <= kind.version) return;
  refuse("UnsupportedFormatVersion",
         fmt::format("this {} has format version {}; the newest known is {}", kind.name, version,
                     kind.version),
         {}, "use the release of Stagecraft that wrote it, or a later one");
}

}  // namespace

bool has_magic(ByteSpan bytes, const FileKind& kind) {
  return bytes.size() >= kMagicOffset &&
         as_text(bytes.subspan(kMagicOffset)).starts_with(kind.magic);
}

Bytes write_container(const FileKind& kind,
                      const std::function<void(capnp::AnyPointer::Builder)>& fill) {
  capnp::MallocMessageBuilder draft;
  Container::Builder root = draft.initRoot<Container>();
  root.setMagic(boost::endian::load_little_u64(as_bytes(kind.magic).data()));
  root.setVersion(kind.version);
  fill(root.getContent());
  root.initSeal(kSealBytes);

  // The canonical form is never longer than the draft, so it is built in place in the result.
  const std::size_t most_words = root.totalSize().wordCount + 1;
  if ((most_words + 1) * kWordBytes > kMaxBinaryFileBytes) {
    refuse("FileTooLarge",
           fmt::format("the {} would pass the limit of {} bytes", kind.name, kMaxBinaryFileBytes));
  }
  Bytes file((most_words + 1) * kWordBytes);
  capnp::FlatMessageBuilder flat({reinterpret_cast<capnp::word*>(file.data()) + 1, most_words});
  flat.getRoot<capnp::AnyPointer>().setCanonicalAs<Container>(root.asReader());
  const std::size_t words = flat.getSegmentsForOutput()[0].size();
  file.resize((words + 1) * kWordBytes);
  boost::endian::store_little_u64(file.data(), segment_table(words));
  std::ranges::copy(seal_of(file), file.end() - kSealBytes);
  return file;
}

void read_container(const FileKind& kind, ByteSpan file,
                    const std::function<void(capnp::AnyPointer::Reader)>& read) {
  check_frame(kind, file);
  const kj::ArrayPtr<const capnp::word> segment(
      reinterpret_cast<const capnp::word*>(file.data()) + 1, file.size() / kWordBytes - 1);
  capnp::ReaderOptions options;
  options.traversalLimitInWords = 4 * segment.size();
  try {
    capnp::SegmentArrayMessageReader message({&segment, 1}, options);
    if (!message.isCanonical()) refuse_corrupt(kind, kWordBytes, "it is not in canonical form");
    const Container::Reader root = message.getRoot<Container>();
    check_version(kind, root.getVersion());
    read(root.getContent());
  } catch (const kj::Exception&) {
    refuse_corrupt(kind, kWordBytes, "a pointer or a list claims more than the file holds");
  }
}

Digest to_digest(capnp::Data::Reader data) {
  Digest digest{};
  if (data.size() != digest.size()) {
    refuse("CorruptFile", fmt::format("a stored hash has {} bytes, not 32", data.size()));
  }
  std::copy(data.begin(), data.end(), digest.begin());
  return digest;
}

}  // namespace stagecraft
