#include "feedline/value.h"

#include <charconv>
#include <cmath>
#include <cstdio>

namespace feedline {

Value::Value(double value) {
  if (!std::isfinite(value)) {
    *this = Object({{"$float", std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf"}});
    return;
  }
  char digits[32];
  json_.assign(digits, std::to_chars(digits, digits + sizeof digits, value).ptr);
  if (json_.find_first_of(".e") == std::string::npos) json_ += ".0";
}

Value::Value(const std::string& text) : json_("\"") {
  for (const unsigned char c : text) {
    char escape[8];
    if (c < 0x20 || c == '"' || c == '\\') {
      std::snprintf(escape, sizeof escape, "\\u%04x", c);
      json_ += escape;
    } else {
      json_ += static_cast<char>(c);
    }
  }
  json_ += '"';
}

Value::Value(const std::vector<Value>& items) : json_("[") {
  for (const Value& item : items) json_ += (json_.size() > 1 ? ", " : "") + (item.json_.empty() ? "null" : item.json_);
  json_ += ']';
}

Value Value::Object(const std::vector<std::pair<std::string, Value>>& fields) {
  Value object;
  object.json_ = "{";
  for (const auto& [name, value] : fields) {
    if (!value.json_.empty()) object.json_ += (object.json_.size() > 1 ? ", " : "") + Value(name).json_ + ": " + value.json_;
  }
  object.json_ += '}';
  return object;
}

Steps Steps::Then(const std::string& op, const Value& args, const Value& part) const {
  Steps longer = *this;
  longer.steps_.push_back(Value::Object({{"op", op}, {"args", args}, {"part", part}}));
  return longer;
}

std::string Steps::ToJson() const { return Value::Object({{"feedline_plan", 1}, {"steps", Value(steps_)}}).json(); }

}  // namespace feedline
