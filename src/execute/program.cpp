#include "execute/program.h"

#include <algorithm>

#include "execute/remote_session.h"
#include "reference/interpreter.h"
#include "support/own_copy.h"

namespace kiln {
namespace {

class ReferenceExecutor : public Executor {
 public:
  explicit ReferenceExecutor(const Graph& graph) : interpreter_(graph) {}

  /// The interpreter passes arrays through and keeps them as state, while the caller may write to
  /// its own, so they are copied both ways.
  std::vector<Array> run(const std::vector<Array>& inputs) override {
    return copy_all(interpreter_.run(copy_all(inputs)));
  }

  void reset() override { interpreter_.reset(); }

  std::vector<std::byte> read(const Variable& variable) override {
    const std::byte* start = interpreter_.state(variable.place).data();
    return variable.kind == StateKind::Table ? interpreter_.table(variable.place)
                                             : std::vector(start, start + variable.bytes);
  }
  void write(const Variable& variable, std::span<const std::byte> bytes) override {
    if (variable.kind == StateKind::Table) {
      interpreter_.table(variable.place).assign(bytes.begin(), bytes.end());
      return;
    }
    Array& state = interpreter_.state(variable.place);
    state = Array::copy(state.dtype(), state.shape(), bytes.data());
  }

 private:
  static std::vector<Array> copy_all(std::vector<Array> arrays) {
    for (Array& array : arrays) {
      array = own_copy(array);
    }
    return arrays;
  }

  reference::Interpreter interpreter_;
};

class ReferenceProgram : public Program {
 public:
  explicit ReferenceProgram(Graph graph) : graph_(std::move(graph)) {
    for (const auto& parameter : graph_.body.parameters) {
      input_shapes_.push_back(extents_of(parameter->types.front().shape));
    }
    for (const auto& [name, initial, kind] : graph_.states) {
      variables_.push_back({name, initial.type_string(), static_cast<int64_t>(initial.byte_size()),
                            std::ssize(variables_), kind});
    }
  }

  std::unique_ptr<Executor> start(int /*threads*/) const override {
    return std::make_unique<ReferenceExecutor>(graph_);
  }
  const std::vector<Variable>& variables() const override { return variables_; }
  const std::vector<int64_t>& input_shape(size_t input) const override {
    return input_shapes_.at(input);
  }

 private:
  Graph graph_;
  std::vector<Variable> variables_;
  std::vector<std::vector<int64_t>> input_shapes_;
};

class NativeExecutor : public Executor {
 public:
  NativeExecutor(std::shared_ptr<const NativeLibrary> library, int threads)
      : session_(std::move(library), threads) {}

  std::vector<Array> run(const std::vector<Array>& inputs) override { return session_.run(inputs); }
  std::vector<Array> run_into(const std::vector<Array>& inputs,
                              const Destinations& destinations) override {
    return session_.run(inputs, destinations);
  }
  void reset() override { session_.reset(); }

  std::vector<std::byte> read(const Variable& variable) override { return session_.read(variable); }
  void write(const Variable& variable, std::span<const std::byte> bytes) override {
    session_.write(variable, bytes);
  }

  std::vector<KernelProfile> profile() const override { return session_.profile(); }

 private:
  NativeSession session_;
};

class NativeProgram : public Program {
 public:
  NativeProgram(std::shared_ptr<const NativeLibrary> library, std::vector<Variable> variables)
      : library_(std::move(library)), variables_(std::move(variables)) {}

  std::unique_ptr<Executor> start(int threads) const override {
    return std::make_unique<NativeExecutor>(library_, threads);
  }
  const std::vector<Variable>& variables() const override { return variables_; }
  const std::vector<int64_t>& input_shape(size_t input) const override {
    return library_->inputs().at(input).shape;
  }

 private:
  std::shared_ptr<const NativeLibrary> library_;
  std::vector<Variable> variables_;
};

class RemoteExecutor : public Executor {
 public:
  RemoteExecutor(const RemoteLibrary& library, int threads) : session_(library, threads) {}

  std::vector<Array> run(const std::vector<Array>& inputs) override { return session_.run(inputs); }
  void reset() override { session_.reset(); }
  std::vector<std::byte> read(const Variable& variable) override { return session_.read(variable); }
  void write(const Variable& variable, std::span<const std::byte> bytes) override {
    session_.write(variable, bytes);
  }

 private:
  RemoteSession session_;
};

class RemoteProgram : public Program {
 public:
  RemoteProgram(CompiledLibrary compiled, const Options& options)
      : library_{options.runner, options.target, compiled.binary.joined(),
                 std::move(compiled.outputs)},
        variables_(std::move(compiled.variables)),
        inputs_(std::move(compiled.inputs)) {}

  std::unique_ptr<Executor> start(int threads) const override {
    return std::make_unique<RemoteExecutor>(library_, threads);
  }
  const std::vector<Variable>& variables() const override { return variables_; }
  const std::vector<int64_t>& input_shape(size_t input) const override {
    return inputs_.at(input).shape;
  }

 private:
  RemoteLibrary library_;
  std::vector<Variable> variables_;
  std::vector<LibraryPort> inputs_;
};

}  // namespace

std::shared_ptr<const Program> make_remote_program(CompiledLibrary library,
                                                   const Options& options) {
  return std::make_shared<RemoteProgram>(std::move(library), options);
}

std::shared_ptr<const Program> make_reference_program(Graph graph) {
  return std::make_shared<ReferenceProgram>(std::move(graph));
}

std::shared_ptr<const Program> make_native_program(std::shared_ptr<const NativeLibrary> library) {
  std::vector<Variable> variables = library->variables();
  return make_native_program(std::move(library), std::move(variables));
}

std::shared_ptr<const Program> make_native_program(std::shared_ptr<const NativeLibrary> library,
                                                   std::vector<Variable> variables) {
  return std::make_shared<NativeProgram>(std::move(library), std::move(variables));
}

}  // namespace kiln
