#pragma once

#include <array>

#include "engine/offloader.hpp"
#include "gpu/group.hpp"
#include "gpu/nccl_comm.hpp"

namespace ringway::gpu {

/// Carries out an engine's calls with NCCL, which it starts at the first of them.
class NcclGroup final : public Group {
 public:
  /// `backend` must have an offloader. Only the child of a split is given a `device` and a `comm`.
  NcclGroup(engine::Backend& backend, std::string library_file, std::shared_ptr<Device> device = {},
            std::shared_ptr<nccl::Comm> comm = {})
      : Group(std::move(device)),
        backend_(backend),
        offloader_(*backend.offloader()),
        library_file_(std::move(library_file)),
        comm_(std::move(comm)) {}
  NcclGroup(const NcclGroup&) = delete;
  NcclGroup& operator=(const NcclGroup&) = delete;
  /// Every call has been concluded by then, so aborting NCCL takes nothing from any rank.
  ~NcclGroup() override {
    if (comm_) offloader_.wait_until_idle();
  }

  void run(const call::Call& call, Stream stream) override;
  std::shared_ptr<engine::Completion> start(const call::Call& call, Stream stream) override;
  void all_reduce_v(ByteView payload, DeviceBytes& result, const DeviceMerge& merge,
                    std::string_view name, Stream stream) override;

  std::unique_ptr<DeviceExtension> split(int color, engine::Backend* child) override;
  std::unique_ptr<DeviceExtension> shrink(engine::Backend& survivors) override;
  void close() override;

 private:
  /// `Communicator::last_algorithm` returns this name after a call on the GPU.
  static constexpr std::string_view kLibraryName = "nccl";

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

  void launch(const call::Call& call, Stream stream,
              const std::function<void(const call::Signature&,
                                       std::unique_ptr<engine::OffloadedWork>)>& follow);
  /// Puts one NCCL call, or none, after the stream's work so far and before its later work.
  std::unique_ptr<engine::OffloadedWork> enqueue(const call::Signature& call, Stream stream,
                                                 const nccl::Comm::Call& operation);
  void await(const call::Signature& call, engine::OffloadedWork& work);

  engine::Backend& backend_;
  engine::Offloader& offloader_;
  std::string library_file_;
  std::array<DeviceBytes, 3> scratch_;
  std::shared_ptr<nccl::Comm> comm_;
};

}  // namespace ringway::gpu
