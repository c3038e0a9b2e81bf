// `all_reduce_v` on device memory. The engine walks the merge tree and exchanges the payloads'
// lengths, and NCCL moves the payloads.
#include "base/errors.hpp"
#include "call/merging.hpp"
#include "gpu/nccl_group.hpp"

namespace ringway::gpu {
namespace {

constexpr int kByteType = nccl::code_of(DataType::uint8);

}  // namespace

class NcclGroup::DevicePayloads final : public call::Payloads {
 public:
  DevicePayloads(NcclGroup& group, const call::Signature& call, ByteView own,
                 const DeviceMerge& merge, Stream stream)
      : group_(group), call_(call), held_(own), merge_(merge), stream_(stream) {}

  [[nodiscard]] std::size_t size() const override { return held_.size(); }

  void merge_from(int sender, std::size_t bytes, const call::MergeRanges& ranges) override {
    auto& [merged, received, spare] = group_.scratch_;
    received.resize(bytes);
    transfer(bytes, [&, to = received.data()](const nccl::Api& api, nccl::Handle handle) {
      return api.receive(to, bytes, kByteType, sender, handle, nccl_stream_);
    });
    spare.resize(0);
    call::run_merge(ranges, group_.offloader_.settings().payload_limit,
                    [&, right = received.view(), &out = spare] {
                      merge_(held_, right, out, stream_);
                      return out.size();
                    });
    std::swap(merged, spare);
    held_ = merged.view();
  }

  void send(int to) override {
    transfer(size(), [&](const nccl::Api& api, nccl::Handle handle) {
      return api.send(held_.data(), size(), kByteType, to, handle, nccl_stream_);
    });
  }

  void finish() override {}

  void broadcast(std::size_t bytes) override {
    result().resize(bytes);
    const std::byte* const source = group_.backend_.rank() == 0 ? held_.data() : result().data();
    transfer(bytes, [&](const nccl::Api& api, nccl::Handle handle) {
      return api.broadcast(source, result().data(), bytes, kByteType, 0, handle, nccl_stream_);
    });
  }

  DeviceBytes& result() { return group_.scratch_.back(); }

 private:
  /// Returns when the stream is idle, so that a merge or a resize cannot block on a peer.
  void transfer(std::size_t bytes, const nccl::Comm::Call& operation) {
    group_.await(call_, *group_.enqueue(call_, stream_, bytes == 0 ? nullptr : operation));
  }

  NcclGroup& group_;
  const call::Signature& call_;
  ByteView held_;
  const DeviceMerge& merge_;
  Stream stream_;
  Stream nccl_stream_ = group_.device()->own_stream();
};

void NcclGroup::all_reduce_v(ByteView payload, DeviceBytes& result, const DeviceMerge& merge,
                             std::string_view name, Stream stream) {
  ensure_initialized();
  const auto check = [&] {
    if (!merge) throw_invalid("all_reduce_v: the merge is an empty function");
    device()->check_usable(stream);
    call::Signature call = call::merge_signature(name);
    call.purpose = call::Purpose::gpu_merge;
    return call;
  };
  run_offloaded(Collective::all_reduce, check, [&](const call::Signature& call) {
    DevicePayloads payloads(*this, call, payload, merge, stream);
    await(call, *enqueue(call, stream, nullptr));
    offloader_.merge_all(call, payloads);
    offloader_.conclude(call, kLibraryName);
    std::swap(result, payloads.result());
  });
}

}  // namespace ringway::gpu
