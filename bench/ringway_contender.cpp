#include <vector>

#include <ringway/ringway.hpp>

#include "contender.hpp"

namespace race {
namespace {

class Ringway final : public Contender {
 public:
  [[nodiscard]] std::string version() const override {
    return std::string("Ringway ") + ringway::version();
  }
  [[nodiscard]] int rank() const override { return world_.rank(); }
  [[nodiscard]] int size() const override { return world_.size(); }

  void barrier() override { world_.barrier(); }
  void all_reduce(Input in, Output out) override { world_.all_reduce(in, out); }
  void reduce_scatter(Input in, Output out) override { world_.reduce_scatter(in, out); }
  void all_gather(Input in, Output out) override { world_.all_gather(in, out); }
  void broadcast(Output data) override { world_.broadcast(data, 0); }

  Output allocate(std::size_t count) override {
    return buffers_.emplace_back(world_.allocate(count * sizeof(float))).as<float>();
  }

 private:
  ringway::Communicator world_ = ringway::Communicator::from_environment();
  std::vector<ringway::Buffer> buffers_;
};

}  // namespace

std::unique_ptr<Contender> join(const std::string& /*folder*/) {
  return std::make_unique<Ringway>();
}

}  // namespace race
