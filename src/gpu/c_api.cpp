// The C API's calls on device memory.
#include <new>

#include "api/c_calls.hpp"

struct ringway_device_bytes {  // NOLINT(readability-identifier-naming): the name is C's.
  ringway::DeviceBytes bytes;
};

namespace {

using ringway::ByteView;
using ringway::Communicator;
using ringway::DeviceBytes;
using ringway::DeviceMerge;
using ringway::Op;
using ringway::Stream;
using ringway::api::count_for_all_ranks;
using ringway::api::create_with;
using ringway::api::guarded;
using ringway::api::payload;
using ringway::api::required;
using ringway::api::view;
using ringway::api::with;

/// Starts a call. If `pending` is null, it also waits for the call.
template <class Start>
int start_or_run(ringway_comm* comm, ringway_pending** pending, const Start& start) {
  if (pending != nullptr) return create_with(comm, pending, start);
  return with(comm, [&](Communicator& c) { start(c).wait(); });
}

DeviceMerge device_merge_from_c(ringway_device_merge merge, void* context) {
  if (merge == nullptr) return {};
  return [=](ByteView left, ByteView right, DeviceBytes& out, Stream stream) {
    ringway_device_bytes handle{std::move(out)};
    const int status =
        merge(context, left.data(), left.size(), right.data(), right.size(), &handle, stream);
    out = std::move(handle.bytes);
    if (status != 0) throw std::runtime_error(fmt::format("the merge returned {}", status));
  };
}

}  // namespace

int ringway_device_all_reduce(ringway_comm* comm, const void* in, void* out, size_t count,
                              ringway_dtype type, ringway_op op, ringway_stream stream,
                              ringway_pending** pending) {
  return start_or_run(comm, pending, [&](Communicator& c) {
    return c.start_all_reduce(view(in, count, type), view(out, count, type), Op{op}, stream);
  });
}

int ringway_device_reduce_scatter(ringway_comm* comm, const void* in, void* out,
                                  size_t count_per_rank, ringway_dtype type, ringway_op op,
                                  ringway_stream stream, ringway_pending** pending) {
  return start_or_run(comm, pending, [&](Communicator& c) {
    return c.start_reduce_scatter(view(in, count_for_all_ranks(c, count_per_rank), type),
                                  view(out, count_per_rank, type), Op{op}, stream);
  });
}

int ringway_device_all_gather(ringway_comm* comm, const void* in, void* out, size_t count_per_rank,
                              ringway_dtype type, ringway_stream stream,
                              ringway_pending** pending) {
  return start_or_run(comm, pending, [&](Communicator& c) {
    return c.start_all_gather(view(in, count_per_rank, type),
                              view(out, count_for_all_ranks(c, count_per_rank), type), stream);
  });
}

int ringway_device_broadcast(ringway_comm* comm, void* data, size_t count, ringway_dtype type,
                             int root, ringway_stream stream, ringway_pending** pending) {
  return start_or_run(comm, pending, [&](Communicator& c) {
    return c.start_broadcast(view(data, count, type), root, stream);
  });
}

ringway_device_bytes* ringway_device_bytes_create(void) {
  return new (std::nothrow) ringway_device_bytes;
}

void ringway_device_bytes_destroy(ringway_device_bytes* bytes) { delete bytes; }

int ringway_device_bytes_resize(ringway_device_bytes* bytes, size_t size) {
  return guarded([&] { required(bytes, "the handle of the bytes").bytes.resize(size); });
}

void* ringway_device_bytes_data(ringway_device_bytes* bytes) {
  return bytes == nullptr ? nullptr : bytes->bytes.data();
}

size_t ringway_device_bytes_size(const ringway_device_bytes* bytes) {
  return bytes == nullptr ? 0 : bytes->bytes.size();
}

int ringway_device_all_reduce_v(ringway_comm* comm, const void* in, size_t size, const char* name,
                                ringway_device_merge merge, void* context,
                                ringway_device_bytes* out, ringway_stream stream) {
  return with(comm, [&](Communicator& c) {
    c.all_reduce_v(payload(in, size), required(out, "the output").bytes,
                   device_merge_from_c(merge, context), stream, name == nullptr ? "" : name);
  });
}
