// This header defines the exception that the C++ API throws.
#pragma once

#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include <ringway/export.h>

namespace ringway {

enum class ErrorCode : int {
  invalid_argument = 1,  ///< This rank's arguments or settings are wrong.
  mismatch = 2,          ///< Ranks disagree on a call or a setting.
  timeout = 3,           ///< A rank did not take part in time.
  peer_lost = 4,         ///< A rank died or left.
  unsupported = 5,       ///< The request is well formed, but Ringway cannot serve it.
  system = 6,            ///< A call to the operating system failed.
  aborted = 7,           ///< A rank called `abort`.
  merge_failed = 8,      ///< The merge of an `all_reduce_v` threw.
  too_large = 9,         ///< A payload is over the limit.
};

/// Every Ringway function throws this type. The text names each rank at fault as "rank 2".
class RINGWAY_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message, std::vector<int> ranks = {});

  [[nodiscard]] ErrorCode code() const noexcept;
  /// Returns the ranks at fault, in increasing order, or none if the fault is this rank's own.
  [[nodiscard]] std::span<const int> ranks() const noexcept;

 private:
  struct Details;
  std::shared_ptr<const Details> details_;
};

}  // namespace ringway
