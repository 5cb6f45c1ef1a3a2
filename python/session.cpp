#include "session.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <array>
#include <memory>
#include <mutex>

#include "arrays.h"
#include "errors.h"
#include "front/front.h"
#include "kiln/session.h"
#include "native_call.h"
#include "text.h"

namespace kiln::python {
namespace {

namespace nb = nanobind;

/// A session that Python's threads take turns at, with the GIL released.
class SharedSession {
 public:
  explicit SharedSession(const Model& model)
      : turns_(std::make_shared<Turns>()), session_(model), model_(model) {}

  /// Shares the variables of `other`, and so takes turns with it too.
  SharedSession(SharedSession& other, const std::string& signature)
      : turns_(other.turns_),
        session_(other.in_turn([&](Session& session) { return session.for_signature(signature); })),
        model_(without_gil([&] { return other.model_.for_signature(signature); })) {}

  const Model& model() const { return model_; }

  template <typename Work>
  std::invoke_result_t<Work, Session&> in_turn(const Work& work) {
    const NativeCall call;
    const std::scoped_lock lock(*turns_);
    return work(session_);
  }

  /// The same for a run, whose notes become warnings about the Python frame at `level`.
  template <typename Work>
  auto run(int level, const Work& work) {
    std::vector<std::string> notes;
    auto results = in_turn([&](Session& session) {
      auto done = work(session);
      notes = session.take_notes();
      return done;
    });
    for (const std::string& note : notes) {
      warn_of_conversion(note, level);
    }
    return results;
  }

 private:
  std::shared_ptr<Turns> turns_;
  Session session_;
  Model model_;
};

/// Leaves whatever is not a dense array to the subclass, and keeps the result in `held`.
template <typename Key>
Array view_input(nb::handle self, nb::handle value, Key key, std::vector<nb::object>& held) {
  if (std::optional<Array> array = try_view(value)) {
    return std::move(*array);
  }
  return view_array(held.emplace_back(self.attr("_to_array")(value, key)));
}

nb::object run_in_order(nb::handle self, const nb::tuple& values) {
  SharedSession& shared = *nb::inst_ptr<SharedSession>(self);
  std::vector<nb::object> held;
  std::vector<Array> inputs;
  inputs.reserve(values.size());
  for (const nb::handle value : values) {
    inputs.push_back(view_input(self, value, inputs.size(), held));
  }
  if (held.size() > 1 && !is_order_stated(shared.model())) {
    self.attr("_require_telling_types")(values);
  }
  std::vector<Array> outputs =
      shared.run(1, [&](Session& session) { return session.run(std::move(inputs)); });
  if (outputs.size() == 1) {
    return to_numpy(std::move(outputs.front()));
  }
  nb::list results;
  for (Array& output : outputs) {
    results.append(to_numpy(std::move(output)));
  }
  return nb::tuple(results);
}

const std::string& why_names_are_needed(const SharedSession& self) {
  return self.model().info().why_names_are_needed;
}

PyObject* call(PyObject* self, PyObject* values, PyObject* keywords) {
  if (!nb::inst_ready(self)) {
    return PyErr_Format(PyExc_TypeError, "the model is not initialised");
  }
  try {
    const bool has_names = keywords != nullptr && PyDict_Size(keywords) > 0;
    if (has_names || !why_names_are_needed(*nb::inst_ptr<SharedSession>(self)).empty()) {
      const nb::dict named = has_names ? nb::borrow<nb::dict>(keywords) : nb::dict();
      return nb::handle(self).attr("_call_by_name")(nb::handle(values), named).release().ptr();
    }
    return run_in_order(self, nb::borrow<nb::tuple>(values)).release().ptr();
  } catch (...) {
    set_python_error();
    return nullptr;
  }
}

std::string name_of_key(nb::handle key) {
  if (!nb::isinstance<nb::str>(key)) {
    throw nb::type_error("the names of tensors must be strings");
  }
  return nb::cast<std::string>(key);
}

NamedArrays view_destinations(const nb::dict& out) {
  NamedArrays arrays;
  arrays.reserve(out.size());
  for (const auto [key, value] : out) {
    std::string name = name_of_key(key);
    std::optional<Array> array = try_view_to_write(value);
    if (!array) {
      const std::string need = "' must be a writable, aligned and C-contiguous NumPy array";
      throw nb::type_error(("the array for the output '" + name + need).c_str());
    }
    arrays.push_back({std::move(name), std::move(*array)});
  }
  return arrays;
}

/// Nobody else may have the two dicts, since they alone keep the arrays alive.
nb::dict run_named(nb::pointer_and_handle<SharedSession> self, const nb::dict& values,
                   const nb::dict& out) {
  std::vector<nb::object> held;
  NamedArrays inputs;
  inputs.reserve(values.size());
  for (const auto [name, value] : values) {
    inputs.push_back({name_of_key(name), view_input(self.h, value, name, held)});
  }
  const NamedArrays destinations = view_destinations(out);
  nb::dict results;
  for (NamedArray& output :
       self.p->run(2, [&](Session& session) { return session.run_into(inputs, destinations); })) {
    const nb::object name = to_text(output.name);
    results[name] = out.contains(name) ? nb::object(out[name]) : to_numpy(std::move(output.array));
  }
  return results;
}

/// Runs on the entries of `table` that `sources` name, and puts the results under `targets`.
void run_on_table(SharedSession& self, nb::dict table, const nb::tuple& sources,
                  const nb::tuple& targets) {
  std::vector<nb::object> held;
  std::vector<Array> inputs;
  held.reserve(sources.size());
  inputs.reserve(sources.size());
  for (const nb::handle key : sources) {
    inputs.push_back(view_array(held.emplace_back(table[key])));
  }
  std::vector<Array> outputs =
      self.run(2, [&](Session& session) { return run_arranged(session, std::move(inputs)); });
  size_t position = 0;
  for (const nb::handle key : targets) {
    table[key] = to_numpy(std::move(outputs.at(position++)));
  }
}

void reset(SharedSession& self) {
  self.in_turn([](Session& session) { session.reset(); });
}

void reset_recurrent_state(SharedSession& self) {
  self.in_turn(&kiln::reset_recurrent_state);
}

/// For each variable that has been used, its name, its type and its bytes.
nb::list save_state(SharedSession& self) {
  nb::list variables;
  for (const auto& [name, type, bytes] : self.in_turn(&save_variables)) {
    variables.append(
        nb::make_tuple(to_bytes(name), to_bytes(type), nb::bytes(bytes.data(), bytes.size())));
  }
  return variables;
}

void restore_variable(SharedSession& self, const nb::bytes& name, const nb::bytes& type,
                      const nb::bytes& value) {
  const auto* bytes = static_cast<const std::byte*>(value.data());
  SavedVariable saved{from_bytes(name), from_bytes(type), {bytes, bytes + value.size()}};
  self.in_turn([&](Session& session) { kiln::restore_variable(session, std::move(saved)); });
}

}  // namespace

void define_session(nb::module_& module) {
  static const std::array<PyType_Slot, 2> kSlots = {{{Py_tp_call, reinterpret_cast<void*>(&call)}}};
  nb::class_<SharedSession>(module, "Session", nb::type_slots(kSlots.data()))
      .def(nb::init<const Model&>())
      .def(nb::init<SharedSession&, const std::string&>())
      .def("_run_named", &run_named)
      .def("_run_on_table", &run_on_table)
      .def("_why_names_are_needed",
           [](const SharedSession& self) { return to_text(why_names_are_needed(self)); })
      .def("_find_input",
           [](const SharedSession& self, const std::string& name) {
             return self.model().info().find_input(name);
           })
      .def("_reset", &reset)
      .def("_reset_recurrent_state", &reset_recurrent_state)
      .def("_save_state", &save_state)
      .def("_restore_variable", &restore_variable);
}

}  // namespace kiln::python
