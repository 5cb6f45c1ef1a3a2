#include "library/javascript.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "runtime/link_inputs.h"
#include "support/formats/json.h"

namespace kiln {
namespace {

/// A literal in JSON, JavaScript and TypeScript alike.
std::string quote(const std::string& text) {
  return Json::from_text(text).dump();
}

template <typename Items, typename Print>
std::string list(const Items& items, Print print) {
  std::string text;
  for (const auto& item : items) {
    text += fmt::format("{}{}", text.empty() ? "" : ",", print(item));
  }
  return "[" + text + "]";
}

std::string describe_port(const plan::Port& port) {
  const Type& type = port.type;
  std::string text = fmt::format(
      R"({{"name":{},"dtype":"{}","shape":[{}],"bounds":{})", quote(port.name), name_of(type.dtype),
      fmt::join(extents_of(type.shape), ","), list(type.shape, [](const Dim& extent) {
        return fmt::format("[{},{}]", std::max<int64_t>(extent.bounds().lower, 0),
                           std::min<int64_t>(extent.bounds().upper, INT32_MAX));
      }));
  if (type.quantization) {
    text += fmt::format(
        R"(,"quantization":{{"scales":{},"zeroPoints":[{}],"axis":{}}})",
        list(type.quantization->scales, [](double scale) { return Json::from_real(scale).dump(); }),
        fmt::join(type.quantization->zero_points, ","), type.quantization->axis);
  }
  return text + "}";
}

/// As in the loader's table of arrays.
std::string array_for(DType dtype) {
  const int bits = 8 * size_of(dtype);
  if (dtype == DType::Float32 || dtype == DType::Complex64) {
    return "Float32Array";
  }
  if (dtype == DType::Float64) {
    return "Float64Array";
  }
  return fmt::format("{}{}{}Array", bits == 64 ? "Big" : "",
                     is_signed_integer(dtype) ? "Int" : "Uint", bits);
}

std::string declare_ports(const std::vector<plan::Port>& ports, std::string_view generic) {
  std::string text;
  for (const plan::Port& port : ports) {
    text += fmt::format("      /** {}[{}] */\n      {}: {}<{}>;\n", name_of(port.type.dtype),
                        fmt::join(extents_of(port.type.shape), ", "), quote(port.name), generic,
                        array_for(port.type.dtype));
  }
  return text;
}

}  // namespace

std::string describe_for_loader(const Contents& contents) {
  size_t number = 0;
  const std::string signatures = list(contents.signatures(), [&](const plan::Plan& plan) {
    return fmt::format(R"({{"key":{},"inputs":{},"outputs":{}}})", quote(contents.keys[number++]),
                       list(plan.inputs, describe_port), list(plan.outputs, describe_port));
  });
  return fmt::format(R"({{"format":1,"signatures":{},"messages":{}}})", signatures,
                     list(contents.messages, quote));
}

std::string make_javascript_loader(const std::string& file) {
  return fmt::format("{}\nconst FILE = {};\n", runtime::webassembly_parts().loader, quote(file));
}

std::string make_typescript_types(const Contents& contents) {
  std::string text(runtime::webassembly_parts().types);
  text += "\nexport interface Signatures {\n";
  for (size_t i = 0; i < contents.keys.size(); ++i) {
    const plan::Plan& plan = contents.signatures()[i];
    text += fmt::format("  {}: {{\n    inputs: {{\n{}    }};\n    outputs: {{\n{}    }};\n  }};\n",
                        quote(contents.keys[i]), declare_ports(plan.inputs, "Input"),
                        declare_ports(plan.outputs, "Tensor"));
  }
  return text + fmt::format("}}\n\nexport type FirstSignature = {};\n", quote(contents.keys[0]));
}

}  // namespace kiln
