// Reads the results of node pairs from a spreadsheet's export, a script's output or typed notes.
//
// Such files have no standard format. So the reader tries each possible separator on the start of
// the text, and keeps the one that gives the most results. One try has three steps: records.hpp
// splits the text into cells, sections.hpp reads each run of rows in its layout, and read.cpp
// converts the values and sorts them into one table per test.
#pragma once

#include <vector>

#include "explain/input_file.hpp"
#include "explain/pairs/table.hpp"

namespace ringway::explain::pairs {

/// Adds one table per test to `input`, and the rows that it cannot read to `unread`. Returns false,
/// and adds nothing, if the file is not about node pairs.
bool read(const InputFile& file, Input& input, std::vector<UnreadLine>& unread);

}  // namespace ringway::explain::pairs
