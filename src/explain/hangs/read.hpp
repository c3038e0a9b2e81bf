// Reads the evidence that a hung training job leaves behind.
//
// The functions that take `unread` are rows of the table in explain/readers.cpp. Each returns false
// if the file holds nothing of its kind.
#pragma once

#include <string_view>
#include <vector>

#include "explain/hangs/input.hpp"
#include "explain/input_file.hpp"

namespace ringway::explain::hangs {

// These are in dump.cpp.
/// An empty file counts, because it may be a dump that was cut off.
bool is_pickle(std::string_view bytes);
bool is_json_dump(std::string_view text);
bool read_dump(const InputFile& file, Input& input, std::vector<UnreadLine>& unread);
/// Returns true for a backend such as "nccl".
bool is_on_gpu(std::string_view backend);

// These are in watch_file.cpp.
bool is_watch_file(std::string_view text);
bool read_watch_file(const InputFile& file, Input& input, std::vector<UnreadLine>& unread);

// These are in ras.cpp. A file may hold several answers of NCCL's RAS service.
bool is_ras_json(std::string_view text);
bool read_ras_json(const InputFile& file, Input& input, std::vector<UnreadLine>& unread);
/// Returns true if the text has an answer. Other text may stand around it.
bool read_ras_text(std::string_view text, Input& input);

// These two are in torch_log.cpp and nccl_log.cpp. They return true if the log tells of a hang.
bool read_torch_log(std::string_view text, Input& input);
bool read_nccl_log(std::string_view text, Input& input);

}  // namespace ringway::explain::hangs
