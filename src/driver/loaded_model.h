#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "driver/specialization.h"
#include "kiln/model.h"

namespace kiln {

/// What the copies of a Model and their sessions share. Any thread may use it.
class LoadedModel {
 public:
  LoadedModel(std::string path, Options options);

  const std::string& path() const { return path_; }
  const Options& options() const { return options_; }
  const Source& source() const { return *source_; }

  /// The cut that the options alone describe.
  const std::shared_ptr<const Cut>& main_cut() const { return main_cut_; }

  /// The cut for feeding these tensors. The same names in any order give the same cut.
  std::shared_ptr<const Cut> cut_at(std::vector<std::string> fed);

  /// A specialisation that accepts the inputs, built now if none is at hand.
  std::shared_ptr<const Specialization> specialization_for(const std::shared_ptr<const Cut>& cut,
                                                           const std::vector<Array>& inputs);

 private:
  std::string path_;
  Options options_;
  std::unique_ptr<Source> source_;
  std::shared_ptr<const Cut> main_cut_;

  std::mutex mutex_;
  ProgramBuilder builder_;
  std::map<std::vector<std::string>, std::shared_ptr<const Cut>> other_cuts_;
  /// The newest first.
  std::deque<std::shared_ptr<const Specialization>> specializations_;
};

/// What is behind a Model, for the functions of the public API that take one.
LoadedModel& loaded(const Model& model);

/// The main cut, imported but not optimised. Fails with a hint if it needs the values of inputs.
Graph import_without_values(const LoadedModel& model);

}  // namespace kiln
