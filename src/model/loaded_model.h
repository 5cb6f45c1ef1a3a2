#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "kiln/model.h"
#include "library/compile.h"
#include "model/programs.h"
#include "support/turns.h"

namespace kiln {

/// What the copies of a Model and their sessions share. Any thread may use it.
class LoadedModel : public std::enable_shared_from_this<LoadedModel> {
 public:
  /// `path` stands for the source in messages.
  LoadedModel(std::string path, std::shared_ptr<const Source> source, Options options,
              std::shared_ptr<WeightPool> weights = std::make_shared<WeightPool>());

  const std::string& path() const { return path_; }
  /// With several signatures, the options as they apply to the first.
  const Options& options() const { return options_; }
  const Source& source() const { return *source_; }
  const std::shared_ptr<const Source>& shared_source() const { return source_; }

  /// Throws Error if writing `output` would replace one of the model's files.
  void require_not_overwritten_by(const std::string& output) const;

  /// Keeps the source alive.
  Bytes first_file() const { return {source_->content().front(), source_}; }
  /// The signatures that a library of the model holds, this one first.
  const std::vector<std::string>& signatures() const { return signatures_; }

  /// The model for a signature of the same file. Those in use are not made twice.
  std::shared_ptr<LoadedModel> for_signature(const std::string& key);

  /// The cut that the options alone describe.
  const std::shared_ptr<const Cut>& main_cut() const { return main_cut_; }

  /// The cut for feeding these tensors. The same names in any order give the same cut.
  std::shared_ptr<const Cut> cut_at(std::vector<std::string> fed);

  /// The same cut, for data that have these ranks.
  std::shared_ptr<const Cut> with_ranks(const std::shared_ptr<const Cut>& cut,
                                        const OpenRanks& ranks);

  /// As those of Programs.
  std::shared_ptr<const Specialization> specialization_for(const std::shared_ptr<const Cut>& cut,
                                                           const std::vector<Array>& inputs,
                                                           const std::set<std::string>& variables,
                                                           Fit fit);
  std::shared_ptr<const Specialization> specialization_at_hand(
      const Cut& cut, const std::vector<Array>& inputs, const std::set<std::string>& variables,
      Fit fit) {
    return programs_.find_at_hand(cut, inputs, variables, fit);
  }
  std::map<std::string, Bytes> compiled_code();
  void adopt_code(const std::string& key, Bytes library);

 private:
  /// What the models for the signatures of one file share.
  struct Family {
    /// As the caller gave them.
    Options options;
    /// The signature that they were given for, if only one.
    std::string signature;
    std::mutex mutex;
    std::map<std::string, std::weak_ptr<LoadedModel>> members;
  };

  bool is_signature(const std::string& key) const;

  std::string path_;
  std::shared_ptr<const Source> source_;
  std::shared_ptr<Family> family_;
  std::vector<std::string> signatures_;
  Options options_;
  std::shared_ptr<const Cut> main_cut_;

  /// Held while a program is built.
  Turns mutex_;
  std::shared_ptr<WeightPool> weights_;
  Programs programs_;
  Turns cuts_mutex_;
  std::map<std::vector<std::string>, std::shared_ptr<const Cut>> other_cuts_;
  std::map<std::pair<const Cut*, OpenRanks>, std::shared_ptr<const Cut>> ranked_cuts_;
};

/// What is behind a Model, for the functions of the public API that take one.
LoadedModel& loaded(const Model& model);
/// The other way round.
Model model_of(std::shared_ptr<LoadedModel> loaded);

/// A model that goes by the same path, but has this source and these options.
Model with_source(const Model& model, std::shared_ptr<const Source> source, Options options);

/// The main cut, imported but not optimised. Fails with a hint if it needs the values of inputs.
Graph import_without_values(const LoadedModel& model);

/// The graph of each signature that a library of the model holds. A variable that one of them
/// writes is state in all. `widens_weights` is as in ImportOptions.
std::vector<SignatureGraph> import_signatures(LoadedModel& model, bool widens_weights = false);

}  // namespace kiln
