#include "model/loaded_model.h"

#include <algorithm>

#include "model/signatures.h"
#include "model/tensors.h"
#include "support/error.h"
#include "support/own_copy.h"
#include "support/system/paths.h"

namespace kiln {
namespace {

constexpr int kMaxThreads = 1024;

/// The caller may write to its arrays before another cut or signature reads them.
Options with_own_bindings(Options options) {
  for (auto& [name, value] : options.bindings) {
    value = own_copy(value);
  }
  return options;
}

}  // namespace

LoadedModel::LoadedModel(std::string path, std::shared_ptr<const Source> source, Options options,
                         std::shared_ptr<WeightPool> weights)
    : path_(std::move(path)),
      source_(std::move(source)),
      family_(std::make_shared<Family>(with_own_bindings(std::move(options)))),
      options_(family_->options),
      weights_(std::move(weights)),
      programs_(*source_, options_, weights_) {
  if (!options_.more_signatures.empty()) {
    signatures_ = chosen_signatures(*source_, options_);
    options_ = options_for_signature(*source_, options_, signatures_.front());
  }
  main_cut_ = std::make_shared<Cut>(make_cut(*source_, options_, {}));
  if (signatures_.empty()) {
    family_->signature = signatures_.emplace_back(main_cut_->info.signature);
  }
  if (options_.threads < 1 || options_.threads > kMaxThreads) {
    fail("cannot run with {} threads; expected 1 to {}", options_.threads, kMaxThreads);
  }
  if (!options_.runner.empty() && (options_.backend != Backend::Native || options_.profile)) {
    fail("a runner needs the native backend, and cannot time kernels");
  }
}

bool LoadedModel::is_signature(const std::string& key) const {
  // Where nothing says which of several is meant, the first is described but cannot be run.
  const ModelInfo& info = main_cut_->info;
  return key == info.signature &&
         (key == options_.signature || key == "serving_default" || info.signatures.size() == 1);
}

void LoadedModel::require_not_overwritten_by(const std::string& output) const {
  require_not_overwriting(output, path_);
  for (const std::string& file : source_->paths()) {
    require_not_overwriting(output, file);
  }
}

std::shared_ptr<LoadedModel> LoadedModel::for_signature(const std::string& key) {
  if (is_signature(key) && signatures_.size() == 1) {
    return shared_from_this();
  }
  const std::scoped_lock lock(family_->mutex);
  if (const auto found = family_->members.find(key); found != family_->members.end()) {
    if (std::shared_ptr<LoadedModel> member = found->second.lock()) {
      return member;
    }
  }
  Options options = family_->options;
  options.signature = key;
  if (key != family_->signature || !options.more_signatures.empty()) {
    options = options_for_signature(*source_, options, key);
  }
  auto member = std::make_shared<LoadedModel>(path_, source_, std::move(options), weights_);
  member->family_ = family_;
  family_->members[key] = member;
  return member;
}

std::shared_ptr<const Cut> LoadedModel::cut_at(std::vector<std::string> fed) {
  const auto is_known = [&](const std::string& name) {
    return main_cut_->info.find_input(name) || find_tensor(main_cut_->request.selection.fed, name);
  };
  if (std::ranges::all_of(fed, is_known)) {
    return main_cut_;
  }
  std::ranges::sort(fed);
  const std::scoped_lock lock(cuts_mutex_);
  if (!other_cuts_.contains(fed)) {
    other_cuts_.emplace(fed, std::make_shared<Cut>(make_cut(*source_, options_, fed)));
  }
  return other_cuts_.at(fed);
}

std::shared_ptr<const Cut> LoadedModel::with_ranks(const std::shared_ptr<const Cut>& cut,
                                                   const OpenRanks& ranks) {
  const std::scoped_lock lock(cuts_mutex_);
  std::shared_ptr<const Cut>& ranked = ranked_cuts_[{cut.get(), ranks}];
  if (!ranked) {
    Cut changed = *cut;
    changed.request.ranks = ranks;
    ranked = std::make_shared<Cut>(std::move(changed));
  }
  return ranked;
}

std::shared_ptr<const Specialization> LoadedModel::specialization_for(
    const std::shared_ptr<const Cut>& cut, const std::vector<Array>& inputs,
    const std::set<std::string>& variables, Fit fit) {
  const std::scoped_lock lock(mutex_);
  return programs_.find(cut, inputs, variables, fit);
}

std::map<std::string, Bytes> LoadedModel::compiled_code() {
  const std::scoped_lock lock(mutex_);
  return programs_.compiled_code();
}

void LoadedModel::adopt_code(const std::string& key, Bytes library) {
  const std::scoped_lock lock(mutex_);
  programs_.adopt_code(key, std::move(library));
}

}  // namespace kiln
