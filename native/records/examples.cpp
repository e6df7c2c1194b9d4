#include "records/examples.h"

#include <algorithm>
#include <cstring>

#include "records/crc32c.h"

namespace feedline {
namespace {

using Bytes = std::string_view;
constexpr size_t kHead = 12, kTail = 4;

template <typename T>
T load(const char* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

// The checksum lies right behind the data.
bool is_intact(Bytes data) {
  const uint32_t crc = crc32c(data);
  return (crc >> 15 | crc << 17) + 0xA282EAD8u == load<uint32_t>(data.data() + data.size());
}

bool take_varint(Bytes& from, uint64_t& value, int most_bytes = 10) {
  value = 0;
  for (int i = 0; i < most_bytes && !from.empty(); ++i) {
    const uint8_t byte = from.front();
    from.remove_prefix(1);
    value |= uint64_t(byte & 0x7F) << 7 * i;
    if (byte < 0x80) return i < 9 || byte < 2;
  }
  return false;
}

bool take_field(Bytes& from, int number, Bytes& content) {
  if (from.empty() || from.front() != (number << 3 | 2)) return false;
  from.remove_prefix(1);
  uint64_t length;
  if (!take_varint(from, length, 5) || length > from.size()) return false;
  content = from.substr(0, length);
  from.remove_prefix(length);
  return true;
}

void append(FeatureColumn* column, const void* data, size_t size) {
  const auto* bytes = static_cast<const uint8_t*>(data);
  if (column) column->values.insert(column->values.end(), bytes, bytes + size);
}

// Without a column, the list is only checked.
bool read_list(Bytes list, int kind, FeatureColumn* column, int64_t& count) {
  for (Bytes run; !list.empty();) {
    if (!take_field(list, 1, run)) return false;
    if (kind == FeatureColumn::kIntegers) {
      for (uint64_t value; !run.empty(); ++count) {
        if (!take_varint(run, value)) return false;
        append(column, &value, sizeof value);
      }
      continue;
    }
    if (kind == FeatureColumn::kFloats && run.size() % 4) return false;
    if (kind == FeatureColumn::kBytes && column) column->lengths.push_back(run.size());
    count += kind == FeatureColumn::kBytes ? 1 : run.size() / 4;
    if (kind == FeatureColumn::kBytes && column && column->lent_from) {
      const int64_t distance = run.data() - column->lent_from;
      append(column, &distance, sizeof distance);
    } else {
      append(column, run.data(), run.size());
    }
  }
  return true;
}

}  // namespace

std::vector<int64_t> cut_frames(Bytes data) {
  std::vector<int64_t> spans;
  for (size_t at = 0; data.size() - at >= kHead + kTail && is_intact(data.substr(at, 8));) {
    const auto length = load<uint64_t>(data.data() + at);
    if (length > data.size() - at - kHead - kTail) break;
    const size_t end = at + kHead + length + kTail;
    spans.insert(spans.end(), {int64_t(at), int64_t(end), 0});
    at = end;
  }
  return spans;
}

ExampleReader::ExampleReader(std::vector<FeatureColumn>& columns) : columns_(columns) {
  for (auto& column : columns) by_name_[column.name] = &column;
}

bool ExampleReader::add(Bytes frame) {
  if (frame.size() < kHead + kTail) return false;
  Bytes example = frame.substr(kHead, frame.size() - kHead - kTail), features, entry;
  if (!is_intact(example) || !take_field(example, 1, features) || !example.empty()) return false;
  found_ = 0;
  for (size_t place = 0; !features.empty(); ++place) {
    if (!take_field(features, 1, entry) || !add_entry(entry, place)) return false;
  }
  ++rows_;
  return found_ == columns_.size();
}

bool ExampleReader::add_entry(Bytes entry, size_t place) {
  Bytes name, feature, list;
  if (!take_field(entry, 1, name) || !take_field(entry, 2, feature) || !entry.empty()) return false;
  // Records mostly list their features in one order, which saves the hashing.
  if (place == last_order_.size()) last_order_.push_back(nullptr);
  FeatureColumn*& column = last_order_[place];
  if (!column || column->name != name) {
    const auto found = by_name_.find(name);
    column = found == by_name_.end() ? nullptr : found->second;
  }
  int64_t count = 0;
  if (!feature.empty()) {
    const int kind = static_cast<uint8_t>(feature.front()) >> 3;
    if (kind < 1 || kind > 3 || !take_field(feature, kind, list) || !feature.empty()) return false;
    if ((column && kind != column->kind && !list.empty()) || !read_list(list, kind, column, count)) return false;
  }
  if (!column && first_with_others_ < 0) first_with_others_ = rows_;
  if (!column) return std::all_of(name.begin(), name.end(), [](uint8_t byte) { return byte < 0x80; });
  if (column->counts.size() != rows_) return false;
  column->counts.push_back(count);
  ++found_;
  return true;
}

}  // namespace feedline
