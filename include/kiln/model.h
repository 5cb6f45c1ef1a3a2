#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "kiln/error.h"
#include "kiln/info.h"
#include "kiln/options.h"

namespace kiln {

class LoadedModel;

/// What `Model::compile` wrote.
struct CompileReport {
  std::string library_path;
  /// For WebAssembly, the TypeScript types.
  std::string header_path;
  /// The CMake package file, or for WebAssembly the JavaScript loader.
  std::string package_path;
  /// Zero for C source.
  int64_t code_bytes = 0;
  int64_t weight_bytes = 0;
  /// The working memory of one session.
  int64_t arena_bytes = 0;
  /// What programs link with, if the library is a DLL.
  std::string import_library_path;
};

/// A model file with its options. Run it through a Session.
///
/// Copies share the file and all compiled code, and any thread may use them. Every method throws
/// Error if the model or an option is refused.
class Model {
 public:
  /// Opens a TFLite, TensorFlow, Keras or TensorFlow.js model, telling which from the content.
  /// Nothing is compiled yet.
  explicit Model(const std::string& path, Options options = {});

  const ModelInfo& info() const;
  ModelMetadata metadata() const;

  /// Another signature of the same file, which is not opened again. The options' shapes and
  /// bindings carry over to its inputs of the same names, and their inputs and outputs do not.
  Model for_signature(const std::string& key) const;

  /// Imports the model without compiling it.
  Analysis analyze() const;

  /// Writes a library or C source to `path`, whose last part is libNAME.so, libNAME.a or NAME.c,
  /// and NAME.h and NAMEConfig.cmake beside it. Dimensions that the options do not fix stay open.
  CompileReport compile(const std::string& path) const;

 private:
  explicit Model(std::shared_ptr<LoadedModel> loaded);

  friend class Session;
  friend LoadedModel& loaded(const Model& model);
  friend Model model_of(std::shared_ptr<LoadedModel> loaded);
  std::shared_ptr<LoadedModel> loaded_;
};

}  // namespace kiln
