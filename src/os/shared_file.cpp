#include "os/shared_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>
#include <fstream>
#include <sstream>
#include <tuple>

#include "base/errors.hpp"
#include "os/limits.hpp"

namespace ringway::os {
namespace {

bool is_listed_as_private(std::span<const std::byte> pages) {
  auto covered = reinterpret_cast<std::uintptr_t>(pages.data());
  const std::uintptr_t wanted = covered + pages.size();
  std::ifstream maps("/proc/self/maps");
  for (std::string line; covered < wanted && std::getline(maps, line);) {
    std::uintptr_t start = 0;
    std::uintptr_t end = 0;
    std::string rights;
    std::string unused;
    std::string inode;
    std::istringstream fields(line);
    (fields >> std::hex >> start).ignore() >> end >> rights >> unused >> unused >> inode;
    if (end <= covered) continue;
    if (start > covered || rights != "rw-p" || inode != "0") return false;
    covered = end;
  }
  return covered >= wanted;
}

}  // namespace

FileDescriptor create_shared_file() {
  return {"create shared memory", [] { return memfd_create("ringway", MFD_CLOEXEC); }};
}

void allocate_pages(const FileDescriptor& file, std::size_t offset, std::size_t size) {
  if (fallocate(file.get(), 0, static_cast<off_t>(offset), static_cast<off_t>(size)) != 0) {
    throw_errno("allocate shared memory");
  }
}

void free_pages(const FileDescriptor& file, std::size_t offset, std::size_t size) {
  fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(size));
}

void remap_private(const FileDescriptor& file, std::size_t offset, std::span<std::byte> mapped) {
  // The mapping is copy-on-write, so a store that another thread makes meanwhile is not lost.
  std::ignore =
      mmap(mapped.data(), mapped.size(), PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_FIXED | MAP_POPULATE, file.get(), static_cast<off_t>(offset));
}

// QEMU's list of mappings may lack an entry while another thread changes the mapping next to it.
bool is_private_memory(std::span<const std::byte> pages) {
  constexpr int kAttempts = 8;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (is_listed_as_private(pages)) return true;
  }
  return false;
}

void move_into_file(const FileDescriptor& file, std::size_t offset, std::span<std::byte> pages) {
  const std::size_t lead = offset % kHugePage;
  const Mapping copy(file, offset - lead, lead + pages.size());
  prefer_huge_pages({copy.data() + lead, pages.size()});
  allocate_pages(file, offset, pages.size());
  std::memcpy(copy.data() + lead, pages.data(), pages.size());
  if (mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.get(),
           static_cast<off_t>(offset)) == MAP_FAILED) {
    throw_errno("map shared memory");
  }
}

// One mremap would save a copy, but UCX replaces that function by one that ignores the new address.
bool make_private(std::span<std::byte> pages) {
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS;
  void* const copy = mmap(nullptr, pages.size(), PROT_READ | PROT_WRITE, kFlags, -1, 0);
  if (copy == MAP_FAILED) return false;
  std::memcpy(copy, pages.data(), pages.size());
  const bool is_replaced = mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE,
                                kFlags | MAP_FIXED, -1, 0) != MAP_FAILED;
  if (is_replaced) std::memcpy(pages.data(), copy, pages.size());
  munmap(copy, pages.size());
  return is_replaced;
}

Mapping::Mapping(const FileDescriptor& file, std::size_t offset, std::size_t size, std::size_t held)
    : offset_(offset), size_(size) {
  require_file_size(offset + size);
  // Unlike ftruncate, this never shrinks the file, so several ranks can grow it at the same time.
  if (fallocate(file.get(), 0, static_cast<off_t>(offset + held - 1), 1) != 0) {
    throw_errno("grow shared memory");
  }
  reserved_ = mmap(nullptr, size + kHugePage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reserved_ == MAP_FAILED) throw_out_of_memory("map shared memory", size + kHugePage);
  data_ = align_to_huge_page(reserved_);
  if (mmap(data_, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.get(),
           static_cast<off_t>(offset)) == MAP_FAILED) {
    munmap(reserved_, size + kHugePage);
    throw_errno("map shared memory");
  }
}

Mapping::~Mapping() { munmap(reserved_, size_ + kHugePage); }

}  // namespace ringway::os
