#include "os/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

namespace ringway::os {
namespace {

constexpr int kMadviseCollapse = 25;  // Older C libraries do not define MADV_COLLAPSE.

}  // namespace

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

std::size_t physical_memory() {
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * page_size();
}

std::byte* align_to_huge_page(void* address) {
  const auto number = reinterpret_cast<std::uintptr_t>(address);
  return static_cast<std::byte*>(address) + (round_up(number, kHugePage) - number);
}

void prefer_huge_pages(std::span<std::byte> mapped) {
  const std::byte* const end = mapped.data() + mapped.size();
  for (std::byte* page = align_to_huge_page(mapped.data()); end - page >= std::ptrdiff_t{kHugePage};
       page += kHugePage) {
    // Shared memory gets a huge page only on request, and only where a small page exists already.
    static_cast<void>(*static_cast<volatile std::byte*>(page));
    if (madvise(page, kHugePage, kMadviseCollapse) != 0 && errno == EINVAL) return;
  }
}

void advise_huge_pages(std::span<std::byte> memory) {
  madvise(memory.data(), memory.size(), MADV_HUGEPAGE);
}

}  // namespace ringway::os
