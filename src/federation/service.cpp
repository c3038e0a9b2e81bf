#include "federation/service.hpp"

#include <algorithm>
#include <ranges>

#include "base/elements.hpp"
#include "base/format.hpp"
#include "base/names.hpp"
#include "call/call.hpp"
#include "call/merging.hpp"
#include "kernels/kernels.hpp"
#include "schedule/reduction_order.hpp"

namespace ringway::federation {
namespace {

struct CallRequest {
  call::Signature call;
  std::size_t bytes = 0;
  std::string merge{};

  [[nodiscard]] bool matches(const CallRequest& other) const {
    return call == other.call && merge == other.merge;
  }
};

class Service {
 public:
  Service(Server& server, const Merges& merges, std::size_t payload_limit)
      : server_(server), merges_(merges), payload_limit_(payload_limit) {}

  void serve_call() {
    requests_.clear();
    for (int rank = 0; rank < server_.size(); ++rank) requests_.push_back(receive_request(rank));
    require_agreement();
    const CallRequest& request = requests_.front();
    if (request.call.purpose == call::Purpose::merge) {
      merge_payloads(merges_.at(request.merge));
    } else {
      stream_elements(request.call);
    }
    for (int rank = 0; rank < server_.size(); ++rank)
      server_.send(rank, bootstrap::encode({{"done", true}}));
    server_.flush();
  }

 private:
  [[nodiscard]] DetailedError protocol_error(int rank) const {
    return server_.blame(ErrorCode::mismatch, {rank}, "violated the protocol");
  }

  CallRequest receive_request(int rank) {
    CallRequest request;
    try {
      const bootstrap::Json fields = bootstrap::Json::parse(server_.receive(rank));
      request = {std::bit_cast<call::Signature>(fields.at("call").get<call::Signature::Words>()),
                 fields.at("bytes"), fields.value("merge", "")};
    } catch (const bootstrap::Json::exception&) {
      throw protocol_error(rank);
    }
    if (request.call.purpose != call::Purpose::merge) {
      if (!is_valid(request, rank)) throw protocol_error(rank);
    } else if (!merges_.contains(request.merge)) {
      const std::string known = fmt::format("{}", fmt::join(std::views::keys(merges_), ", "));
      throw server_.blame(ErrorCode::unsupported, {rank},
                          "asked for a merge that the coordinator does not have; its merges are: " +
                              (known.empty() ? "none" : known),
                          bootstrap::encode(request.merge.substr(0, call::kMaxMergeNameLength)));
    }
    return request;
  }

  /// Returns true if an unmodified party could have sent this request.
  [[nodiscard]] bool is_valid(const CallRequest& request, int rank) const {
    const call::Signature& call = request.call;
    if (static_cast<int>(call.collective) >= kCollectives ||
        !reason_to_refuse(call.collective).empty() ||
        (call.purpose != call::Purpose::plain && call.purpose != call::Purpose::close)) {
      return false;
    }
    std::byte placeholder{};
    const View data(&placeholder, call.count, DataType{call.type});
    call::Signature checked;
    call::Buffers buffers;
    try {
      call::check_call(
          {call.collective, data, data, Op{call.op}, static_cast<int>(call.detail), call.purpose},
          rank, server_.size(), checked, buffers);
    } catch (const Error&) {
      return false;
    }
    checked.sequence = call.sequence;
    return checked == call &&
           request.bytes == (sends_input(call, rank) ? call.count * size_of(data.type) : 0);
  }

  /// Throws unless all parties made the same call. The parties learn who differs, but not how,
  /// because a count may be confidential too.
  void require_agreement() const {
    const auto votes = [&](const CallRequest& request) {
      return std::ranges::count_if(requests_, [&](auto& other) { return request.matches(other); });
    };
    if (votes(requests_.front()) == server_.size()) return;
    const CallRequest& most_common = *std::ranges::max_element(requests_, {}, votes);
    const bool has_majority = 2 * votes(most_common) > server_.size();
    std::vector<int> dissenters;
    std::vector<std::string> calls;
    for (int rank = 0; rank < server_.size(); ++rank) {
      const CallRequest& request = requests_[rank];
      const bool differs = !has_majority || !request.matches(most_common);
      if (differs) dissenters.push_back(rank);
      if (!differs && &request != &most_common) continue;
      calls.push_back(
          fmt::format("call {} of {} is {}", request.call.sequence, server_.names()[rank],
                      request.merge.empty() ? describe(request.call)
                                            : "all_reduce_v with the merge " + request.merge));
    }
    throw server_.blame(
        ErrorCode::mismatch, dissenters,
        "made a different call from the others; the coordinator's own error lists the calls",
        fmt::format("{}", fmt::join(calls, "; ")));
  }

  /// Returns the message with the chunk of a party's input that starts at `offset`.
  std::string receive_chunk(int rank, std::size_t offset) {
    const std::size_t rest = requests_[rank].bytes - offset;
    if (offset == 0 && rest > kChunkBytes) server_.send(rank, bootstrap::encode({{"go", true}}));
    std::string message = server_.receive(rank);
    if (!is_chunk(message) || chunk_of(message).size() != std::min(rest, kChunkBytes)) {
      throw protocol_error(rank);
    }
    return message;
  }

  void send_result(ByteView chunk) {
    const std::string message = encode_chunk(chunk);
    for (int rank = 0; rank < server_.size(); ++rank) {
      if (receives_result(requests_[rank].call, rank)) server_.send(rank, message);
    }
    server_.flush();
  }

  /// Reduces or broadcasts one chunk at a time, so that memory does not grow with the count.
  void stream_elements(const call::Signature& call) {
    const DataType type{call.type};
    const Op op{call.op};
    std::vector<std::string> chunks(server_.size());
    Bytes result;
    for (std::size_t offset = 0; offset < call.count * size_of(type); offset += kChunkBytes) {
      if (call.collective == Collective::broadcast) {
        send_result(chunk_of(receive_chunk(static_cast<int>(call.detail), offset)));
        continue;
      }
      std::vector<kernels::Arguments::Source> sources;
      for (int rank = 0; rank < server_.size(); ++rank) {
        chunks[rank] = receive_chunk(rank, offset);
        sources.push_back({chunk_of(chunks[rank]).data(), /*wide=*/false});
      }
      result.resize(chunk_of(chunks.front()).size());
      const kernels::Arguments::Target target{result.data(), /*stream=*/false};
      kernels::reduction_kernel(type, op)({.sources = sources,
                                           .targets = {&target, 1},
                                           .count = result.size() / size_of(type),
                                           .divisor = op == Op::average ? server_.size() : 1});
      send_result(result);
    }
  }

  void merge_payloads(const NamedMerge& named) {
    const call::GuardedMerge merge(named, payload_limit_);
    for (int rank = 0; rank < server_.size(); ++rank) {
      try {
        merge.check_size(requests_[rank].bytes);
      } catch (const DetailedError& error) {
        throw server_.blame(error.code(), {rank}, error.what(), error.detail());
      }
    }
    Bytes result;
    try {
      result = merge.finish(merge_range(merge, 0, server_.size()));
    } catch (const DetailedError& error) {
      throw DetailedError({error.code(), fmt::format("the coordinator {}", error.what())},
                          error.detail());
    }
    for (std::size_t offset = 0; offset < result.size(); offset += kChunkBytes) {
      send_result(chunk_at(result, offset));
    }
  }

  /// Merges the payloads of the ranks in [first, end), in the order of the merge tree. A payload is
  /// read only when it is needed, so only one is held for each level of the tree.
  Bytes merge_range(const call::GuardedMerge& merge, int first, int end) {
    if (end - first == 1) return receive_payload(first);
    const int middle = first + static_cast<int>(schedule::left_operands(end - first));
    const Bytes left = merge_range(merge, first, middle);
    const Bytes right = merge_range(merge, middle, end);
    try {
      return merge.merge(left, right, {first, middle, end});
    } catch (const DetailedError& error) {
      const auto names = std::span{server_.names()}.subspan(first, end - first);
      throw DetailedError(
          {error.code(), fmt::format("{} (the parties {})", error.what(), fmt::join(names, ", "))},
          error.detail());
    }
  }

  Bytes receive_payload(int rank) {
    Bytes payload;
    payload.reserve(requests_[rank].bytes);
    while (payload.size() < requests_[rank].bytes) {
      const std::string message = receive_chunk(rank, payload.size());
      const ByteView chunk = chunk_of(message);
      payload.insert(payload.end(), chunk.begin(), chunk.end());
    }
    return payload;
  }

  Server& server_;
  const Merges& merges_;
  std::size_t payload_limit_;
  std::vector<CallRequest> requests_;  // Indexed by rank.
};

}  // namespace

void serve_calls(Server& server, const Merges& merges, std::size_t payload_limit) {
  for (Service service(server, merges, payload_limit); server.await_call();) service.serve_call();
}

}  // namespace ringway::federation
