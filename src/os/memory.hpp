// Page sizes, the size of physical memory, and requests for huge pages.
#pragma once

#include <cstddef>
#include <span>

#include "base/units.hpp"

namespace ringway::os {

inline constexpr std::size_t kHugePage = 2 * kMiB;

std::size_t page_size();
std::size_t physical_memory();

/// Returns the first huge-page boundary at or after `address`.
std::byte* align_to_huge_page(void* address);

/// Backs a mapping of a shared file with huge pages, wherever whole ones fit. The pages are
/// allocated now, near this thread. Old kernels ignore the request.
void prefer_huge_pages(std::span<std::byte> mapped);
/// Asks for transparent huge pages when private memory is first touched.
void advise_huge_pages(std::span<std::byte> memory);

}  // namespace ringway::os
