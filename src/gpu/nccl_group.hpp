// Runs a communicator's device calls through NCCL.
//
// NCCL moves the data. Ringway's engine numbers each call, watches the peers and concludes the call
// (engine/offloader.hpp), so a mismatch or a lost rank becomes an error where NCCL alone would
// hang.
//
// The class is defined in three files: nccl_group.cpp (initialization, split and close),
// nccl_calls.cpp (NCCL's collectives) and nccl_merge.cpp (`all_reduce_v`).
#pragma once

#include <array>

#include "engine/offloader.hpp"
#include "gpu/group.hpp"
#include "gpu/nccl_comm.hpp"

namespace ringway::gpu {

/// NCCL is loaded and initialized at the first call.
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
  /// Waits until every call is concluded. No rank then needs NCCL, so `comm_` can simply be
  /// aborted.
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

  void ensure_initialized();
  [[nodiscard]] nccl::Api agree_on_nccl(nccl::UniqueId& id);
  /// Numbers a call and does its `work`. If the communicator fails for any reason, NCCL is aborted.
  void run_offloaded(Collective collective, const std::function<call::Signature()>& check,
                     const Work& work);
  /// Runs and concludes one of Ringway's own calls, after all started calls.
  void run_internal(call::Purpose purpose, const Work& work);
  void await_ready(const call::Signature& call, nccl::Comm& comm);

  /// Checks a call, enqueues it in `stream`, and passes the work in flight to `finish`.
  void launch(const call::Call& call, Stream stream,
              const std::function<void(const call::Signature&,
                                       std::unique_ptr<engine::OffloadedWork>)>& finish);
  /// Orders `operation` after the work now in `stream`, and before its later work. An empty
  /// `operation` only records that point in the stream.
  std::unique_ptr<engine::OffloadedWork> enqueue(const call::Signature& call, Stream stream,
                                                 const nccl::Comm::Call& operation);
  void await(const call::Signature& call, engine::OffloadedWork& work);

  engine::Backend& backend_;
  engine::Offloader& offloader_;
  std::string library_file_;
  std::array<DeviceBytes, 3> scratch_;  // `all_reduce_v` reuses these from call to call.
  std::shared_ptr<nccl::Comm> comm_;
};

}  // namespace ringway::gpu
