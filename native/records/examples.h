// Reads TFRecord frames, and the `Example` messages in them, into columns.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace feedline {

// The begin, the end and a zero for each whole frame, up to the first that is incomplete or has a damaged length.
std::vector<int64_t> cut_frames(std::string_view data);

struct FeatureColumn {
  enum Kind { kBytes = 1, kFloats = 2, kIntegers = 3 };

  std::string name;
  Kind kind;
  const char* lent_from;         // If set, a byte string's value is its int64 distance from here, and not a copy.
  std::vector<int64_t> counts;   // Of values, for each record.
  std::vector<int64_t> lengths;  // Of each byte string.
  std::vector<uint8_t> values;
};

// Takes only messages as every usual writer lays them out. For anything else, damaged or merely unusual, `add`
// returns false and leaves the columns useless, and the caller asks protobuf.
class ExampleReader {
 public:
  explicit ExampleReader(std::vector<FeatureColumn>& columns);
  bool add(std::string_view frame);
  // The first record that has a feature besides the columns, or -1.
  int64_t first_with_others() const { return first_with_others_; }

 private:
  bool add_entry(std::string_view entry, size_t place);

  std::vector<FeatureColumn>& columns_;
  std::unordered_map<std::string_view, FeatureColumn*> by_name_;
  std::vector<FeatureColumn*> last_order_;
  size_t rows_ = 0, found_ = 0;
  int64_t first_with_others_ = -1;
};

}  // namespace feedline
