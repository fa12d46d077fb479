#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace stagecraft {

// Handles are distinct types, so that a block number never passes for a local.
enum class TypeId : std::uint32_t {};
enum class LocalId : std::uint32_t {};
enum class BlockId : std::uint32_t {};
enum class FunctionId : std::uint32_t {};
enum class NameId : std::uint32_t {};    ///< Into DebugInfo::names; 0 is the empty name.
enum class OriginId : std::uint32_t {};  ///< Into DebugInfo::origins; 0 is unknown.

template <class Id>
constexpr std::uint32_t index_of(Id id) {
  return static_cast<std::uint32_t>(id);
}

template <class Id>
constexpr Id id_at(std::size_t index) {
  return static_cast<Id>(static_cast<std::uint32_t>(index));
}

/// The absent handle.
template <class Id>
inline constexpr Id kNo = static_cast<Id>(UINT32_MAX);

/// A vector that only its own kind of handle can index.
template <class Id, class T>
class IdVector : public std::vector<T> {
  using Base = std::vector<T>;

 public:
  using Base::Base;

  typename Base::reference operator[](Id id) { return Base::operator[](index_of(id)); }
  typename Base::const_reference operator[](Id id) const { return Base::operator[](index_of(id)); }

  Id add(T item) {
    Base::push_back(std::move(item));
    return id_at<Id>(Base::size() - 1);
  }

  bool contains(Id id) const { return index_of(id) < Base::size(); }

  /// The handles that exist now, in order.
  auto ids() const;
};

/// Iterates over the handles below a count.
template <class Id>
struct IdRange {
  struct Iterator {
    std::uint32_t index;

    Id operator*() const { return static_cast<Id>(index); }
    void operator++() { ++index; }
    bool operator==(const Iterator&) const = default;
  };

  std::uint32_t count;

  Iterator begin() const { return {0}; }
  Iterator end() const { return {count}; }
};

template <class Id, class T>
auto IdVector<Id, T>::ids() const {
  return IdRange<Id>{static_cast<std::uint32_t>(Base::size())};
}

}  // namespace stagecraft
