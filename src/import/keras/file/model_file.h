#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "import/keras/file/release.h"
#include "import/keras/file/stored_weights.h"
#include "support/formats/json.h"
#include "support/system/file.h"

namespace kiln::keras {

/// A model's files, parsed.
struct ModelFile {
  /// Stands for the model in messages.
  std::string name;
  /// Such as "Keras 3".
  std::string format;
  Release release;
  /// The outermost layer, with its `class_name` and its `config`.
  Json architecture;
  StoredWeights weights;
  /// What `read_parts` takes.
  std::vector<Bytes> parts;
  /// Those of all its files, if there are several.
  std::vector<std::string> paths;
};

/// From a version such as "2.2.4-tf". Without one, the words of the architecture's text decide.
Release release_of(const Json& version, const Json& backend, std::string_view architecture,
                   const std::string& name);

/// A whole model in one HDF5 file; or an architecture in JSON, its weights in HDF5, and perhaps the
/// metadata of a .keras file, and then the path and the text of each of its vocabularies.
ModelFile read_parts(std::vector<Bytes> parts, const std::string& name);

/// A .keras archive. Throws an Error that says what any other archive is.
ModelFile read_archive(const Bytes& content, const std::string& name);

bool is_architecture(const Json& json);

/// The architecture that the file at `path` holds, with the weights that lie beside it.
ModelFile read_architecture(Bytes content, const std::string& path);

}  // namespace kiln::keras
