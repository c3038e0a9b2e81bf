#include "explain/readers.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include <fmt/format.h>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "base/units.hpp"

namespace ringway::explain {
namespace {

struct Reader {
  /// The name completes "there is no ...", in the message for a file that no reader takes. It is
  /// empty if another row's name covers this format.
  std::string_view name;
  /// Returns whether the text looks like this format.
  bool (*test)(std::string_view text);
  /// Adds the file to the inputs. Returns false if the file holds nothing of this format after all,
  /// and throws if the file is damaged.
  bool (*read)(const InputFile& file, Inputs& inputs);
  bool is_binary = false;
};

/// Adapts the `read` function of one kind, which sees only its own member of `Inputs`.
template <auto member, auto read>
bool read_into(const InputFile& file, Inputs& inputs) {
  return read(file, inputs.*member, inputs.unread);
}

/// This is the test of a format that only reading can recognise.
bool any_text(std::string_view /*text*/) { return true; }

/// A training job's log may tell of a hang, and also of errors and of NCCL's set-up.
bool read_job_log(const InputFile& file, Inputs& inputs) {
  const std::string text = without_markup(without_colours(file.text));
  const bool has_timeouts = hangs::read_torch_log(text, inputs.hangs);
  const bool has_calls = hangs::read_nccl_log(text, inputs.hangs);
  const bool has_counts = hangs::read_ras_text(text, inputs.hangs);
  if (!has_timeouts && !has_calls) return has_counts;
  benchmarks::read_text_log(file, inputs.benchmarks, inputs.unread) ||
      benchmarks::read_failed_log(file, inputs.benchmarks, inputs.unread);
  return true;
}

/// The first reader that takes a file gets it, so the binary formats come first, and the formats
/// that only reading can recognise come late.
constexpr auto kReaders = std::to_array<Reader>({
    {"flight-recorder dump", hangs::is_pickle, read_into<&Inputs::hangs, hangs::read_dump>, true},
    {"", hangs::is_watch_file, read_into<&Inputs::hangs, hangs::read_watch_file>},
    {"Ringway trace", traces::is_trace, read_into<&Inputs::traces, traces::read>},
    {"", hangs::is_json_dump, read_into<&Inputs::hangs, hangs::read_dump>},
    {"benchmark JSON", benchmarks::is_json_log,
     read_into<&Inputs::benchmarks, benchmarks::read_json_log>},
    {"answer of NCCL's RAS", hangs::is_ras_json, read_into<&Inputs::hangs, hangs::read_ras_json>},
    {"timeout of PyTorch", any_text, read_job_log},
    {"table of nccl-tests or ringway bench or NCCL debug output", benchmarks::is_text_log,
     read_into<&Inputs::benchmarks, benchmarks::read_text_log>},
    {"results of node pairs", any_text, read_into<&Inputs::pairs, pairs::read>},
    {"error message of a job", any_text,
     read_into<&Inputs::benchmarks, benchmarks::read_failed_log>},
});

// These limits bound the memory and the time that a wrong path can cost.
constexpr std::size_t kMaxFileBytes = kGiB;
constexpr std::size_t kMaxFilesInFolder = 100'000;
// Longer texts are cut off in the output.
constexpr std::size_t kMaxPathLength = 4096;
constexpr std::size_t kMaxSkipReasonLength = 400;

void read_file(const std::string& path, Inputs& inputs) {
  std::string content = read_bytes(path, kMaxFileBytes);
  const std::string name = path == "-" ? "standard input" : printable(path, kMaxPathLength);
  inputs.paths.push_back(path);
  std::vector<std::string_view> tried;
  for (bool is_text = false; const Reader& reader : kReaders) {
    if (!reader.is_binary && !std::exchange(is_text, true)) content = as_text(std::move(content));
    if (reader.test(content) && reader.read({name, content}, inputs)) return;
    if (!reader.name.empty()) tried.push_back(reader.name);
  }
  throw_invalid("the format is not recognised: there is no {}", fmt::join(tried, ", no "));
}

/// Returns the files in the folder and below it, without the hidden ones.
std::vector<std::string> files_in(const std::string& folder) {
  namespace fs = std::filesystem;
  std::vector<std::string> paths;
  for (const auto& entry :
       fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
    if (entry.is_regular_file() && !entry.path().filename().string().starts_with('.'))
      paths.push_back(entry.path());
    if (paths.size() > kMaxFilesInFolder)
      throw_invalid("the folder {} has more than {} files", folder, kMaxFilesInFolder);
  }
  std::ranges::sort(paths, is_naturally_before);
  return paths;
}

void read_folder(const std::string& folder, Inputs& inputs) {
  const std::vector<std::string> paths = files_in(folder);
  if (paths.empty()) throw_invalid("the folder {} has no files", folder);
  std::vector<std::string> skipped;
  for (const std::string& path : paths) {
    try {
      read_file(path, inputs);
    } catch (const Error& error) {
      skipped.push_back(fmt::format("{}: {}", path, error.what()));
    }
  }
  if (skipped.size() == paths.size()) throw_invalid("{}", skipped.front());
  if (skipped.empty()) return;
  inputs.notes.push_back(fmt::format("Skipped {} of {} files, such as {}", skipped.size(),
                                     paths.size(),
                                     printable(skipped.front(), kMaxSkipReasonLength)));
}

}  // namespace

Inputs read_inputs(const std::vector<std::string>& paths) {
  Inputs inputs;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored)) {
      read_folder(path, inputs);
    } else {
      with_error_context(path, [&] { read_file(path, inputs); });
    }
  }
  benchmarks::attach_debug_output(inputs.benchmarks);
  // A benchmark that prints results does not hang, though its log may end in the middle of a call.
  if (!inputs.benchmarks.logs.empty()) {
    inputs.hangs.nccl_log.record.calls.clear();
    inputs.hangs.nccl_log.unplaced_calls = 0;
  }
  return inputs;
}

}  // namespace ringway::explain
