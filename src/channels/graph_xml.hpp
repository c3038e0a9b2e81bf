// The files of NCCL_GRAPH_FILE and NCCL_GRAPH_DUMP_FILE.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "channels/channels.hpp"

namespace ringway::channels {

std::string write_graph_xml(const topology::Graph& graph, const NodeChannels& channels);

struct GivenChannels {
  int id;
  Channels channels;
};

/// The rings, trees and NVLS heads, but not CollNet's. Throws for a device that `graph` lacks, and
/// for a channel that does not have every GPU once.
std::vector<GivenChannels> read_graph_xml(const topology::Graph& graph, std::string_view text);

}  // namespace ringway::channels
