#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "feedline/feedline.h"

extern char** environ;

namespace feedline {
namespace {

class Pipe : public arrow::io::InputStream {
 public:
  explicit Pipe(int descriptor) : descriptor_(descriptor) {}
  ~Pipe() override { (void)Close(); }

  arrow::Status Close() override {
    if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
    return arrow::Status::OK();
  }
  bool closed() const override { return descriptor_ < 0; }
  arrow::Result<int64_t> Tell() const override { return position_; }

  arrow::Result<int64_t> Read(int64_t wanted, void* target) override {
    int64_t done = 0;
    while (done < wanted) {
      const ssize_t got = read(descriptor_, static_cast<char*>(target) + done, wanted - done);
      if (got == 0) break;
      if (got < 0 && errno != EINTR) return arrow::Status::IOError(std::strerror(errno));
      if (got > 0) done += got;
    }
    position_ += done;
    return done;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t wanted) override {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(wanted));
    ARROW_ASSIGN_OR_RAISE(const int64_t got, Read(wanted, buffer->mutable_data()));
    return arrow::SliceBuffer(buffer, 0, got);
  }

 private:
  int descriptor_;
  int64_t position_ = 0;
};

std::vector<std::string> command_line(const LoaderOptions& options) {
  std::vector<std::string> words = options.command;
  words.insert(words.end(), {"run", "-", "--arrow", "--epochs", std::to_string(options.epochs), "--on-error", options.on_error});
  if (options.seed) words.insert(words.end(), {"--seed", std::to_string(*options.seed)});
  if (options.workers) words.insert(words.end(), {"--workers", std::to_string(*options.workers)});
  if (!options.state.empty()) words.insert(words.end(), {"--state", options.state});
  return words;
}

template <typename T>
std::shared_ptr<T> column_as(const arrow::RecordBatch& record, const std::string& name, const char* kind) {
  const auto column = record.GetColumnByName(name);
  if (!column) throw Error("there is no column " + name);
  auto typed = std::dynamic_pointer_cast<T>(column);
  if (!typed) throw Error("column " + name + " is not " + kind);
  return typed;
}

Tensor tensor_at(const arrow::StructArray& tensors, int64_t row) {
  const auto sides = std::static_pointer_cast<arrow::ListArray>(tensors.field(1))->value_slice(row);
  const int64_t* first = sides->data()->GetValues<int64_t>(1);
  return {std::vector<int64_t>(first, first + sides->length()),
          std::static_pointer_cast<arrow::LargeListArray>(tensors.field(0))->value_slice(row)};
}

}  // namespace

Tensor Batch::operator[](const std::string& column) const {
  return tensor_at(*column_as<arrow::StructArray>(*record_, column, "one tensor; use Ragged"), 0);
}

std::vector<Tensor> Batch::Ragged(const std::string& column) const {
  const auto list = column_as<arrow::LargeListArray>(*record_, column, "ragged")->value_slice(0);
  const auto members = std::dynamic_pointer_cast<arrow::StructArray>(list);
  if (!members) throw Error("column " + column + " holds lists of lists");
  std::vector<Tensor> tensors;
  for (int64_t row = 0; row < members->length(); ++row) tensors.push_back(tensor_at(*members, row));
  return tensors;
}

std::string Batch::state() const { return column_as<arrow::StringArray>(*record_, "__state__", "text")->GetString(0); }

struct Loader::Producer {
  pid_t pid = 0;
  std::shared_ptr<Pipe> pipe;
  std::shared_ptr<arrow::RecordBatchReader> reader;

  // Says how the process ended. Closing the pipe first frees one that is blocked on a write.
  std::string Stop() {
    if (pipe) (void)pipe->Close();
    int status = 0;
    while (pid > 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR) {
    }
    pid = 0;
    return WIFSIGNALED(status) ? "signal " + std::to_string(WTERMSIG(status)) : "exit code " + std::to_string(WEXITSTATUS(status));
  }
};

Loader::Loader(const std::string& plan, const LoaderOptions& options) : producer_(std::make_unique<Producer>()) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> input(std::tmpfile(), std::fclose);
  int ends[2];
  if (!input || std::fwrite(plan.data(), 1, plan.size(), input.get()) != plan.size() ||
      std::fseek(input.get(), 0, SEEK_SET) != 0 || pipe(ends) != 0) {
    throw Error(std::string("cannot hand over the plan: ") + std::strerror(errno));
  }
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  producer_->pipe = std::make_shared<Pipe>(ends[0]);

  std::vector<std::string> words = command_line(options);
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(input.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  const int failure = posix_spawnp(&producer_->pid, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (failure) throw Error("cannot start " + words[0] + ": " + std::strerror(failure));
}

Loader::~Loader() {
  if (producer_->pid > 0) kill(producer_->pid, SIGTERM);
  producer_->Stop();
}

std::optional<Batch> Loader::Next() {
  Producer& producer = *producer_;
  if (producer.pid == 0) return std::nullopt;
  if (!producer.reader) producer.reader = arrow::ipc::RecordBatchStreamReader::Open(producer.pipe).ValueOr(nullptr);
  std::shared_ptr<arrow::RecordBatch> record;
  if (!producer.reader || !producer.reader->ReadNext(&record).ok() || !record) {
    throw Error("feedline ended before its final marker, with " + producer.Stop() + "; see its standard error");
  }
  if (!column_as<arrow::BooleanArray>(*record, "__end__", "a flag")->Value(0)) return Batch(record);
  while (producer.reader->Next().ValueOr(nullptr)) {
  }
  producer.Stop();
  const auto error = column_as<arrow::StringArray>(*record, "__error__", "text");
  if (error->IsValid(0)) throw Error(error->GetString(0));
  return std::nullopt;
}

}  // namespace feedline
