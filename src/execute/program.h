#pragma once

#include <memory>
#include <vector>

#include "execute/native_library.h"
#include "graph/graph.h"
#include "kiln/options.h"
#include "kiln/session.h"
#include "library/compile.h"

namespace kiln {

/// The state and memory for running one Program, which must outlive it.
class Executor {
 public:
  virtual ~Executor() = default;
  virtual std::vector<Array> run(const std::vector<Array>& inputs) = 0;
  /// The same, but it may write an output to its destination, and then returns that.
  virtual std::vector<Array> run_into(const std::vector<Array>& inputs,
                                      const Destinations& /*destinations*/) {
    return run(inputs);
  }
  virtual void reset() = 0;
  /// The bytes of one of the program's variables. A table has none while it has its first value.
  virtual std::vector<std::byte> read(const Variable& variable) = 0;
  virtual void write(const Variable& variable, std::span<const std::byte> bytes) = 0;
  virtual std::vector<KernelProfile> profile() const { return {}; }
};

/// A model that is ready to run on one backend. It never changes, so sessions share it.
class Program {
 public:
  virtual ~Program() = default;
  virtual std::unique_ptr<Executor> start(int threads) const = 0;
  virtual const std::vector<Variable>& variables() const = 0;
  /// -1 stands for an open extent.
  virtual const std::vector<int64_t>& input_shape(size_t input) const = 0;
};

std::shared_ptr<const Program> make_reference_program(Graph graph);
std::shared_ptr<const Program> make_native_program(std::shared_ptr<const NativeLibrary> library);
/// For a library that does not list its variables.
std::shared_ptr<const Program> make_native_program(std::shared_ptr<const NativeLibrary> library,
                                                   std::vector<Variable> variables);

/// For a shared library with the prefix "model". Each executor is a process under `options.runner`.
std::shared_ptr<const Program> make_remote_program(CompiledLibrary library, const Options& options);

}  // namespace kiln
