// Records one rank's calls and steps, in the trace JSON that Perfetto opens.
#pragma once

#include <fstream>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "bootstrap/peer_info.hpp"
#include "call/signature.hpp"
#include "exec/program.hpp"

namespace ringway::exec {

class Tracer {
 public:
  /// A call that is under way.
  struct Trail {
    struct Peer {
      std::size_t sent = 0;
      std::size_t received = 0;
      Duration wait{};
    };

    struct Turn {
      int rank;
      Duration wait{};
    };

    /// The time from the last step or look until the next look goes to that rank.
    void pause(int rank) { awaited_rank = rank; }
    void look();

    std::uint32_t sequence = 0;
    Deadline arrival = Clock::now();
    Deadline step_start = arrival;
    Deadline last_look = arrival;
    int awaited_rank = -1;
    std::vector<Turn> turns{};  ///< The waits of this step, in order.
    std::map<int, Peer> peers{};
  };

  /// Makes a file of its own in `folder`, or throws. `neighbours` are the ranks by local number.
  Tracer(const std::string& folder, int rank, std::span<const bootstrap::PeerInfo> peer_infos,
         std::span<const int> neighbours);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  /// Begins the call's trail, or takes it up again.
  Trail& resume(const Program& program, const call::Signature& signature);
  void step(Trail& trail, const Program& program, const Instruction& instruction,
            std::size_t slice);
  void end(const Program& program, bool has_failed);

 private:
  [[nodiscard]] std::string head(std::string_view name, Deadline start, Deadline end,
                                 int track) const;
  /// Afterwards the file is whole JSON.
  void flush();

  int rank_;
  std::span<const int> neighbours_;
  std::map<int, Trail> trails_;  // By track.
  std::string path_;
  std::ofstream file_;
  std::string unwritten_;
  std::size_t written_ = 0;
  Deadline last_flush_ = Clock::now();
  /// Times count from the start of the wall clock's week, which hosts have in common. Viewers read
  /// them as doubles, in which a whole date would lose its nanoseconds.
  std::chrono::sys_seconds origin_ =
      std::chrono::floor<std::chrono::weeks>(std::chrono::system_clock::now());
  Deadline steady_origin_ = Clock::now() - (std::chrono::system_clock::now() - origin_);
};

}  // namespace ringway::exec
