// Helpers for the functions of the C API: handles, arguments and errors.
#pragma once

#include <string>
#include <vector>

#include <ringway/communicator.hpp>
#include <ringway/ringway.h>

#include "base/errors.hpp"

// NOLINTBEGIN(readability-identifier-naming): the names are C's.
struct ringway_comm : ringway::Communicator {};
struct ringway_pending : ringway::Pending {};
struct ringway_buffer : ringway::Buffer {};
// NOLINTEND(readability-identifier-naming)

namespace ringway::api {

struct LastError {
  std::string text;
  std::vector<int> ranks;
};

inline LastError& last_error() {
  thread_local LastError error;
  return error;
}

/// Runs `body` and returns a status code. An exception becomes this thread's last error.
template <class Body>
int guarded(const Body& body) noexcept {
  try {
    body();
    return RINGWAY_OK;
  } catch (const Error& error) {
    last_error() = {error.what(), {error.ranks().begin(), error.ranks().end()}};
    return static_cast<int>(error.code());
  } catch (const std::exception& error) {
    last_error() = {error.what(), {}};
    return RINGWAY_SYSTEM;
  }
}

template <class T>
T& required(T* pointer, const char* what) {
  if (pointer == nullptr) throw_invalid("{} is a null pointer", what);
  return *pointer;
}

/// Calls `body` with the communicator behind a handle, and returns a status code.
template <class Body>
int with(ringway_comm* comm, const Body& body) noexcept {
  return guarded([&] { body(required(comm, "the communicator")); });
}

/// Stores a new handle to what `make` returns, or null if that fails.
template <class Handle, class Make>
int create(Handle** handle, const Make& make) noexcept {
  return guarded([&] {
    required(handle, "the address for the result") = nullptr;
    *handle = new Handle{make()};  // NOLINT(bugprone-unhandled-exception-at-new): it is guarded.
  });
}

template <class Handle, class Make>
int create_with(ringway_comm* comm, Handle** handle, const Make& make) noexcept {
  return create(handle, [&] { return make(required(comm, "the communicator")); });
}

template <class Void>
BasicView<Void> view(Void* data, size_t count, ringway_dtype type) {
  return {data, count, DataType{type}};
}

/// Returns `count` times the number of ranks. If that overflows, it returns `count`, which is then
/// so large that the call refuses it.
inline size_t count_for_all_ranks(const Communicator& comm, size_t count) {
  size_t product = 0;
  return __builtin_mul_overflow(count, comm.size(), &product) ? count : product;
}

inline ByteView payload(const void* data, size_t size) {
  if (data == nullptr && size > 0) throw_invalid("all_reduce_v: the input is a null pointer");
  return {static_cast<const std::byte*>(data), size};
}

}  // namespace ringway::api
