// Reads and writes the graph files of NCCL_GRAPH_FILE and NCCL_GRAPH_DUMP_FILE.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "channels/channels.hpp"

namespace ringway::channels {

/// Follows NCCL's ncclTopoGetXmlFromGraphs.
std::string write_graph_xml(const topology::Graph& graph, const NodeChannels& channels);

struct GivenChannels {
  int id;  ///< This is the graph's id in the file: 0 for rings, 1 for trees, 3 for NVLS.
  Channels channels;
};

/// Reads the rings, trees and NVLS heads, and skips CollNet graphs. Throws if the file names a
/// device that `graph` lacks, or if a channel does not visit every GPU once. Follows NCCL's
/// ncclTopoGetGraphFromXml.
std::vector<GivenChannels> read_graph_xml(const topology::Graph& graph, std::string_view text);

}  // namespace ringway::channels
