#pragma once

#include <string>
#include <string_view>

#include "base/errors.hpp"

namespace ringway {

/// A user's file of at most `most_bytes`, without a byte-order mark. "-" is standard input.
std::string read_text(const std::string& path, std::size_t most_bytes);

/// Calls `body`, and puts `name` before what it finds wrong with its input.
template <class Body>
auto naming(std::string_view name, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_argument) throw;
    throw_invalid("{}: {}", name == "-" ? "standard input" : name, error.what());
  }
}

}  // namespace ringway
