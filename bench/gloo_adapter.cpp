// Connects the timing loop to Gloo, which has no out-of-place reduce-scatter.
#include <cstdlib>

#include <gloo/allgather.h>
#include <gloo/allreduce.h>
#include <gloo/alltoall.h>
#include <gloo/barrier.h>
#include <gloo/broadcast.h>
#include <gloo/config.h>
#include <gloo/math.h>
#include <gloo/reduce.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/tcp/device.h>

#include "adapter.hpp"

namespace bench {
namespace {

/// Gloo has no launcher, so `ringway run` starts its ranks.
int from_launcher(const char* variable) {
  const char* const value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  return std::stoi(value == nullptr ? "" : value);
}

void add(void* sum, const void* left, const void* right, std::size_t count) {
  gloo::sum<float>(sum, left, right, count);
}

class Gloo final : public Adapter {
 public:
  explicit Gloo(const std::string& folder) {
    gloo::rendezvous::FileStore store(folder);
    gloo::transport::tcp::attr where;
    const char* const interface = std::getenv("GLOO_SOCKET_IFNAME");  // NOLINT(*-mt-unsafe)
    where.iface = interface == nullptr ? "lo" : interface;
    auto device = gloo::transport::tcp::CreateDevice(where);
    context_->connectFullMesh(store, device);
  }

  [[nodiscard]] std::string version() const override {
    return "Gloo " + std::to_string(GLOO_VERSION_MAJOR) + "." + std::to_string(GLOO_VERSION_MINOR);
  }
  [[nodiscard]] int rank() const override { return context_->rank; }
  [[nodiscard]] int size() const override { return context_->size; }

  void barrier() override {
    gloo::BarrierOptions options(context_);
    gloo::barrier(options);
  }
  void all_reduce(Input in, Output out) override {
    gloo::AllreduceOptions options(context_);
    options.setInput(const_cast<float*>(in.data()), in.size());
    options.setOutput(out.data(), out.size());
    options.setReduceFunction(add);
    gloo::allreduce(options);
  }
  void all_gather(Input in, Output out) override {
    gloo::AllgatherOptions options(context_);
    options.setInput(const_cast<float*>(in.data()), in.size());
    options.setOutput(out.data(), out.size());
    gloo::allgather(options);
  }
  void broadcast(Output data) override {
    gloo::BroadcastOptions options(context_);
    options.setOutput(data.data(), data.size());
    options.setRoot(0);
    gloo::broadcast(options);
  }
  void all_to_all(Input in, Output out) override {
    gloo::AlltoallOptions options(context_);
    options.setInput(const_cast<float*>(in.data()), in.size());
    options.setOutput(out.data(), out.size());
    gloo::alltoall(options);
  }
  void reduce(Input in, Output out) override {
    gloo::ReduceOptions options(context_);
    options.setInput(const_cast<float*>(in.data()), in.size());
    options.setOutput(out.data(), out.size());
    options.setRoot(0);
    options.setReduceFunction(add);
    gloo::reduce(options);
  }

 private:
  std::shared_ptr<gloo::rendezvous::Context> context_ = std::make_shared<gloo::rendezvous::Context>(
      from_launcher("RINGWAY_RANK"), from_launcher("RINGWAY_SIZE"));
};

}  // namespace

std::unique_ptr<Adapter> join(const std::string& folder) { return std::make_unique<Gloo>(folder); }

}  // namespace bench
