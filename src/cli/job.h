#pragma once

#include <vector>

#include "cli/arguments.h"
#include "kiln/kiln.h"

namespace kiln::cli {

/// The arguments' options, with the bindings and the tuning read.
Options read_options(const Arguments& arguments);

Model open_model(const Arguments& arguments, const Options& options);

/// A model, and the inputs of each run that the command line asks for.
struct Job {
  Options options;
  Model model;
  /// At least one.
  std::vector<NamedArrays> steps;
};

/// Reads the model and the input files.
Job load_job(const Arguments& arguments);

/// Gives each input that has no value a seeded random one, with 1 for every open dimension.
void seed_missing_inputs(Job& job);

/// Runs the steps in order, printing the session's notes. Returns the last results.
NamedArrays run_steps(Session& session, const std::vector<NamedArrays>& steps);

}  // namespace kiln::cli
