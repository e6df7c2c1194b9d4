#include "records/lines.h"

#include <algorithm>

namespace feedline {
namespace {

constexpr size_t kNone = std::string_view::npos;

// The next place of one byte. It is searched for again only once it is passed, so the text is scanned once.
class Next {
 public:
  Next(std::string_view text, char byte, bool wanted) : text_(text), byte_(byte), at_(wanted ? text.find(byte) : kNone) {}

  size_t from(size_t begin) {
    if (at_ < begin) at_ = text_.find(byte_, begin);
    return at_;
  }

 private:
  std::string_view text_;
  char byte_;
  size_t at_;
};

}  // namespace

Lines cut_lines(std::string_view text, bool final, const LineRules& rules) {
  Lines result;
  Next lf(text, '\n', true), cr(text, '\r', rules.lone_cr), quote(text, '"', rules.delimiter >= 0);
  const char delimiter = static_cast<char>(rules.delimiter);
  const auto line_end = [&](size_t at) { return std::min({lf.from(at), cr.from(at), text.size()}); };
  const auto after_break = [&](size_t end) { return end + (text.substr(end, 2) == "\r\n" ? 2 : 1); };

  while (result.used < text.size()) {
    const size_t begin = result.used;
    size_t end = line_end(begin);
    int64_t breaks = 1;
    bool misquoted = false;
    for (size_t at = quote.from(begin); at < end; at = quote.from(at + 1)) {
      if (at > begin && text[at - 1] != delimiter) {
        misquoted = true;
        continue;
      }
      at = quote.from(at + 1);
      while (at != kNone && at + 1 < text.size() && text[at + 1] == '"') at = quote.from(at + 2);
      if (at == kNone) return result;
      for (; end < at; ++breaks) end = line_end(after_break(end));
      misquoted |= at + 1 < end && text[at + 1] != delimiter;
    }
    if (!final && (end == text.size() || (end + 1 == text.size() && text[end] == '\r'))) break;
    result.used = std::min(after_break(end), text.size());
    if (end > begin && text[end - 1] == '\r') --end;
    if (text.substr(begin, end - begin).find_first_not_of(rules.blank) != kNone) {
      if (misquoted) result.misquoted.push_back(result.spans.size() / 3);
      result.spans.insert(result.spans.end(), {int64_t(begin), int64_t(end), result.lines});
    }
    result.lines += breaks;
  }
  return result;
}

}  // namespace feedline
