// What a channel costs on each link of a path, with NCCL's surcharges.
#pragma once

#include <vector>

#include "channels/channels.hpp"
#include "topology/view.hpp"

namespace ringway::channels {

struct Charge {
  enum class Share : std::uint8_t {
    data,
    requests,  ///< An eighth, against the data's direction, for GPUs before Ampere.
    echo,      ///< The same again, against it, on the NVLink into a POWER CPU.
  };
  int link;
  Share share;
  bool crosses_intel_cpu;  ///< Which splits packets, so that PCIe carries a fifth more.

  template <class Number>
  [[nodiscard]] Number cost(Number speed) const {
    const Number forward = crosses_intel_cpu ? speed * 6 / 5 : speed;
    return share == Share::requests ? forward / 8 : forward;
  }
};

struct Route {
  PathType type = PathType::dis;
  PathType type_back = PathType::dis;
  Bandwidth bandwidth = 0;
  int hops = 0;
  std::vector<Charge> charges{};
};

class Routes {
 public:
  explicit Routes(const topology::View& view);

  [[nodiscard]] const Route& gpu_to_gpu(int from, int to) const {
    return between_gpus_[(from * gpus_) + to];
  }
  [[nodiscard]] const Route& gpu_to_net(int gpu, int net) const {
    return to_nets_[(net * gpus_) + gpu];
  }
  [[nodiscard]] const Route& net_to_gpu(int net, int gpu) const {
    return from_nets_[(net * gpus_) + gpu];
  }
  [[nodiscard]] const Route& to_nvswitch(int gpu) const { return to_nvswitch_[gpu]; }
  [[nodiscard]] const Route& from_nvswitch(int gpu) const { return from_nvswitch_[gpu]; }

 private:
  int gpus_;
  std::vector<Route> between_gpus_, to_nets_, from_nets_, to_nvswitch_, from_nvswitch_;
};

}  // namespace ringway::channels
