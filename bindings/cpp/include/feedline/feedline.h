// Builds a plan, runs it in a `feedline run` process, and reads the batches from its Arrow stream. POSIX only.
#pragma once

#include <arrow/api.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>

#include "feedline/builders.h"

namespace feedline {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// One column of a batch. It keeps its memory alive.
struct Tensor {
  std::vector<int64_t> shape;
  std::shared_ptr<arrow::Array> data;

  /// The numbers, in row-major order. Text is in `data`, as an arrow::LargeStringArray.
  template <typename T>
  std::span<const T> values() const {
    if (!data->type()->Equals(arrow::CTypeTraits<T>::type_singleton())) throw Error("the tensor holds " + data->type()->ToString());
    return {data->data()->template GetValues<T>(1), static_cast<size_t>(data->length())};
  }
};

class Batch {
 public:
  explicit Batch(std::shared_ptr<arrow::RecordBatch> record) : record_(std::move(record)) {}

  Tensor operator[](const std::string& column) const;
  /// The members of a column whose values differ in shape.
  std::vector<Tensor> Ragged(const std::string& column) const;
  /// Resumes right after this batch, in C++ or in Python.
  std::string state() const;

 private:
  std::shared_ptr<arrow::RecordBatch> record_;
};

struct LoaderOptions {
  std::optional<uint64_t> seed;
  int epochs = 1;  ///< Stops before this epoch, counted from 0.
  std::optional<int> workers;
  std::string on_error = "raise";
  std::string state;
  std::vector<std::string> command = {"feedline"};
};

class Loader {
 public:
  explicit Loader(const Steps& dataset, const LoaderOptions& options = {}) : Loader(dataset.ToJson(), options) {}
  Loader(const std::string& plan, const LoaderOptions& options);
  ~Loader();

  /// The next batch, or nothing at the end. Throws if the pipeline fails or its process dies.
  std::optional<Batch> Next();

 private:
  struct Producer;
  std::unique_ptr<Producer> producer_;
};

}  // namespace feedline
