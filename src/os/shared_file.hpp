// Memory that the ranks of a host share: one anonymous file, of which each maps what it needs. It
// has no name in any file system, and ends with the last process that holds it.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "base/units.hpp"
#include "os/file_descriptor.hpp"

namespace ringway::os {

inline constexpr std::size_t kHugePage = 2 * kMiB;

std::size_t page_size();
std::size_t physical_memory();

FileDescriptor create_shared_file();

/// A range of the file, mapped at an address that suits huge pages. The file grows to hold it.
class Mapping {
 public:
  /// `offset` is a multiple of `kHugePage`, and `size` of the page size.
  Mapping(const FileDescriptor& file, std::size_t offset, std::size_t size);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t offset() const { return offset_; }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  void* reserved_;
  std::byte* data_;
  std::size_t offset_;
  std::size_t size_;
};

/// Asks for huge pages, near this thread, wherever whole ones fit. Old kernels decline.
void prefer_huge_pages(std::span<std::byte> mapped);

/// Where a rank is handed its host's file. Only processes of the same user are trusted.
class FileInbox {
 public:
  FileInbox();
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Never blocks. Returns false if the inbox is gone.
  static bool deliver(const FileDescriptor& file, const std::string& inbox_name);
  /// Empty if nothing came in that time.
  FileDescriptor collect(Duration longest);

 private:
  std::string name_;
  FileDescriptor listener_;
  FileDescriptor connection_;
};

}  // namespace ringway::os
