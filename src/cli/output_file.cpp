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

/// Pipes and devices must not be replaced. Nor must standard output, even if it is a regular file.
bool is_stream_path(const std::string& path) {
  std::error_code absent;
  return fs::is_other(path, absent) || fs::equivalent(path, "/dev/stdout", absent);
}

}  // namespace

void check_output(const std::string& path, const std::string& input) {
  std::error_code absent;
  if (fs::equivalent(path, input, absent))
    throw_invalid(
        "{} is the input file and would be overwritten; choose another name for the output", path);
  if (is_stream_path(path)) return;
  const fs::path folder = fs::absolute(path, absent).parent_path();
  if (fs::is_directory(path, absent) || !fs::is_directory(folder, absent) ||
      !os::is_writable(folder)) {
    throw_invalid(
        "cannot write {}: the path must name a file in an existing folder that can be written to",
        path);
  }
}

bool is_same_output(const std::string& first, const std::string& second) {
  return !is_stream_path(first) &&
         fs::weakly_canonical(fs::absolute(first)) == fs::weakly_canonical(fs::absolute(second));
}

void write_output(const std::string& path, std::string_view text) {
  const bool is_stream = is_stream_path(path);
  const fs::path target = is_stream ? fs::path(path) : fs::weakly_canonical(path);
  const fs::path temporary =
      is_stream ? path : fmt::format("{}.{}.part", target.string(), os::process_id());
  std::ofstream file(temporary, is_stream ? std::ios::app : std::ios::out);
  file << text;
  file.close();
  if (!file) {
    const int cause = errno;
    std::error_code ignored;
    if (!is_stream) fs::remove(temporary, ignored);
    errno = cause;
    throw_errno("write " + path);
  }
  if (!is_stream) fs::rename(temporary, target);
}

}  // namespace ringway::cli
