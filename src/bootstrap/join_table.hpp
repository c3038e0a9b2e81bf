// Rank 0's list of who has come at start-up, and its verdict on them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ringway/error.hpp>

#include "bootstrap/peer_info.hpp"

namespace ringway::bootstrap {

/// What a rank says to rank 0. Every version must keep its rank, host and terms as they are.
struct JoinRequest {
  int rank = 0;
  std::string host;
  Terms terms;
  std::string peer_info;  ///< Read only if the terms agree.

  static JoinRequest of(int rank, int size, const Settings& settings, const PeerInfo& peer_info);
  [[nodiscard]] std::string serialize() const;
  /// Throws a `std::exception` for anything but a claim.
  static JoinRequest parse(std::string_view text);
};

class JoinTable {
 public:
  JoinTable(JoinRequest own, int size);

  void add(JoinRequest claim);
  /// Forgets the first claim to a rank.
  void drop(int rank) { claims_.erase(claims_.lower_bound(rank)); }

  [[nodiscard]] bool is_complete() const { return std::ssize(claims_) >= size_; }
  /// Whether a rank has come twice, or with other terms than rank 0.
  [[nodiscard]] bool is_spoilt() const { return is_spoilt_; }
  /// Only if it is spoilt. The guilty are those outside the largest group that agrees.
  [[nodiscard]] Error fault() const;
  [[nodiscard]] std::vector<int> missing() const;
  /// By rank. Only if it is complete and not spoilt.
  [[nodiscard]] std::vector<PeerInfo> peer_infos() const;

 private:
  [[nodiscard]] std::optional<Error> disagreement(const std::string& term) const;

  int size_;
  std::multimap<int, JoinRequest> claims_;
  bool is_spoilt_ = false;
};

}  // namespace ringway::bootstrap
