// The files that a user gives, sorted by what is in them.
#pragma once

#include <string>
#include <vector>

#include "explain/judgement.hpp"
#include "explain/pairs/read.hpp"
#include "explain/traces/read.hpp"

namespace ringway::explain {

inline constexpr std::size_t kMaxInputs = 100'000;

struct Inputs {
  std::vector<std::string> files;
  std::vector<Log> logs;       ///< With tables.
  std::vector<Log> bare_logs;  ///< With NCCL's lines or an error alone.
  pairs::Input pairs;
  traces::Input traces;
  std::vector<UnreadLine> unread;
  std::vector<std::string> remarks;
};

/// Each path is a file, a folder of files, or "-". Runs that have none of NCCL's lines get those of
/// the bare logs. Throws for a file of no known kind, unless it only lies in a folder.
Inputs read_inputs(const std::vector<std::string>& paths);

/// The tables of two hosts each, where three or more pairs ran the same test.
pairs::Input pairs_among(const std::vector<Judgement>& judgements);

}  // namespace ringway::explain
