#include "serve/protocol/json_predict.h"

#include "serve/protocol/inference.h"
#include "serve/run/rows.h"
#include "support/error.h"
#include "support/formats/json_tensors.h"
#include "support/strings.h"

namespace kiln::serve {
namespace {

/// Whether it gives inputs by name, and is no string in Base64.
bool has_names(const Json& value) {
  return value.is_object() && !(value["b64"].is_text() && value.entries().size() == 1);
}

/// `skipped` is the number of the input's first axes that the value lacks.
Array to_array(const Json& value, const TensorInfo& input, size_t skipped = 0) {
  if (!input.dtype) {
    fail("the input '{}' has a type that is not supported", input.name);
  }
  const auto declared = input.shape ? std::span(*input.shape) : std::span<const int64_t>();
  try {
    return array_from_json(value, *input.dtype,
                           declared.subspan(std::min(skipped, declared.size())));
  } catch (const Error& error) {
    fail("in the input '{}': {}", input.name, error.what());
  }
}

NamedArrays read_only_input(const Json& value, const Signature& signature) {
  if (signature.inputs.size() != 1 && signature.model.info().inputs.size() != 1) {
    fail("the signature has {} inputs, so they must be given by name, in an object",
         signature.inputs.size());
  }
  return {{signature.inputs[0].name, to_array(value, signature.inputs[0])}};
}

/// As in TensorFlow Serving, a key that is no input is passed over.
NamedArrays read_columns(const Json& columns, const Signature& signature) {
  if (!has_names(columns)) {
    return read_only_input(columns, signature);
  }
  NamedArrays arrays;
  for (const TensorInfo& input : signature.inputs) {
    if (columns.has(input.name)) {
      arrays.push_back({input.name, to_array(columns[input.name], input)});
    }
  }
  return arrays;
}

Array read_row(const Json& value, const TensorInfo& input, const std::vector<Array>& earlier) {
  const Array item = to_array(value, input, 1);
  std::vector<int64_t> shape = item.shape();
  shape.insert(shape.begin(), 1);
  Array row = item.reshaped(std::move(shape));
  if (!earlier.empty() && row.shape() != earlier.front().shape()) {
    fail("the input '{}' is {}, but in the first instance it is {}", input.name, row.type_string(),
         earlier.front().type_string());
  }
  return row;
}

NamedArrays read_rows(const Json& rows, const Signature& signature) {
  if (rows.length() == 0) {
    fail("\"instances\" must be a list that is not empty");
  }
  if (!has_names(rows.at(0))) {
    return read_only_input(rows, signature);
  }
  std::map<std::string, std::vector<Array>> columns;
  for (size_t i = 0; i < rows.length(); ++i) {
    try {
      const auto entries = rows.at(i).entries();
      for (const auto& [name, value] : entries) {
        const TensorInfo* input = signature.find_input(name);
        if (input == nullptr) {
          fail("the signature has no input {}", kiln::quoted(name));
        }
        std::vector<Array>& column = columns[name];
        column.push_back(read_row(value, *input, column));
      }
      if (!std::ranges::all_of(columns, [&](const auto& c) { return c.second.size() == i + 1; })) {
        fail("it must name the same inputs as the first");
      }
    } catch (const Error& error) {
      fail("in instance {}: {}", i, error.what());
    }
  }
  NamedArrays arrays;
  for (const auto& [name, column] : columns) {
    arrays.push_back({name, join_rows(column)});
  }
  return arrays;
}

/// Writes the outputs, whole or a row at a time: one alone, or several in an object.
class OutputWriter {
 public:
  explicit OutputWriter(const NamedArrays& outputs) : outputs_(outputs), places_(outputs.size()) {
    for (const auto& [name, array] : outputs) {
      require_json_form(name, array);
      keys_.push_back(outputs.size() == 1 ? "" : Json::from_text(name).dump() + ": ");
    }
  }

  void append(std::string& text, int axis) {
    text += outputs_.size() == 1 ? "" : "{";
    for (size_t i = 0; i < outputs_.size(); ++i) {
      text += i > 0 ? ", " : "";
      text += keys_[i];
      append_json(text, outputs_[i].array, axis, places_[i], outputs_[i].name.ends_with("_bytes"));
    }
    text += outputs_.size() == 1 ? "" : "}";
  }

 private:
  const NamedArrays& outputs_;
  std::vector<int64_t> places_;
  std::vector<std::string> keys_;
};

std::string write_columns(const std::vector<NamedArrays>& results) {
  std::string text = R"({"outputs": )";
  OutputWriter(results.front()).append(text, 0);
  text += "}\n";
  return text;
}

std::string write_rows(const std::vector<NamedArrays>& results) {
  const std::optional<int64_t> count = count_rows(results.front());
  if (!count) {
    fail(R"(the outputs do not share a first axis; ask with "inputs" in place of "instances")");
  }
  OutputWriter writer(results.front());
  std::string text = R"({"predictions": [)";
  for (int64_t row = 0; row < *count; ++row) {
    text += row > 0 ? ", " : "";
    writer.append(text, 1);
  }
  text += "]}\n";
  return text;
}

}  // namespace

Work read_json_predict(const Json& request, std::shared_ptr<Servable> servable,
                       const std::string& key, const Settings& settings) {
  const Signature& signature = find_predictor(*servable, key, Code::InvalidArgument, settings);
  const bool has_rows = request.has("instances");
  if (has_rows == request.has("inputs")) {
    fail(R"(the request must have either "instances" or "inputs")");
  }
  NamedArrays inputs = has_rows ? read_rows(request["instances"], signature)
                                : read_columns(request["inputs"], signature);
  return {std::move(servable),
          {{&signature, signature.arrange(std::move(inputs))}},
          has_rows ? write_rows : write_columns};
}

}  // namespace kiln::serve
