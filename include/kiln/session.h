#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kiln/kernel_profile.h"
#include "kiln/model.h"
#include "kiln/named_arrays.h"

namespace kiln {

/// The state, working memory and threads for running a model. One thread may use it at a time.
///
/// The first run compiles the model for its shapes, or finds it in the cache. Extents that vary
/// from run to run are then compiled once as open ones, unless the model has state. State carries
/// over from one set of shapes to the next. An input must have its tensor's type, except that
/// 64-bit numbers are narrowed to 32 bits and floats are quantised for a quantised tensor. Results
/// share no memory with the inputs, except through `run_into`.
class Session {
 public:
  explicit Session(const Model& model);
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  /// Takes the inputs of `Model::info` in order, and returns its outputs in order. Throws Error if
  /// that order would be a guess; see `ModelInfo::why_names_are_needed`.
  std::vector<Array> run(std::vector<Array> inputs);

  /// Takes inputs by name. Any tensor may be fed; one that the outputs do not need is ignored.
  NamedArrays run_named(const NamedArrays& inputs);

  /// The same, but writes the outputs that are named in `outputs` into those arrays, which must
  /// have their types and shapes. They may be inputs too. An output that is its input with some
  /// changes, as a cache of keys is, then costs only the changes. A run that fails may leave these
  /// arrays partly written.
  NamedArrays run_into(const NamedArrays& inputs, const NamedArrays& outputs);

  /// A session of another signature of the model, as `Model::for_signature` gives it, that shares
  /// this one's variables. Only one thread at a time may use the sessions that share them.
  Session for_signature(const std::string& key);

  /// Returns all state to its initial value, for every session that shares it. Without
  /// `Options::seed`, it draws a new seed.
  void reset();

  /// Remarks for the user since the last call, such as that an input was converted. A session
  /// makes each remark once.
  std::vector<std::string> take_notes();

  /// The kernels that the last run used. Empty without `Options::profile`.
  std::vector<KernelProfile> profile() const;

 private:
  friend struct SessionAccess;
  class Implementation;
  explicit Session(std::unique_ptr<Implementation> implementation);

  std::unique_ptr<Implementation> implementation_;
};

}  // namespace kiln
