#include "cli/output_file.hpp"

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "base/errors.hpp"
#include "os/files.hpp"
#include "os/process.hpp"

namespace ringway::cli {

namespace fs = std::filesystem;

namespace {

/// A pipe, a device or the standard output, even if that is a file, must not be replaced.
bool names_stream(const std::string& path) {
  std::error_code absent;
  return fs::is_other(path, absent) || fs::equivalent(path, "/dev/stdout", absent);
}

}  // namespace

void check_output(const std::string& path, const std::string& input) {
  std::error_code absent;
  if (fs::equivalent(path, input, absent))
    throw_invalid("{} is the input, and would be lost", path);
  if (names_stream(path)) return;
  const fs::path folder = fs::absolute(path, absent).parent_path();
  if (fs::is_directory(path, absent) || !fs::is_directory(folder, absent) ||
      !os::is_writable(folder)) {
    throw_invalid("{} is not a file in a folder that can be written", path);
  }
}

bool is_same_output(const std::string& first, const std::string& second) {
  return !names_stream(first) &&
         fs::weakly_canonical(fs::absolute(first)) == fs::weakly_canonical(fs::absolute(second));
}

void write_output(const std::string& path, std::string_view text) {
  const bool is_stream = names_stream(path);
  const fs::path target = is_stream ? fs::path(path) : fs::weakly_canonical(path);
  const fs::path draft =
      is_stream ? path : fmt::format("{}.{}.part", target.string(), os::process_id());
  std::ofstream file(draft, is_stream ? std::ios::app : std::ios::out);
  file << text;
  file.close();
  if (!file) {
    const int cause = errno;
    std::error_code ignored;
    if (!is_stream) fs::remove(draft, ignored);
    errno = cause;
    throw_errno("write " + path);
  }
  if (!is_stream) fs::rename(draft, target);
}

}  // namespace ringway::cli
