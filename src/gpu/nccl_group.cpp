// NCCL's life in a group: start, split, failure and close.
#include "gpu/nccl_group.hpp"

#include <algorithm>

#include "base/errors.hpp"

namespace ringway::gpu {
namespace {

/// What each rank tells the others before NCCL starts.
struct Readiness {
  int version = 0;
  std::array<char, 508> obstacle{};
};

}  // namespace

/// A rank that lacks something makes all throw the same error, which leaves the engine usable.
nccl::Api NcclGroup::agree_on_nccl(nccl::UniqueId& id) {
  std::optional<nccl::Api> api;
  Readiness own;
  try {
    device();
    own.version = api.emplace(engine_.settings().nccl).version;
    if (engine_.rank() == 0) api->check(api->unique_id(&id));
  } catch (const Error& error) {
    std::string_view(error.what()).copy(own.obstacle.data(), own.obstacle.size() - 1);
  }
  std::vector<Readiness> all(engine_.size());
  engine_.run({.collective = Collective::all_gather,
               .in = std::as_bytes(std::span{&own, 1}),
               .out = std::as_writable_bytes(std::span{all}),
               .purpose = call::Purpose::gpu_start});

  std::vector<int> unready;
  for (int rank = 0; rank < engine_.size(); ++rank) {
    if (all[rank].obstacle.front() != '\0') unready.push_back(rank);
  }
  const control::Watchdog& names = engine_.watchdog();
  if (!unready.empty() || !api) {
    throw Error(ErrorCode::unsupported,
                fmt::format("{} cannot use a GPU: {}", names.name(unready.front()),
                            all[unready.front()].obstacle.data()),
                unready);
  }
  for (int rank = 1; rank < engine_.size(); ++rank) {
    if (all[rank].version == all[0].version) continue;
    throw Error(ErrorCode::mismatch,
                fmt::format("ranks disagree on NCCL: {} has {}, and {} has {}", names.name(0),
                            nccl::name_version(all[0].version), names.name(rank),
                            nccl::name_version(all[rank].version)),
                {0, rank});
  }
  engine_.run({.collective = Collective::broadcast,
               .in = id.bytes,
               .out = id.bytes,
               .purpose = call::Purpose::gpu_start});
  return *api;
}

void NcclGroup::start_nccl() {
  if (comm_) return;
  nccl::UniqueId id{};
  const nccl::Api api = agree_on_nccl(id);
  comm_ = std::make_shared<nccl::Comm>(api, *device());
  serve(call::Purpose::gpu_start, [&](const call::Signature& call) {
    comm_->init(engine_.rank(), engine_.size(), id);
    await_ready(call, *comm_);
  });
}

std::unique_ptr<Attachment> NcclGroup::split(int color, engine::Backend* group) {
  if (!comm_) return nullptr;
  const auto child = std::make_shared<nccl::Comm>(comm_->api(), *device());
  serve(call::Purpose::gpu_split, [&](const call::Signature& call) {
    comm_->split(group == nullptr ? nccl::kNoColor : color, group == nullptr ? 0 : group->rank(),
                 *child);
    await_ready(call, *comm_);
    if (group != nullptr) await_ready(call, *child);
  });
  if (group == nullptr) return nullptr;
  return std::make_unique<NcclGroup>(dynamic_cast<engine::Engine&>(*group), device()->sibling(),
                                     child);
}

void NcclGroup::close() {
  if (!comm_) return;
  serve(call::Purpose::gpu_close, [&](const call::Signature& call) {
    comm_->call([](const nccl::Api& api, nccl::Handle handle) { return api.finalize(handle); });
    await_ready(call, *comm_);
  });
  std::exchange(comm_, nullptr)->destroy();
}

void NcclGroup::serve(call::Purpose purpose, const Work& work) {
  carry_out(
      Collective::barrier, [&] { return call::Signature{.purpose = purpose}; },
      [&](const call::Signature& call) {
        engine_.wait_until_idle();
        engine_.watchdog().throw_if_failed();
        work(call);
        engine_.conclude(call);
      });
}

void NcclGroup::await_ready(const call::Signature& call, nccl::Comm& comm) {
  engine_.await(call,
                [&] { return comm.is_ready() ? control::Stage::done : control::Stage::running; });
}

void NcclGroup::carry_out(Collective collective, const std::function<call::Signature()>& check,
                          const Work& work) {
  control::Watchdog& watchdog = engine_.watchdog();
  try {
    const call::Signature call = engine_.enter(collective, check);
    try {
      work(call);
    } catch (const std::exception& error) {
      watchdog.offload_failed(call, error.what());
    }
  } catch (const Error&) {
    if (watchdog.has_failed()) comm_->abort();
    throw;
  }
}

}  // namespace ringway::gpu
