// What a party and the coordinator say to each other. A message is a JSON object or a chunk of
// data.
//
//   party                                    coordinator
//   {protocol, timeout_ms}               ->
//                                        <-  {absent}..., {rank, parties, timeout_ms}
//   {call, bytes, merge}, first chunk    ->
//                                        <-  {go}
//   further chunks                       ->
//                                        <-  chunks of the result, {done}
//
// At any time a party may say {abort}, and the coordinator {alive} or {failure}. Waiting for {go}
// keeps an {abort} from queueing behind data that nobody reads yet.
#pragma once

#include <array>
#include <bit>
#include <string>

#include <ringway/merge.hpp>

#include "base/units.hpp"
#include "bootstrap/json_messages.hpp"
#include "call/signature.hpp"

namespace ringway::federation {

inline constexpr int kProtocol = 1;
inline constexpr int kMaxParties = 512;
inline constexpr std::size_t kMaxPartyNameLength = 256;
inline constexpr std::size_t kChunkBytes = 256 * kKiB;
inline constexpr std::size_t kMaxMessageLength = kChunkBytes + 1;

/// While a call advances, each party hears from the coordinator about this often.
constexpr Duration heartbeat(Duration timeout) { return timeout / 4; }

inline std::string encode_chunk(ByteView bytes) {
  return std::string(1, '\0').append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}
inline bool is_chunk(const std::string& message) { return message.starts_with('\0'); }
inline ByteView chunk_of(const std::string& message) {
  return std::as_bytes(std::span{message}).subspan(1);
}

/// The chunk of `bytes` that starts at `offset`.
inline ByteView chunk_at(ByteView bytes, std::size_t offset) {
  return bytes.subspan(offset, std::min(kChunkBytes, bytes.size() - offset));
}

inline std::int64_t milliseconds_of(Duration duration) {
  return std::chrono::ceil<std::chrono::milliseconds>(duration).count();
}

/// Why a federation does not offer this collective; empty if it does.
constexpr std::string_view refusal_of(Collective collective) {
  using enum Collective;
  if (collective == reduce_scatter) return "it is not offered; use all_reduce";
  if (reduces(collective) || collective == broadcast) return {};
  return "it would hand one party's input to another";
}

/// Whether a party sends its input to the coordinator, and whether it is sent the result.
constexpr bool gives(const call::Signature& call, std::uint64_t rank) {
  return call.collective != Collective::broadcast || rank == call.detail;
}
constexpr bool gets(const call::Signature& call, std::uint64_t rank) {
  if (call.purpose == call::Purpose::merge || !has_root(call.collective)) return true;
  return (rank == call.detail) == (call.collective == Collective::reduce);
}

/// Such as "rank 2 (clinic), rank 5 (bank)". `names` is by rank.
inline std::string name_parties(std::span<const int> ranks, std::span<const std::string> names) {
  std::string text;
  for (const int rank : ranks) {
    text += (text.empty() ? "rank " : ", rank ") + std::to_string(rank) + " (" + names[rank] + ")";
  }
  return text;
}

}  // namespace ringway::federation
