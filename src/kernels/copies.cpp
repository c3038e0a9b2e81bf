#include "kernels/copies.hpp"

#include <cstdint>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace ringway::kernels {

#ifdef __x86_64__
namespace {

bool has_fast_strings() {
  constexpr unsigned kFeatureLeaf = 7;
  constexpr unsigned kEnhancedRepMovsb = 1U << 9U;
  unsigned features = 0;
  unsigned unused = 0;
  __get_cpuid_count(kFeatureLeaf, 0, &unused, &features, &unused, &unused);
  return (features & kEnhancedRepMovsb) != 0;
}

/// Zen 3 and Zen 4 are very slow if the target lies just after the source, within their pages.
bool is_just_after(const std::byte* to, const std::byte* from) {
  const std::uintptr_t gap =
      (reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from)) % (4 * kKiB);
  return gap > 0 && gap < kCacheLine / 2;
}

}  // namespace
#endif

void overwrite(std::byte* to, const std::byte* from, std::size_t bytes) {
#ifdef __x86_64__
  static const bool kHasFastStrings = has_fast_strings();
  if (bytes > kMaxVectorCopyBytes && kHasFastStrings && !is_just_after(to, from)) {
    asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
    return;
  }
#endif
  std::memcpy(to, from, bytes);
}

}  // namespace ringway::kernels
