#include "verify.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "errors.h"
#include "kiln/verify.h"
#include "native_call.h"
#include "text.h"

namespace kiln::python {
namespace {

namespace nb = nanobind;

/// Returns the comparisons, the first node that diverges, and the explanation of any difference.
nb::tuple verify_model(const Model& model, const std::vector<nb::dict>& runs,
                       const std::optional<nb::dict>& expected, std::optional<double> tolerance) {
  VerifyOptions options;
  for (const nb::dict& inputs : runs) {
    options.inputs.push_back(view_all(inputs));
  }
  if (expected) {
    options.expected = view_all(*expected);
  }
  options.tolerance = tolerance.value_or(options.tolerance);
  const Verification result = without_gil([&] { return verify(model, options); });
  for (const std::string& note : result.notes) {
    warn_of_conversion(note, 2);
  }
  nb::list outputs;
  for (const Comparison& output : result.outputs) {
    outputs.append(
        nb::make_tuple(to_text(output.name), output.agrees, output.error, output.allowed));
  }
  return nb::make_tuple(outputs, result.divergence ? to_text(result.divergence->node) : nb::none(),
                        result.agrees ? nb::none() : to_text(result.explanation));
}

}  // namespace

void define_verify(nb::module_& module) {
  module.def("verify", &verify_model, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none());
}

}  // namespace kiln::python
