// A route is a path together with the bandwidth that a channel uses on each of its links. This
// includes the overheads that NCCL's followPath adds.
#pragma once

#include <vector>

#include "channels/channels.hpp"
#include "topology/system.hpp"

namespace ringway::channels {

struct Charge {
  enum class Kind : std::uint8_t {
    data,
    requests,  ///< Before Ampere, read requests take an eighth in the opposite direction.
    mirrored,  ///< An NVLink into a POWER CPU is charged in the opposite direction too.
  };
  int link;
  Kind kind;
  bool crosses_intel_cpu;  ///< An Intel CPU splits packets, so PCIe carries a fifth more.

  template <class Number>
  [[nodiscard]] Number cost(Number speed) const {
    const Number forward = crosses_intel_cpu ? speed * 6 / 5 : speed;
    return kind == Kind::requests ? forward / 8 : forward;
  }
};

struct ChannelRoute {
  PathType type = PathType::dis;
  PathType type_back = PathType::dis;  ///< This is the type of the path in the opposite direction.
  Bandwidth bandwidth = 0;
  int hops = 0;
  std::vector<Charge> charges{};
};

class Routes {
 public:
  explicit Routes(const topology::System& system);

  [[nodiscard]] const ChannelRoute& gpu_to_gpu(int from, int to) const {
    return between_gpus_[(from * gpus_) + to];
  }
  [[nodiscard]] const ChannelRoute& gpu_to_net(int gpu, int net) const {
    return to_nets_[(net * gpus_) + gpu];
  }
  [[nodiscard]] const ChannelRoute& net_to_gpu(int net, int gpu) const {
    return from_nets_[(net * gpus_) + gpu];
  }
  [[nodiscard]] const ChannelRoute& to_nvswitch(int gpu) const { return to_nvswitch_[gpu]; }
  [[nodiscard]] const ChannelRoute& from_nvswitch(int gpu) const { return from_nvswitch_[gpu]; }

 private:
  int gpus_;
  std::vector<ChannelRoute> between_gpus_, to_nets_, from_nets_, to_nvswitch_, from_nvswitch_;
};

}  // namespace ringway::channels
