// Finds the records of a text file: its lines, or CSV rows whose quoted fields may hold line breaks.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace feedline {

struct LineRules {
  int delimiter;           // Quotes count only where this is not negative.
  bool lone_cr;            // Whether a CR without an LF ends a line.
  std::string_view blank;  // A line of nothing but these bytes is no record.
};

struct Lines {
  std::vector<int64_t> spans;      // For each record: its begin, its end, and the lines before it.
  std::vector<int64_t> misquoted;  // The records with a quote in the middle of a field.
  size_t used = 0;
  int64_t lines = 0;
};

// Stops before a record that more text could continue. Even with `final`, that is true of an open quote.
Lines cut_lines(std::string_view text, bool final, const LineRules& rules);

}  // namespace feedline
