// Secrets, and what is derived from them.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ringway::transport {

using Key = std::array<std::uint8_t, 32>;

/// HMAC-SHA-256. Keys for different purposes tell nothing about each other, or about the secret.
Key derive_key(std::string_view secret, std::string_view purpose);
/// In a time that does not depend on where they differ.
bool are_equal(const Key& left, const Key& right);

Key random_key();
/// 128 random bits, in hexadecimal.
std::string random_token();

std::string to_hex(std::span<const std::uint8_t> bytes);
/// Stops at the first character that is no digit.
std::vector<std::uint8_t> from_hex(std::string_view text);

}  // namespace ringway::transport
