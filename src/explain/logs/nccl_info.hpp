// What NCCL's and RCCL's own lines say of a job.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace ringway::explain {

struct NcclInfo {
  /// Each text is the first line that shows the fact, or empty.
  struct Host {
    std::set<int> gpus{};
    std::set<int> nets{};  ///< Those that channels use.
    int ports = 0;         ///< The RDMA ports that NCCL lists.
    std::string ports_line{};
    std::string direct_line{};  ///< A channel over the network with GPUDirect RDMA.
    std::string staged_line{};  ///< One without it.
  };
  struct Setting {
    std::string value;
    std::string line;
  };

  std::size_t lines = 0;
  std::string software{};
  std::string network{};   ///< Such as "IB" or "AWS Libfabric".
  std::string provider{};  ///< Of libfabric, such as "efa".
  int ranks = 0;
  int host_count = 0;
  std::optional<int> domain_gpus{};  ///< That NVLink joins across hosts; 0 if it does not.
  int port_megabits = 0;
  std::map<std::string, Host, std::less<>> hosts{};
  std::map<std::string, Setting> settings{};  ///< The variables that NCCL says are set.
  std::string sockets_line{};
  std::string shared_memory_line{};  ///< A channel between GPUs through host memory.
  std::string peer_to_peer_line{};
  std::string no_nvls_line{};
  std::string domain_line{};

  /// `line` begins with the host's name.
  void read(std::string_view line);
  /// For the logs of other ranks.
  void merge(const NcclInfo& other);
  [[nodiscard]] const Setting* setting(const std::string& name) const;
};

/// Where "host:pid:thread [gpu] NCCL INFO" begins, or `npos`. A cell of a row may be stuck to its
/// front.
std::size_t find_nccl_line(std::string_view line);

/// Such as "NCCL 2.22.3+cuda12.2", if the line states that.
std::string software_in(std::string_view line);

}  // namespace ringway::explain
