// Merges for `ringway coordinator --merge`. A payload is a digit, and then a note.
#include <stdexcept>
#include <string>

#include <ringway/ringway.h>

namespace {

std::string text(const void* data, size_t size) { return {static_cast<const char*>(data), size}; }

int add(const std::string& left, const std::string& right, bool with_notes, ringway_bytes* out) {
  std::string sum(1, static_cast<char>(left.at(0) + right.at(0) - '0'));
  if (with_notes) sum += left.substr(1) + right.substr(1);
  sum.copy(static_cast<char*>(ringway_bytes_resize(out, sum.size())), sum.size());
  return 0;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int drop_notes(void*, const void* left, size_t left_size, const void* right, size_t right_size,
               ringway_bytes* out) {
  return add(text(left, left_size), text(right, right_size), /*with_notes=*/false, out);
}

int keep_notes(void*, const void* left, size_t left_size, const void* right, size_t right_size,
               ringway_bytes* out) {
  return add(text(left, left_size), text(right, right_size), /*with_notes=*/true, out);
}

/// Its error quotes its input, as a parser's would.
int quote_notes(void*, const void*, size_t, const void* right, size_t right_size, ringway_bytes*) {
  throw std::runtime_error("cannot parse " + text(right, right_size));
}
}
#pragma GCC visibility pop
