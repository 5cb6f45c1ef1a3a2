#include "tools/inputs/tensor_file.h"

#include "support/ascii.h"
#include "support/error.h"
#include "support/failed_download.h"
#include "support/formats/json_tensors.h"
#include "support/npz.h"
#include "support/system/file.h"

namespace kiln {
namespace {

/// As in TensorFlow Serving, an object that is only Base64 is one string.
bool has_names(const Json& tensors) {
  return tensors.is_object() && !(tensors["b64"].is_text() && tensors.entries().size() == 1);
}

}  // namespace

TensorFile::TensorFile(std::string path, std::string_view key) : path_(std::move(path)) {
  const Bytes bytes = read_file(path_);
  const bool is_named_json = to_lower(path_).ends_with(".json") && !bytes.view.starts_with("PK");
  if (!is_named_json && !starts_like_json(bytes.view)) {
    archived_ = decode_npz(bytes.view, path_);
    return;
  }
  refuse_failed_download(path_, bytes.view);
  const Json json = Json::parse(bytes.view, path_);
  tensors_ = json[key];
  if (tensors_.is_null() || json.entries().size() > 1) {
    fail(R"(cannot read '{0}': expected only "{1}", as in {{"{1}": {{"x": [[1, 2]]}}}}, not {2})",
         path_, key, json.brief());
  }
}

std::vector<std::string> TensorFile::names() const {
  std::vector<std::string> names;
  for (const NamedArray& array : archived_) {
    names.push_back(array.name);
  }
  if (has_names(tensors_)) {
    for (const auto& [name, value] : tensors_.entries()) {
      names.push_back(name);
    }
  }
  return names;
}

NamedArrays TensorFile::arrays(const std::vector<TensorInfo>& all,
                               FunctionRef<const TensorInfo*(const std::string&)> find) const {
  if (has_types()) {
    return archived_;
  }
  if (!has_names(tensors_)) {
    if (all.size() != 1) {
      fail("'{}' has a tensor without a name, but the model has {} that it could be", path_,
           all.size());
    }
    return {{all[0].name, read(tensors_, all[0])}};
  }
  NamedArrays arrays;
  for (const auto& [name, value] : tensors_.entries()) {
    if (const TensorInfo* tensor = find(name)) {
      arrays.push_back({name, read(value, *tensor)});
    }
  }
  return arrays;
}

Array TensorFile::read(const Json& value, const TensorInfo& tensor) const {
  try {
    if (!tensor.dtype) {
      fail("its element type is not known, or is one that Tensorkiln does not support");
    }
    return array_from_json(value, *tensor.dtype, tensor.shape.value_or(std::vector<int64_t>()));
  } catch (const Error& error) {
    fail("cannot read '{}' in '{}': {}", tensor.name, path_, error.what());
  }
}

void write_outputs(const std::string& path, const NamedArrays& outputs) {
  if (to_lower(path).ends_with(".json")) {
    write_file(path, fmt::format("{{\"outputs\": {}}}\n", arrays_to_json(outputs)));
  } else {
    write_npz(path, outputs);
  }
}

}  // namespace kiln
