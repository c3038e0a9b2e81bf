#include "support/gpu.hpp"

#include <filesystem>
#include <list>

#include "base/elements.hpp"

namespace ringway::test {

std::ostream& operator<<(std::ostream& stream, Place place) {
  return stream << std::array{"host", "emulated", "cuda"}.at(static_cast<std::size_t>(place));
}

void set_variable(const char* name, const std::string& value) {
  setenv(name, value.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
}

void choose(Place place) {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  static const std::string kOwnNccl =
      std::getenv("RINGWAY_NCCL") == nullptr ? "" : std::getenv("RINGWAY_NCCL");
  const bool is_required = std::getenv("RINGWAY_TEST_GPU") != nullptr;
  // NOLINTEND(concurrency-mt-unsafe)
  const std::string doubles =
      std::filesystem::canonical("/proc/self/exe").parent_path() / "../lib/libgpu_double.so";
  set_variable("RINGWAY_GPU_MODULE", place == Place::emulated ? doubles : "");
  set_variable("RINGWAY_NCCL", place == Place::emulated ? doubles : kOwnNccl);
  if (place != Place::cuda || is_required) return;
  static const bool kHasGpu = Child([] { gpu::open_device(); }).succeeds();
  if (!kHasGpu) GTEST_SKIP() << "There is no GPU.";
}

DeviceBytes Gpu::upload(ByteView bytes, std::size_t offset) const {
  DeviceBytes copy;
  copy.resize(offset + bytes.size());
  if (!bytes.empty())
    device_->copy_and_wait(copy.data() + offset, bytes.data(), bytes.size(), stream_);
  return copy;
}

void Gpu::with_copy(const Table& table, const std::function<void(const Table&)>& use) const {
  std::list<DeviceBytes> copies;
  const auto copy_of = [&](const void* data, std::size_t bytes) -> const void* {
    if (data == nullptr || bytes == 0) return nullptr;
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(data) % 8;
    return copies.emplace_back(upload({static_cast<const std::byte*>(data), bytes}, offset))
               .data() +
           offset;
  };
  const std::size_t last =
      ((table.rows - 1) * table.row_stride) + ((table.columns - 1) * table.column_stride);
  Table copy = table;
  copy.data = copy_of(table.data, table.rows == 0 ? 0 : last + size_of(table.type));
  copy.weights.data =
      copy_of(table.weights.data, table.weights.count * size_of(table.weights.type));
  use(copy);
}

DeviceMerge Gpu::joining(ByteView brackets) const {
  return [=, this](ByteView left, ByteView right, DeviceBytes& out, Stream stream) {
    EXPECT_EQ(out.size(), 0);
    out.resize(left.size() + right.size() + brackets.size());
    const std::size_t half = brackets.size() / 2;
    for (std::byte* next = out.data();
         const ByteView part : {brackets.first(half), left, right, brackets.last(half)}) {
      if (!part.empty()) device_->copy(next, part.data(), part.size(), stream);
      next += part.size();
    }
  };
}

void run_on_gpus(const Job& job, const GpuBody& body, int victim) {
  const Port port;
  const std::string address = port.address();
  std::list<Child> ranks;
  for (int rank = 0; rank < job.ranks; ++rank) {
    ranks.emplace_back([&] {
      // NCCL lets ranks share a GPU only if it takes them for different hosts.
      set_variable("NCCL_HOSTID", "ringway-test-" + std::to_string(rank));
      set_variable("NCCL_NET", "Socket");
      set_variable("NCCL_SOCKET_IFNAME", "=lo");
      set_variable("NCCL_P2P_DISABLE", "1");
      set_variable("NCCL_SHM_DISABLE", "1");
      const Outcome outcome = error_of([&] {
        const Gpu gpu;
        Communicator world = job.join(rank, address);
        body(world, gpu);
      });
      EXPECT_THAT(outcome, testing::Eq(std::nullopt)) << "on rank " << rank << " of " << job;
    });
  }
  for (int rank = 0; Child & child : ranks) {
    EXPECT_TRUE(rank == victim || child.succeeds()) << "rank " << rank << " of " << job;
    ++rank;
  }
}

}  // namespace ringway::test
