#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <ringway/device.hpp>
#include <ringway/error.hpp>
#include <ringway/export.h>
#include <ringway/merge.hpp>
#include <ringway/options.hpp>
#include <ringway/store.hpp>
#include <ringway/types.hpp>

namespace ringway {

/// A started call. Its buffers belong to Ringway until it is done. Destroying it waits for it.
class [[nodiscard]] Pending {
 public:
  RINGWAY_API Pending() noexcept;
  RINGWAY_API Pending(Pending&& other) noexcept;
  RINGWAY_API Pending& operator=(Pending&& other) noexcept;
  RINGWAY_API ~Pending();

  /// Blocks until the call is done, and throws its error if it failed.
  RINGWAY_API void wait();
  /// Whether `wait` would return, or throw, at once.
  [[nodiscard]] RINGWAY_API bool done() const noexcept;

 private:
  friend class Communicator;
  struct State;
  std::unique_ptr<State> state_;
};

/// Zeroed, page-aligned memory from `Communicator::allocate`. It may outlive the communicator.
class Buffer {
 public:
  RINGWAY_API Buffer() noexcept;
  RINGWAY_API Buffer(Buffer&& other) noexcept;
  RINGWAY_API Buffer& operator=(Buffer&& other) noexcept;
  RINGWAY_API ~Buffer();

  [[nodiscard]] RINGWAY_API std::byte* data() const noexcept;
  [[nodiscard]] RINGWAY_API std::size_t size() const noexcept;

  template <Element T>
  [[nodiscard]] std::span<T> as() const noexcept {
    return {reinterpret_cast<T*>(data()), size() / sizeof(T)};
  }

 private:
  friend class Communicator;
  struct State;
  std::unique_ptr<State> state_;
};

/// How many elements each rank's share has, by rank. Shares lie end to end in their buffer.
using Counts = std::span<const std::size_t>;

/// A group of processes that make the same collective calls in the same order.
///
/// One thread at a time may call it; `abort` alone is safe from any. Calls run in the order issued.
/// A call that is refused for its arguments leaves the communicator usable, provided that every
/// rank's was. After any other error it has failed for good, on all ranks, and the contents of the
/// failed call's output are unspecified.
///
/// Every call works in place. Where one buffer holds all shares and the other just one, the small
/// one may lie anywhere in the large one; at its own share's position nothing needs to be moved.
class Communicator {
 public:
  /// Joins the job that the launcher's variables describe. With no launcher it has one rank.
  /// With a coordinator among the options or variables, it joins that federation instead.
  RINGWAY_API static Communicator from_environment(const Options& options = {});
  /// Joins a job of `size` ranks whose rank 0 listens at `address`, given as "host:port".
  RINGWAY_API static Communicator connect(int rank, int size, std::string_view address,
                                          const Options& options = {});
  /// The same, but rank 0 chooses the address and leaves it in `store`, which is not used later.
  RINGWAY_API static Communicator connect(int rank, int size, const Store& store,
                                          const Options& options = {});

  RINGWAY_API Communicator(Communicator&& other) noexcept;
  RINGWAY_API Communicator& operator=(Communicator&& other) noexcept;
  /// Finishes the started calls and leaves, without waiting for other ranks.
  RINGWAY_API ~Communicator();

  [[nodiscard]] RINGWAY_API int rank() const noexcept;
  [[nodiscard]] RINGWAY_API int size() const noexcept;
  /// Whether the ranks are parties that talk only to a coordinator. Calls that would hand one's
  /// input to another are then refused.
  [[nodiscard]] RINGWAY_API bool is_federated() const noexcept;
  /// In a federation, the party's name.
  [[nodiscard]] RINGWAY_API std::string host(int rank) const;
  /// What carries data between two ranks: "shared-memory", "tcp", "ucx" or "tls".
  [[nodiscard]] RINGWAY_API std::string transport(int rank, int other) const;
  /// The name of the algorithm chosen for the latest call.
  [[nodiscard]] RINGWAY_API std::string last_algorithm() const;

  /// Every rank gets the reduction of all ranks' elements, with the same bits.
  RINGWAY_API void all_reduce(View data, Op op = Op::sum);
  RINGWAY_API void all_reduce(ConstView in, View out, Op op = Op::sum);
  /// Rank r gets share r of the reduction.
  RINGWAY_API void reduce_scatter(ConstView in, View out, Op op = Op::sum);
  RINGWAY_API void reduce_scatter(ConstView in, View out, Counts counts, Op op = Op::sum);
  /// Share r of every rank's `out` is rank r's `in`.
  RINGWAY_API void all_gather(ConstView in, View out);
  RINGWAY_API void all_gather(ConstView in, View out, Counts counts);
  /// Share j of rank r's `in` becomes share r of rank j's `out`.
  RINGWAY_API void all_to_all(ConstView in, View out);
  RINGWAY_API void all_to_all(ConstView in, View out, Counts in_counts, Counts out_counts);
  RINGWAY_API void broadcast(View data, int root);
  /// `out` matters on the root only.
  RINGWAY_API void reduce(ConstView in, View out, int root, Op op = Op::sum);
  /// `out` matters on the root only.
  RINGWAY_API void gather(ConstView in, View out, int root);
  /// `in` matters on the root only.
  RINGWAY_API void scatter(ConstView in, View out, int root);
  RINGWAY_API void barrier();

  /// Every rank gets the merge of all ranks' payloads, which may have any sizes. They combine in a
  /// balanced tree that depends only on the rank count, so a rank holds a few payloads at most.
  [[nodiscard]] RINGWAY_API Bytes all_reduce_v(ByteView payload, const Merge& merge);
  /// The same, and the ranks must agree on the name. A federation has only this form.
  [[nodiscard]] RINGWAY_API Bytes all_reduce_v(ByteView payload, const NamedMerge& merge);

  /// Messages between two ranks arrive in order; count, type and tag must equal the receiver's.
  /// A send may wait for its receive, so ranks that exchange messages start one of the two.
  RINGWAY_API void send(ConstView data, int to, int tag = 0);
  RINGWAY_API void receive(View data, int from, int tag = 0);

  // The same calls, advanced by a thread of the communicator while the caller goes on. Sends and
  // receives with no collective between them advance together.
  RINGWAY_API Pending start_all_reduce(View data, Op op = Op::sum);
  RINGWAY_API Pending start_all_reduce(ConstView in, View out, Op op = Op::sum);
  RINGWAY_API Pending start_reduce_scatter(ConstView in, View out, Op op = Op::sum);
  RINGWAY_API Pending start_reduce_scatter(ConstView in, View out, Counts counts, Op op = Op::sum);
  RINGWAY_API Pending start_all_gather(ConstView in, View out);
  RINGWAY_API Pending start_all_gather(ConstView in, View out, Counts counts);
  RINGWAY_API Pending start_all_to_all(ConstView in, View out);
  RINGWAY_API Pending start_all_to_all(ConstView in, View out, Counts in_counts, Counts out_counts);
  RINGWAY_API Pending start_broadcast(View data, int root);
  RINGWAY_API Pending start_reduce(ConstView in, View out, int root, Op op = Op::sum);
  RINGWAY_API Pending start_gather(ConstView in, View out, int root);
  RINGWAY_API Pending start_scatter(ConstView in, View out, int root);
  RINGWAY_API Pending start_barrier();
  RINGWAY_API Pending start_send(ConstView data, int to, int tag = 0);
  RINGWAY_API Pending start_receive(View data, int from, int tag = 0);

  // The same calls on the memory of the current GPU, through NCCL. Each comes after the stream's
  // earlier work, and returns when it is done. The first of them starts NCCL, on that GPU for good.
  RINGWAY_API void all_reduce(View data, Op op, Stream stream);
  RINGWAY_API void all_reduce(ConstView in, View out, Op op, Stream stream);
  RINGWAY_API void reduce_scatter(ConstView in, View out, Op op, Stream stream);
  RINGWAY_API void all_gather(ConstView in, View out, Stream stream);
  RINGWAY_API void broadcast(View data, int root, Stream stream);
  /// `payload` may lie in `result`, which changes only on success. In a federation the
  /// coordinator's merge of that `name` runs instead.
  RINGWAY_API void all_reduce_v(ByteView payload, DeviceBytes& result, const DeviceMerge& merge,
                                Stream stream, std::string_view name = {});

  // These return once the call is in the stream, whose later work may use its result.
  RINGWAY_API Pending start_all_reduce(View data, Op op, Stream stream);
  RINGWAY_API Pending start_all_reduce(ConstView in, View out, Op op, Stream stream);
  RINGWAY_API Pending start_reduce_scatter(ConstView in, View out, Op op, Stream stream);
  RINGWAY_API Pending start_all_gather(ConstView in, View out, Stream stream);
  RINGWAY_API Pending start_broadcast(View data, int root, Stream stream);

  /// Collective. Ranks of one colour form a new, independent communicator, numbered by key and then
  /// by rank. A negative colour joins none.
  [[nodiscard]] RINGWAY_API std::optional<Communicator> split(int color, int key = 0);

  /// Collective over the survivors of a failure: gives them a new communicator, in their old order.
  /// This one fails first, if it has not yet. Throws on a rank that the others went on without.
  [[nodiscard]] RINGWAY_API Communicator shrink();
  /// A rank's number in the communicator that this one was split or shrunk from; else `rank`.
  [[nodiscard]] RINGWAY_API int former_rank(int rank) const;

  /// Collective, though sizes may differ. Ranks on this host read and write the buffer directly
  /// during this communicator's calls on any part of it, which saves the copies.
  [[nodiscard]] RINGWAY_API Buffer allocate(std::size_t bytes);

  /// Collective, and optional. Returns once all ranks are known to have made the same calls and to
  /// have received every message; a rank that only sent learns of a mismatch here at the latest.
  RINGWAY_API void close();

  /// Fails the communicator on every rank, waiting calls included.
  RINGWAY_API void abort(std::string_view reason = {});

 private:
  friend struct Internals;
  struct State;
  explicit Communicator(std::unique_ptr<State> state) noexcept;
  std::unique_ptr<State> state_;
};

/// The library's version, such as "0.1.0".
RINGWAY_API const char* version() noexcept;

}  // namespace ringway
