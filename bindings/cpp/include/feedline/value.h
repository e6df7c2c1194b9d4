// The arguments and steps of a plan, held as JSON text.
#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

namespace feedline {

/// One argument. A default-made Value is absent, so the plan's own default applies.
class Value {
 public:
  Value() = default;
  Value(std::nullptr_t) : json_("null") {}
  Value(bool value) : json_(value ? "true" : "false") {}
  template <std::integral T>
  Value(T value) : json_(std::to_string(value)) {}
  Value(double value);
  Value(const std::string& text);
  Value(const char* text) : Value(std::string(text)) {}
  Value(std::initializer_list<Value> items) : Value(std::vector<Value>(items)) {}
  Value(const std::vector<Value>& items);

  /// A mapping. Absent values are left out.
  static Value Object(const std::vector<std::pair<std::string, Value>>& fields);

  const std::string& json() const { return json_; }

 private:
  std::string json_;
};

/// An immutable list of steps. `Dataset` adds a method for each kind of step.
class Steps {
 public:
  Steps Then(const std::string& op, const Value& args, const Value& part = {}) const;
  std::string ToJson() const;
  /// As the argument of another dataset's step, such as Concat.
  operator Value() const { return Value::Object({{"$dataset", Value(steps_)}}); }

 private:
  std::vector<Value> steps_;
};

}  // namespace feedline
