// Random keys and tokens, and the derivation of keys from a job's secret.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ringway::transport {

using Key = std::array<std::uint8_t, 32>;

/// Returns HMAC-SHA-256(secret, purpose). A key reveals nothing about the secret, or about the keys
/// for other purposes.
Key derive_key(std::string_view secret, std::string_view purpose);
/// Compares in constant time.
bool are_equal(const Key& left, const Key& right);

Key random_key();
/// Returns 128 random bits, in hexadecimal.
std::string random_token();

std::string to_hex(std::span<const std::uint8_t> bytes);
/// Decodes up to the first character that is not a hexadecimal digit.
std::vector<std::uint8_t> from_hex(std::string_view text);

}  // namespace ringway::transport
