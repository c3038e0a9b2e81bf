// Connects the timing loop to Gloo, which has no out-of-place reduce-scatter.
#include <cstdlib>

#include <gloo/allgather.h>
#include <gloo/allreduce.h>
#include <gloo/barrier.h>
#include <gloo/broadcast.h>
#include <gloo/config.h>
#include <gloo/math.h>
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

class Gloo final : public Adapter {
 public:
  explicit Gloo(const std::string& folder) {
    gloo::rendezvous::FileStore store(folder);
    auto device = gloo::transport::tcp::CreateDevice("127.0.0.1");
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
    options.setReduceFunction([](void* sum, const void* left, const void* right, size_t count) {
      gloo::sum<float>(sum, left, right, count);
    });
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

 private:
  std::shared_ptr<gloo::rendezvous::Context> context_ = std::make_shared<gloo::rendezvous::Context>(
      from_launcher("RINGWAY_RANK"), from_launcher("RINGWAY_SIZE"));
};

}  // namespace

std::unique_ptr<Adapter> join(const std::string& folder) { return std::make_unique<Gloo>(folder); }

}  // namespace bench
