#include "tables/csv_records.hpp"

#include <csv.h>

#include <algorithm>
#include <new>
#include <utility>

#include "base/errors.hpp"
#include "base/units.hpp"

namespace ringway::tables {

struct CsvRecords::State {
  csv_parser parser{};
  std::vector<CsvRecord> complete;
  CsvRecord record{.line = 1, .cells = {}};
  std::size_t line = 1;
  std::size_t unfinished_bytes = 0;
  bool after_carriage_return = false;

  static void end_cell(void* data, std::size_t size, void* self) {
    State& state = *static_cast<State*>(self);
    const std::string_view cell(static_cast<const char*>(data), size);
    state.after_carriage_return = false;
    state.line += std::ranges::count(cell, '\n');
    if (size > 0 || state.parser.delim_char != ' ') state.record.cells.emplace_back(cell);
  }

  static void end_record(int terminator, void* self) {
    State& state = *static_cast<State*>(self);
    if (terminator != '\n' || !state.after_carriage_return) ++state.line;
    state.after_carriage_return = terminator == '\r';
    state.unfinished_bytes = 0;
    const std::size_t width = state.record.cells.size();
    if (!std::ranges::all_of(state.record.cells, &std::string::empty)) {
      state.complete.push_back(std::move(state.record));
    }
    state.record = {.line = state.line, .cells = {}};
    state.record.cells.reserve(width);
  }
};

CsvRecords::CsvRecords(char separator) : state_(std::make_unique<State>()) {
  csv_init(&state_->parser, CSV_REPALL_NL);
  csv_set_delim(&state_->parser, separator);
  // A cell grows by this much at a time, and `realloc` may copy all of it at each step.
  csv_set_blk_size(&state_->parser, kMiB);
}

CsvRecords::~CsvRecords() { csv_free(&state_->parser); }

std::vector<CsvRecord> CsvRecords::feed(std::string_view text) {
  State& state = *state_;
  state.unfinished_bytes += text.size();
  if (text.empty()) {
    csv_set_opts(&state.parser, CSV_STRICT | CSV_STRICT_FINI);
    if (csv_fini(&state.parser, State::end_cell, State::end_record, &state) != 0) {
      throw_invalid("line {}: a quote is never closed", state.line);
    }
  } else if (csv_parse(&state.parser, text.data(), text.size(), State::end_cell, State::end_record,
                       &state) != text.size()) {
    throw std::bad_alloc();
  }
  if (state.unfinished_bytes > kMaxRecordBytes) {
    throw_invalid("line {}: the row is longer than {}; is a quote not closed?", state.record.line,
                  format_bytes(kMaxRecordBytes));
  }
  return std::exchange(state.complete, {});
}

}  // namespace ringway::tables
