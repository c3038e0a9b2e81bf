// Payloads and merge functions for tests of `all_reduce_v`.
#pragma once

#include <string>

#include <ringway/merge.hpp>

namespace ringway::test {

inline Bytes bytes_of(std::string_view text) {
  const ByteView view = std::as_bytes(std::span{text});
  return {view.begin(), view.end()};
}

inline std::string text_of(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline Bytes concatenate(ByteView left, ByteView right) {
  return bytes_of(text_of(left) + text_of(right));
}

/// This merge is neither commutative nor associative, so its result shows the whole tree.
inline Bytes bracket(ByteView left, ByteView right) {
  return bytes_of("(" + text_of(left) + "+" + text_of(right) + ")");
}

/// Returns bytes that depend on their position and on `seed`.
inline Bytes pattern(std::size_t size, std::size_t seed) {
  Bytes bytes(size);
  for (std::size_t index = 0; index < size; ++index) {
    bytes[index] = static_cast<std::byte>((index + (index / 251) + (31 * seed)) % 256);
  }
  return bytes;
}

}  // namespace ringway::test
