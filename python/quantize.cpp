#include "quantize.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>

#include "arrays.h"
#include "errors.h"
#include "kiln/quantize.h"
#include "native_call.h"
#include "text.h"

namespace kiln::python {
namespace {

namespace nb = nanobind;

Scheme scheme_named(const std::string& name) {
  const auto* found = std::ranges::find(kSchemes, name, [](Scheme each) { return name_of(each); });
  if (found == kSchemes.end()) {
    fail("there is no scheme '{}'; expected int8, 16x8, dynamic, float16 or int4", name);
  }
  return *found;
}

/// The iterator is the user's code, which may fork or call into this module. So it runs between two
/// native calls, and not within one.
class PythonSamples {
 public:
  explicit PythonSamples(nb::handle source) : source_(source) {}

  /// Does `work`, which may call `next`, without the GIL.
  template <typename Work>
  auto serve(const Work& work) {
    call_.emplace();
    auto result = work();
    call_.reset();
    return result;
  }

  std::optional<Sample> next() {
    call_.reset();
    current_ = source_();
    std::optional<Sample> sample;
    if (!current_.is_none()) {
      sample = {fmt::format("sample {}", count_++), view_all(nb::cast<nb::dict>(current_))};
    }
    call_.emplace();
    return sample;
  }

 private:
  nb::handle source_;
  /// Owns what the last sample views.
  nb::object current_;
  int64_t count_ = 0;
  /// Comes last, so that the GIL is held again before the rest goes.
  std::optional<NativeCall> call_;
};

nb::tuple describe(const QuantizeReport& report) {
  nb::list outputs;
  for (const QuantizedOutput& output : report.outputs) {
    outputs.append(nb::make_tuple(to_text(output.name), output.error, output.agreement));
  }
  nb::list layers;
  for (const QuantizedLayer& layer : report.layers) {
    layers.append(nb::make_tuple(to_text(layer.name), layer.op, layer.arithmetic,
                                 layer.weights.empty() ? nb::none() : to_text(layer.weights),
                                 layer.is_kept_wide, layer.error));
  }
  return nb::make_tuple(outputs, layers, to_text(std::string(name_of(report.scheme))),
                        report.bytes_before, report.bytes_after, report.seconds_before,
                        report.seconds_after, report.calibration_samples, report.judging_samples);
}

/// `data` is None, a path, or a function that gives a sample and at last None.
nb::tuple quantize_model(const Model& model, const nb::bytes& output, nb::handle data,
                         const std::optional<std::string>& scheme, std::optional<double> max_error,
                         bool widens_to_int16, bool has_integer_ports, bool measures_layers) {
  QuantizeOptions options{.scheme = scheme ? std::optional(scheme_named(*scheme)) : std::nullopt,
                          .max_error = max_error,
                          .widens_to_int16 = widens_to_int16,
                          .has_integer_ports = has_integer_ports,
                          .measures_layers = measures_layers};
  const std::string path = from_bytes(output);
  std::vector<std::string> notes;
  PythonSamples iterator(data);
  if (nb::isinstance<nb::bytes>(data)) {
    const std::string file = from_bytes(nb::cast<nb::bytes>(data));
    require_not_overwriting(path, file);
    options.samples =
        read_samples(file, model, {}, [&](std::string_view note) { notes.emplace_back(note); });
  } else if (!data.is_none()) {
    options.samples = {"the data", [&] { return iterator.next(); }};
  }
  const QuantizeReport report = iterator.serve([&] { return quantize(model, path, options); });
  notes.insert(notes.end(), report.notes.begin(), report.notes.end());
  for (const std::string& note : notes) {
    warn_of_conversion(note, 2);
  }
  return describe(report);
}

}  // namespace

void define_quantize(nb::module_& module) {
  module.def("quantize", &quantize_model, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(),
             nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
}

}  // namespace kiln::python
