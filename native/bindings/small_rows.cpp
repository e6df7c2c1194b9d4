// The usual row is a tuple, list or dict of small things. Copying it in Python would cost more than making it did.
#include "bindings.h"

namespace feedline {
namespace {

class SmallRows {
 public:
  SmallRows(nb::object atoms, nb::object array_type, size_t small_bytes)
      : atoms_(std::move(atoms)), array_type_(std::move(array_type)), small_bytes_(small_bytes) {}

  nb::object copy(nb::handle value) const { return answer(apart(value, true, 0)); }

  nb::object take(nb::handle holder, nb::handle key) const {
    const nb::object value = nb::steal(PyObject_GetItem(holder.ptr(), key.ptr()));
    if (!value) throw nb::python_error();
    return answer(apart(value, Py_REFCNT(value.ptr()) > 2, 0));
  }

 private:
  static constexpr int kDeepest = 4;

  static nb::object answer(nb::object result) { return result ? result : nb::borrow(Py_NotImplemented); }

  static nb::object checked(PyObject* made) {
    if (!made) throw nb::python_error();
    return nb::steal(made);
  }

  // The value with a copy in place of whatever others can reach, or null if it is no usual row.
  nb::object apart(nb::handle value, bool shared, int depth) const {
    PyTypeObject* type = Py_TYPE(value.ptr());
    if (type == &PyUnicode_Type || type == &PyLong_Type || type == &PyFloat_Type) return nb::borrow(value);
    if (value.type().is(array_type_)) return array_apart(value, shared);
    if (depth < kDeepest) {
      if (type == &PyTuple_Type) return tuple_apart(value, shared, depth + 1);
      if (type == &PyList_Type) return list_apart(value, shared, depth + 1);
      if (type == &PyDict_Type) return dict_apart(value, shared, depth + 1);
    }
    return PySet_Contains(atoms_.ptr(), value.type().ptr()) == 1 ? nb::borrow(value) : nb::object();
  }

  nb::object item_apart(PyObject* item, bool shared, int depth) const {
    return apart(item, shared || Py_REFCNT(item) > 1, depth);
  }

  nb::object array_apart(nb::handle array, bool shared) const {
    if (!shared && nb::getattr(array, base_).is_none()) return nb::borrow(array);
    if (nb::cast<size_t>(nb::getattr(array, nbytes_)) > small_bytes_) return {};
    return checked(PyObject_CallMethodObjArgs(array.ptr(), copy_.ptr(), nullptr));
  }

  nb::object tuple_apart(nb::handle tuple, bool shared, int depth) const {
    const Py_ssize_t size = PyTuple_Size(tuple.ptr());
    nb::object result = checked(PyTuple_New(size));
    for (Py_ssize_t at = 0; at < size; ++at) {
      nb::object item = item_apart(PyTuple_GetItem(tuple.ptr(), at), shared, depth);
      if (!item) return {};
      PyTuple_SetItem(result.ptr(), at, item.release().ptr());
    }
    return result;
  }

  nb::object list_apart(nb::handle list, bool shared, int depth) const {
    nb::object own = shared ? checked(PyList_GetSlice(list.ptr(), 0, PY_SSIZE_T_MAX)) : nb::borrow(list);
    for (Py_ssize_t at = 0; at < PyList_Size(own.ptr()); ++at) {
      PyObject* before = PyList_GetItem(own.ptr(), at);
      nb::object item = item_apart(before, shared, depth);
      if (!item) return {};
      if (item.ptr() != before) PyList_SetItem(own.ptr(), at, item.release().ptr());
    }
    return own;
  }

  nb::object dict_apart(nb::handle dict, bool shared, int depth) const {
    nb::object own = shared ? checked(PyDict_Copy(dict.ptr())) : nb::borrow(dict);
    PyObject *key, *before;
    for (Py_ssize_t at = 0; PyDict_Next(own.ptr(), &at, &key, &before);) {
      const nb::object item = item_apart(before, shared, depth);
      if (!item) return {};
      if (item.ptr() != before && PyDict_SetItem(own.ptr(), key, item.ptr()) < 0) throw nb::python_error();
    }
    return own;
  }

  static nb::object name(const char* text) { return checked(PyUnicode_InternFromString(text)); }

  nb::object atoms_;
  nb::object array_type_;
  size_t small_bytes_;
  // An array's `__copy__` keeps the order of its axes in memory, which `copy` does not.
  nb::object base_ = name("base"), nbytes_ = name("nbytes"), copy_ = name("__copy__");
};

}  // namespace

void bind_small_rows(nb::module_& module) {
  nb::class_<SmallRows>(module, "SmallRows")
      .def(nb::init<nb::object, nb::object, size_t>())
      .def("copy", &SmallRows::copy, nb::arg().none())
      .def("take", &SmallRows::take, nb::arg(), nb::arg().none());
}

}  // namespace feedline
