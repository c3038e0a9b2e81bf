// The collectives that are NCCL's own.
#include "base/elements.hpp"
#include "base/errors.hpp"
#include "base/names.hpp"
#include "gpu/array.hpp"
#include "gpu/nccl_group.hpp"

namespace ringway::gpu {
namespace {

/// One NCCL call in a stream.
class Flight final : public engine::OffloadedWork {
 public:
  explicit Flight(std::shared_ptr<nccl::Comm> comm) : comm_(std::move(comm)) {}

  control::Stage stage() override {
    const bool is_over = finished && finished();
    std::ignore = comm_->is_ready();  // After the mark, since a kernel that fails ends too.
    if (is_over) return control::Stage::done;
    return reached() ? control::Stage::running : control::Stage::queued;
  }

  void cancel() noexcept override { comm_->abort(); }

  Mark reached;
  Mark finished;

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
    throw_invalid("{}: on a GPU, buffers must be aligned to their elements",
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
                                                std::unique_ptr<engine::OffloadedWork>)>& follow) {
  if (offloader_.settings().reproducible) {
    throw Error(ErrorCode::unsupported,
                fmt::format("{} on a GPU is refused in reproducible mode, since NCCL chooses its "
                            "own order; unset RINGWAY_REPRODUCIBLE",
                            name_of(call.collective)));
  }
  start_nccl();
  call::Buffers buffers;
  const auto check = [&] {
    call::Signature signature;
    call::check_call(call, backend_.rank(), backend_.size(), signature, buffers);
    check_for_nccl(call, buffers);
    device()->check_usable(stream);
    signature.purpose = call::Purpose::gpu;
    return signature;
  };
  carry_out(call.collective, check, [&](const call::Signature& signature) {
    // NCCL works in place only if the rank's own share is at its position. Else that takes a
    // detour.
    Device& gpu = *device();
    const bool gathers = buffers.move_input_from != nullptr;
    const bool scatters = buffers.move_output_to != nullptr;
    const std::size_t share = signature.count * size_of(call.out.type);
    const Array<std::byte> detour({&gpu, stream}, gathers || scatters ? share : 0);
    if (gathers) gpu.copy(detour.data(), call.in.data, share, stream);
    std::unique_ptr<engine::OffloadedWork> work =
        enqueue(signature, stream,
                operation_for(call, signature.count, gathers ? detour.data() : call.in.data,
                              scatters ? detour.data() : call.out.data, gpu.own_stream()));
    if (scatters) {
      gpu.copy(call.out.data, detour.data(), share, stream);
      dynamic_cast<Flight&>(*work).finished = gpu.mark(stream);
    }
    follow(signature, std::move(work));
  });
}

/// NCCL gets a stream of Ringway's, because it launches from a thread of its own, where
/// `cudaStreamPerThread` would mean another stream.
std::unique_ptr<engine::OffloadedWork> NcclGroup::enqueue(const call::Signature& call,
                                                          Stream stream,
                                                          const nccl::Comm::Call& operation) {
  Device& gpu = *device();
  auto flight = std::make_unique<Flight>(comm_);
  flight->reached = gpu.mark(stream);
  gpu.follow(gpu.own_stream(), stream);
  if (operation) {
    comm_->call(operation);
    offloader_.await(call,
                     [&] { return comm_->is_ready() ? control::Stage::done : flight->stage(); });
  }
  flight->finished = gpu.mark(gpu.own_stream());
  gpu.follow(stream, gpu.own_stream());
  return flight;
}

void NcclGroup::await(const call::Signature& call, engine::OffloadedWork& work) {
  offloader_.await(call, [&] { return work.stage(); });
}

}  // namespace ringway::gpu
