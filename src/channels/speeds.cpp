#include "channels/speeds.hpp"

#include <array>

#include "topology/rates.hpp"

namespace ringway::channels {
namespace {

// Each GPU generation has one table for a job on one node, and one for a multi-node job.
// clang-format off
constexpr auto kOlderSingleNode = std::to_array<Bandwidth>({40, 30, 20, 18, 15, 12, 10, 9, 7, 6, 5, 4, 3});
constexpr auto kOlder = std::to_array<Bandwidth>(
    {48, 30, 28, 24, 20, 18, 15, 12, 10, 9, 7, 6, 5, 4, 3, 2.4, 1.2, 0.24, 0.12});
constexpr auto kHopperSingleNode = std::to_array<Bandwidth>({60, 50, 40, 30, 24, 20, 15, 12, 11, 6, 3});
constexpr auto kHopper = std::to_array<Bandwidth>(
    {48, 45, 42, 40, 30, 24, 22, 20, 17.5, 15, 12, 6, 3, 2.4, 1.2, 0.24, 0.12});
constexpr auto kBlackwellSingleNode = std::to_array<Bandwidth>(
    {90, 80, 70, 60, 50, 45, 40, 30, 24, 20, 19, 18});
constexpr auto kBlackwell = std::to_array<Bandwidth>(
    {96, 90.2, 86, 80, 48, 45.1, 42, 40, 30, 24, 22, 20, 17.5, 15, 12, 6, 3, 2.4, 1.2, 0.24, 0.12});
constexpr auto kRubinSingleNode = std::to_array<Bandwidth>(
    {280.8, 187.2, 140.4, 93.6, 70.2, 46.8, 35.1, 23.4, 17.55});
constexpr auto kRubin = std::to_array<Bandwidth>(
    {280.8, 187.2, 140.4, 96, 93.6, 74.6, 70.2, 48, 46.8, 37.4, 36.1, 35.1, 32.8, 24.6, 23.4, 19.7,
     18.1, 17.55, 16.4, 14.4, 12.3, 9.9, 4.9, 2.5, 2, 1, 0.2, 0.1});
constexpr auto kRccl = std::to_array<Bandwidth>(
    {48, 24, 20, 18, 15, 12, 10, 9, 7, 6, 5, 4, 3, 2.4, 1.2, 0.24, 0.12});
// clang-format on

}  // namespace

std::span<const Bandwidth> speed_table(const topology::System& system) {
  using Table = std::span<const Bandwidth>;
  const auto either = [&](Table with_others, Table alone) {
    return system.is_multi_node() ? with_others : alone;
  };
  const int sm = system.graph().lowest_sm();
  if (system.graph().library == topology::Library::rccl) return kRccl;
  if (topology::is_rubin(sm)) return either(kRubin, kRubinSingleNode);
  if (sm >= 100) return either(kBlackwell, kBlackwellSingleNode);
  return sm >= 90 ? either(kHopper, kHopperSingleNode) : either(kOlder, kOlderSingleNode);
}

int max_rings(topology::Library library) { return library == topology::Library::nccl ? 32 : 64; }

}  // namespace ringway::channels
