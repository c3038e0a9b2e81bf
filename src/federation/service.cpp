// The coordinator's side of each call. It trusts nothing that a party says, and sends a party only
// results and texts of its own making.
#include "federation/service.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "base/elements.hpp"
#include "base/names.hpp"
#include "call/call.hpp"
#include "call/merging.hpp"
#include "kernels/kernels.hpp"
#include "schedule/reduction_order.hpp"

namespace ringway::federation {
namespace {

struct Request {
  call::Signature call;
  std::size_t bytes = 0;
  std::string merge{};

  [[nodiscard]] bool matches(const Request& other) const {
    return call == other.call && merge == other.merge;
  }
};

class Service {
 public:
  Service(Server& server, const Merges& merges, std::size_t payload_limit)
      : server_(server), merges_(merges), payload_limit_(payload_limit) {}

  void serve_call() {
    requests_.clear();
    for (int rank = 0; rank < server_.size(); ++rank) requests_.push_back(take_request(rank));
    require_agreement();
    const Request& request = requests_.front();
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
  [[nodiscard]] DetailedError breach_by(int rank) const {
    return server_.blame(ErrorCode::mismatch, {rank}, "broke the protocol");
  }

  Request take_request(int rank) {
    Request request;
    try {
      const bootstrap::Json fields = bootstrap::Json::parse(server_.take(rank));
      request = {std::bit_cast<call::Signature>(fields.at("call").get<bootstrap::SignatureWords>()),
                 fields.at("bytes"), fields.value("merge", "")};
    } catch (const bootstrap::Json::exception&) {
      throw breach_by(rank);
    }
    if (request.call.purpose != call::Purpose::merge) {
      if (!is_sound(request, rank)) throw breach_by(rank);
    } else if (!merges_.contains(request.merge)) {
      const std::string known = fmt::format("{}", fmt::join(std::views::keys(merges_), ", "));
      throw server_.blame(ErrorCode::unsupported, {rank},
                          "asked for a merge that the coordinator does not have; it has " +
                              (known.empty() ? "none" : known),
                          bootstrap::encode(request.merge.substr(0, call::kMaxMergeNameLength)));
    }
    return request;
  }

  /// Whether a party that runs Ringway could have made this request.
  [[nodiscard]] bool is_sound(const Request& request, int rank) const {
    const call::Signature& call = request.call;
    if (static_cast<int>(call.collective) >= kCollectives || !refusal_of(call.collective).empty() ||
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
           request.bytes == (gives(call, rank) ? call.count * size_of(data.type) : 0);
  }

  /// The parties learn who differs, but not in what: a count may be a secret too.
  void require_agreement() const {
    const auto support = [&](const Request& request) {
      return std::ranges::count_if(requests_, [&](auto& other) { return request.matches(other); });
    };
    if (support(requests_.front()) == server_.size()) return;
    const Request& usual = *std::ranges::max_element(requests_, {}, support);
    const bool has_majority = 2 * support(usual) > server_.size();
    std::vector<int> odd;
    std::vector<std::string> calls;
    for (int rank = 0; rank < server_.size(); ++rank) {
      const Request& request = requests_[rank];
      const bool differs = !has_majority || !request.matches(usual);
      if (differs) odd.push_back(rank);
      if (!differs && &request != &usual) continue;
      calls.push_back(fmt::format(
          "call {} of {} is {}", request.call.sequence, server_.names()[rank],
          request.merge.empty() ? describe(request.call) : "all_reduce_v by " + request.merge));
    }
    throw server_.blame(ErrorCode::mismatch, odd,
                        "made another call than the others; the coordinator's error says which",
                        fmt::format("{}", fmt::join(calls, "; ")));
  }

  /// The chunk of a party's input that starts at `offset`.
  std::string take_chunk(int rank, std::size_t offset) {
    const std::size_t rest = requests_[rank].bytes - offset;
    if (offset == 0 && rest > kChunkBytes) server_.send(rank, bootstrap::encode({{"go", true}}));
    std::string message = server_.take(rank);
    if (!is_chunk(message) || chunk_of(message).size() != std::min(rest, kChunkBytes)) {
      throw breach_by(rank);
    }
    return message;
  }

  void deliver(ByteView chunk) {
    const std::string message = encode_chunk(chunk);
    for (int rank = 0; rank < server_.size(); ++rank) {
      if (gets(requests_[rank].call, rank)) server_.send(rank, message);
    }
    server_.flush();
  }

  /// Chunk by chunk, so that memory does not grow with the count.
  void stream_elements(const call::Signature& call) {
    const DataType type{call.type};
    const Op op{call.op};
    std::vector<std::string> chunks(server_.size());
    Bytes result;
    for (std::size_t offset = 0; offset < call.count * size_of(type); offset += kChunkBytes) {
      if (call.collective == Collective::broadcast) {
        deliver(chunk_of(take_chunk(static_cast<int>(call.detail), offset)));
        continue;
      }
      std::vector<kernels::Arguments::Source> sources;
      for (int rank = 0; rank < server_.size(); ++rank) {
        chunks[rank] = take_chunk(rank, offset);
        sources.push_back({chunk_of(chunks[rank]).data(), /*wide=*/false});
      }
      result.resize(chunk_of(chunks.front()).size());
      const kernels::Arguments::Target target{result.data(), /*stream=*/false};
      kernels::reduction_kernel(type, op)({.sources = sources,
                                           .targets = {&target, 1},
                                           .count = result.size() / size_of(type),
                                           .divisor = op == Op::average ? server_.size() : 1});
      deliver(result);
    }
  }

  void merge_payloads(const NamedMerge& named) {
    const call::GuardedMerge merge(named, payload_limit_);
    for (int rank = 0; rank < server_.size(); ++rank) {
      try {
        merge.check_size(requests_[rank].bytes);
      } catch (const DetailedError& fault) {
        throw server_.blame(fault.code(), {rank}, fault.what(), fault.detail());
      }
    }
    Bytes result;
    try {
      result = merge.finish(merge_run(merge, 0, server_.size()));
    } catch (const DetailedError& fault) {
      throw DetailedError({fault.code(), fmt::format("the coordinator {}", fault.what())},
                          fault.detail());
    }
    for (std::size_t offset = 0; offset < result.size(); offset += kChunkBytes) {
      deliver(chunk_at(result, offset));
    }
  }

  /// In the order of the merge tree. Payloads are read as they are needed, so only one for each of
  /// its levels is held.
  Bytes merge_run(const call::GuardedMerge& merge, int first, int end) {
    if (end - first == 1) return take_payload(first);
    const int middle = first + static_cast<int>(schedule::left_operands(end - first));
    const Bytes left = merge_run(merge, first, middle);
    return merge.merge(left, merge_run(merge, middle, end), {first, middle, end});
  }

  Bytes take_payload(int rank) {
    Bytes payload;
    payload.reserve(requests_[rank].bytes);
    while (payload.size() < requests_[rank].bytes) {
      const std::string message = take_chunk(rank, payload.size());
      const ByteView chunk = chunk_of(message);
      payload.insert(payload.end(), chunk.begin(), chunk.end());
    }
    return payload;
  }

  Server& server_;
  const Merges& merges_;
  std::size_t payload_limit_;
  std::vector<Request> requests_;  // By rank.
};

}  // namespace

void serve_calls(Server& server, const Merges& merges, std::size_t payload_limit) {
  for (Service service(server, merges, payload_limit); server.await_call();) service.serve_call();
}

}  // namespace ringway::federation
