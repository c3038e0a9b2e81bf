#pragma once

#include <array>

#include "engine/engine.hpp"
#include "gpu/group.hpp"
#include "gpu/nccl_comm.hpp"

namespace ringway::gpu {

/// Carries out an engine's calls with NCCL, which it starts at the first of them.
class NcclGroup final : public Group {
 public:
  explicit NcclGroup(engine::Engine& engine, std::shared_ptr<Device> device = {},
                     std::shared_ptr<nccl::Comm> comm = {})
      : Group(std::move(device)), engine_(engine), comm_(std::move(comm)) {}
  NcclGroup(const NcclGroup&) = delete;
  NcclGroup& operator=(const NcclGroup&) = delete;
  /// Every call has been concluded by then, so aborting NCCL takes nothing from any rank.
  ~NcclGroup() override { engine_.wait_until_idle(); }

  void run(const call::Call& call, Stream stream) override;
  std::shared_ptr<engine::Completion> start(const call::Call& call, Stream stream) override;
  void all_reduce_v(ByteView payload, DeviceBytes& result, const DeviceMerge& merge,
                    std::string_view name, Stream stream) override;

  std::unique_ptr<Attachment> split(int color, engine::Backend* group) override;
  void close() override;

 private:
  class DevicePayloads;
  using Work = std::function<void(const call::Signature& call)>;

  void start_nccl();
  [[nodiscard]] nccl::Api agree_on_nccl(nccl::UniqueId& id);
  /// Numbers a call and does its `work`. However the communicator fails, NCCL is then aborted.
  void carry_out(Collective collective, const std::function<call::Signature()>& check,
                 const Work& work);
  /// A call that is Ringway's own.
  void serve(call::Purpose purpose, const Work& work);
  void await_ready(const call::Signature& call, nccl::Comm& comm);

  void launch(
      const call::Call& call, Stream stream,
      const std::function<void(const call::Signature&, std::unique_ptr<engine::Offload>)>& follow);
  /// Puts one NCCL call, or none, after the stream's work so far and before its later work.
  std::unique_ptr<engine::Offload> enqueue(const call::Signature& call, Stream stream,
                                           const nccl::Comm::Call& operation);
  void await(const call::Signature& call, engine::Offload& work);

  engine::Engine& engine_;
  std::array<DeviceBytes, 3> scratch_;
  std::shared_ptr<nccl::Comm> comm_;
};

}  // namespace ringway::gpu
