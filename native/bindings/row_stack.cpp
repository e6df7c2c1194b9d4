// Rows go straight into their columns, so the copy that keeps a row safe is also the one that batches it.
#include <algorithm>
#include <cstring>
#include <vector>

#include "bindings.h"

namespace feedline {
namespace {

class View {
 public:
  View(nb::handle array, int flags) : ok(PyObject_GetBuffer(array.ptr(), &buffer, flags) == 0) {
    if (!ok) PyErr_Clear();
  }
  View(const View&) = delete;
  ~View() {
    if (ok) PyBuffer_Release(&buffer);
  }

  Py_buffer buffer;
  const bool ok;
};

class RowStack {
 public:
  RowStack(nb::object atoms, nb::object array_type, nb::object room_for, size_t width, size_t capacity)
      : atoms_(std::move(atoms)), array_type_(std::move(array_type)), room_for_(std::move(room_for)),
        columns_(width), capacity_(capacity) {}

  // Once a row is refused so are all later ones, which keeps them in order.
  bool add(nb::handle row) {
    open_ = open_ && count_ < capacity_ && PyTuple_CheckExact(row.ptr()) &&
            static_cast<size_t>(PyTuple_Size(row.ptr())) == columns_.size();
    for (size_t at = 0; open_ && at < columns_.size(); ++at) {
      open_ = put(columns_[at], PyTuple_GetItem(row.ptr(), static_cast<Py_ssize_t>(at)));
    }
    count_ += open_;
    return open_;
  }

  nb::list columns() const {
    nb::list result;
    for (const Column& column : columns_) {
      result.append(count_ ? nb::object(column.values[nb::slice(size_t{0}, count_)]) : nb::list());
    }
    return result;
  }

 private:
  struct Column {
    nb::object values, dtype;
    std::vector<Py_ssize_t> shape;
    char* bytes = nullptr;
  };

  bool put(Column& column, nb::handle value) {
    if (!value.type().is(array_type_)) {
      if (!column.values) column.values = nb::list();
      return !column.dtype && PySet_Contains(atoms_.ptr(), value.type().ptr()) == 1 &&
             PyList_Append(column.values.ptr(), value.ptr()) == 0;
    }
    const View view(value, PyBUF_ND);
    if (!view.ok || (!column.values && !begin(column, value, view.buffer))) return false;
    const Py_buffer& from = view.buffer;
    if (!column.dtype || !nb::getattr(value, dtype_).is(column.dtype) ||
        !std::equal(column.shape.begin(), column.shape.end(), from.shape, from.shape + from.ndim)) {
      return false;
    }
    std::memcpy(column.bytes + count_ * static_cast<size_t>(from.len), from.buf, static_cast<size_t>(from.len));
    return true;
  }

  bool begin(Column& column, nb::handle first, const Py_buffer& buffer) {
    nb::object values = room_for_(capacity_, first);
    const View room(values, PyBUF_CONTIG);
    if (!room.ok || room.buffer.len != buffer.len * static_cast<Py_ssize_t>(capacity_)) return false;
    column = {values, nb::getattr(first, dtype_), {buffer.shape, buffer.shape + buffer.ndim},
              static_cast<char*>(room.buffer.buf)};
    return true;
  }

  nb::object atoms_, array_type_, room_for_;
  nb::object dtype_ = nb::steal(PyUnicode_InternFromString("dtype"));
  std::vector<Column> columns_;
  size_t capacity_, count_ = 0;
  bool open_ = true;
};

}  // namespace

void bind_row_stack(nb::module_& module) {
  nb::class_<RowStack>(module, "RowStack")
      .def(nb::init<nb::object, nb::object, nb::object, size_t, size_t>())
      .def("add", &RowStack::add, nb::arg().none())
      .def("columns", &RowStack::columns);
}

}  // namespace feedline
