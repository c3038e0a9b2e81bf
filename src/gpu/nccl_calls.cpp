// The collectives that map to one NCCL call: all-reduce, reduce-scatter, all-gather and broadcast.
#include "base/elements.hpp"
#include "base/errors.hpp"
#include "base/names.hpp"
#include "gpu/array.hpp"
#include "gpu/nccl_group.hpp"

namespace ringway::gpu {
namespace {

/// Tracks one NCCL call in a stream, by an event before the call and an event after it.
class InFlightOperation final : public engine::OffloadedWork {
 public:
  explicit InFlightOperation(std::shared_ptr<nccl::Comm> comm) : comm_(std::move(comm)) {}

  control::Stage stage() override {
    const bool is_over = finished && finished();
    // NCCL's errors are checked after the event, because a kernel that fails also ends.
    std::ignore = comm_->is_ready();
    if (is_over) return control::Stage::done;
    return started() ? control::Stage::running : control::Stage::queued;
  }

  void cancel() noexcept override { comm_->abort(); }

  Event started;
  Event finished;

 private:
  std::shared_ptr<nccl::Comm> comm_;
};

void check_for_nccl(const call::Call& call, const call::Buffers& buffers) {
  if (is_bitwise(call.op)) {
    throw Error(ErrorCode::unsupported, fmt::format("{}: NCCL has no bitwise '{}'",
                                                    name_of(call.collective), name_of(call.op)));
  }
  const auto addresses = reinterpret_cast<std::uintptr_t>(buffers.input) |
                         reinterpret_cast<std::uintptr_t>(buffers.output);
  if (call.out.count > 0 && addresses % size_of(call.out.type) != 0) {
    throw_invalid("{}: on a GPU, buffers must be aligned to the size of their elements",
                  name_of(call.collective));
  }
}

nccl::Comm::Call operation_for(const call::Call& call, std::size_t count, const void* in, void* out,
                               Stream stream) {
  if (count == 0) return {};
  return [=](const nccl::Api& api, nccl::Handle handle) {
    const int type = nccl::code_of(call.out.type);
    const int op = nccl::code_of(call.op);
    // clang-format off
    switch (call.collective) {
      case Collective::all_reduce: return api.all_reduce(in, out, count, type, op, handle, stream);
      case Collective::all_gather: return api.all_gather(in, out, count, type, handle, stream);
      case Collective::broadcast: return api.broadcast(in, out, count, type, call.root, handle, stream);
      default: return api.reduce_scatter(in, out, count, type, op, handle, stream);
    }
    // clang-format on
  };
}

}  // namespace

void NcclGroup::run(const call::Call& call, Stream stream) {
  launch(call, stream,
         [&](const call::Signature& signature, std::unique_ptr<engine::OffloadedWork> work) {
           await(signature, *work);
           offloader_.conclude(signature, kLibraryName);
         });
}

std::shared_ptr<engine::Completion> NcclGroup::start(const call::Call& call, Stream stream) {
  std::shared_ptr<engine::Completion> completion;
  launch(call, stream,
         [&](const call::Signature& signature, std::unique_ptr<engine::OffloadedWork> work) {
           completion = offloader_.start_conclusion(signature, kLibraryName, std::move(work));
         });
  return completion;
}

void NcclGroup::launch(const call::Call& call, Stream stream,
                       const std::function<void(const call::Signature&,
                                                std::unique_ptr<engine::OffloadedWork>)>& finish) {
  if (offloader_.settings().reproducible) {
    throw Error(ErrorCode::unsupported,
                fmt::format("{} on a GPU is refused in reproducible mode, because NCCL chooses its "
                            "own reduction order; unset RINGWAY_REPRODUCIBLE",
                            name_of(call.collective)));
  }
  ensure_initialized();
  call::Buffers buffers;
  const auto check = [&] {
    call::Signature signature;
    call::check_call(call, backend_.rank(), backend_.size(), signature, buffers);
    check_for_nccl(call, buffers);
    device()->check_usable(stream);
    signature.purpose = call::Purpose::gpu;
    return signature;
  };
  run_offloaded(call.collective, check, [&](const call::Signature& signature) {
    // NCCL works in place only if this rank's block is at its own offset in the larger buffer.
    // Otherwise the block goes through a staging buffer.
    Device& gpu = *device();
    const bool gathers = buffers.move_input_from != nullptr;
    const bool scatters = buffers.move_output_to != nullptr;
    const std::size_t block_bytes = signature.count * size_of(call.out.type);
    const Array<std::byte> staging({&gpu, stream}, gathers || scatters ? block_bytes : 0);
    if (gathers) gpu.copy(staging.data(), call.in.data, block_bytes, stream);
    std::unique_ptr<engine::OffloadedWork> work =
        enqueue(signature, stream,
                operation_for(call, signature.count, gathers ? staging.data() : call.in.data,
                              scatters ? staging.data() : call.out.data, gpu.own_stream()));
    if (scatters) {
      gpu.copy(call.out.data, staging.data(), block_bytes, stream);
      dynamic_cast<InFlightOperation&>(*work).finished = gpu.record(stream);
    }
    finish(signature, std::move(work));
  });
}

/// NCCL gets a stream of Ringway's, because it launches from a thread of its own, where
/// `cudaStreamPerThread` would mean another stream.
std::unique_ptr<engine::OffloadedWork> NcclGroup::enqueue(const call::Signature& call,
                                                          Stream stream,
                                                          const nccl::Comm::Call& operation) {
  Device& gpu = *device();
  auto in_flight = std::make_unique<InFlightOperation>(comm_);
  in_flight->started = gpu.record(stream);
  gpu.wait_for_stream(gpu.own_stream(), stream);
  if (operation) {
    comm_->call(operation);
    offloader_.await(call,
                     [&] { return comm_->is_ready() ? control::Stage::done : in_flight->stage(); });
  }
  in_flight->finished = gpu.record(gpu.own_stream());
  gpu.wait_for_stream(stream, gpu.own_stream());
  return in_flight;
}

void NcclGroup::await(const call::Signature& call, engine::OffloadedWork& work) {
  offloader_.await(call, [&] { return work.stage(); });
}

}  // namespace ringway::gpu
