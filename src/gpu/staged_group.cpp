// Device calls in a federation. A party reaches only its coordinator, so NCCL is never loaded. The
// data is copied to the host, the call runs there, and the result is copied back.
#include "base/elements.hpp"
#include "gpu/array.hpp"
#include "gpu/group.hpp"

namespace ringway::gpu {
namespace {

class StagedGroup final : public Group {
 public:
  explicit StagedGroup(engine::Backend& party) : Group(nullptr), party_(party) {}

  void run(const call::Call& call, Stream stream) override {
    call::Signature signature;
    call::Buffers buffers;
    try {
      call::check_call(call, party_.rank(), party_.size(), signature, buffers);
    } catch (const Error&) {
      // The backend refuses the call before it reads any data, and uses up a sequence number.
      return party_.run(call);
    }
    if (has_blocks(call.collective)) return party_.run(call);  // It refuses these calls too.

    const std::size_t bytes = call.out.count * size_of(call.out.type);
    const bool has_input =
        input_holds(call.collective, party_.rank() == call.root) != Holds::nothing;
    Bytes staged = fetch({buffers.input, has_input ? bytes : 0}, stream);
    staged.resize(bytes);
    call::Call on_host = call;
    on_host.in = on_host.out = {staged.data(), call.out.count, call.out.type};
    party_.run(on_host);
    if (bytes > 0) device()->copy_and_wait(call.out.data, staged.data(), bytes, stream);
  }

  /// The stream's later work may use the result, so the call has to be done on return.
  std::shared_ptr<engine::Completion> start(const call::Call& call, Stream stream) override {
    run(call, stream);
    auto completion = std::make_shared<engine::Completion>();
    completion->done = true;
    return completion;
  }

  void all_reduce_v(ByteView payload, DeviceBytes& result, const DeviceMerge& /*merge*/,
                    std::string_view name, Stream stream) override {
    const Bytes merged = party_.all_reduce_v(fetch(payload, stream), {std::string(name)});
    result.resize(merged.size());
    if (!merged.empty())
      device()->copy_and_wait(result.data(), merged.data(), merged.size(), stream);
  }

  // A party's backend refuses both of these calls before they get here.
  std::unique_ptr<DeviceExtension> split(int /*color*/, engine::Backend* /*child*/) override {
    return nullptr;
  }
  std::unique_ptr<DeviceExtension> shrink(engine::Backend& /*survivors*/) override {
    return nullptr;
  }

  void close() override {}

 private:
  /// Copies `bytes` to the host. A failure aborts the federation, because the other parties may
  /// already be waiting in the call.
  Bytes fetch(ByteView bytes, Stream stream) {
    try {
      device()->check_usable(stream);
      return download({device().get(), stream}, bytes);
    } catch (const Error& error) {
      party_.abort(error.what());
      throw;
    }
  }

  engine::Backend& party_;
};

}  // namespace

std::unique_ptr<Group> make_staged_group(engine::Backend& party) {
  return std::make_unique<StagedGroup>(party);
}

}  // namespace ringway::gpu
