#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "import/common/open_ranks.h"

namespace kiln {

class Trace;

/// Which part of a model is wanted.
struct Selection {
  /// Empty for the default signature.
  std::string signature;
  /// Empty for the tag `serve`.
  std::vector<std::string> tags;
  /// Empty for the signature's outputs, or a bare graph's inferred ones.
  std::vector<std::string> outputs;
  /// Tensors that the caller supplies. The graph is cut at each; one not needed is ignored.
  std::vector<std::string> fed;
  /// Whether the inputs of a signature that have a default value are inputs even if not in `fed`.
  bool feeds_optional_inputs = false;
};

/// An input or output as the file declares it.
struct DeclaredTensor {
  /// As the selection spells it, or else the signature's key, or else the tensor's name.
  std::string name;
  /// Always known for an input.
  std::optional<DType> dtype;
  /// Nothing if the rank is unknown; -1 for an open extent.
  std::optional<std::vector<int64_t>> shape;
  /// Extents that the file suggests for an open shape, where it does.
  std::optional<std::vector<int64_t>> suggested_shape;
  std::shared_ptr<const Quantization> quantization;
  /// For an input of the signature, its key and its tensor's name.
  std::vector<std::string> aliases;
};

/// The nodes of one source op that the selection needs.
struct OpUse {
  std::string op;
  bool supported = true;
  std::vector<std::string> nodes;
};

/// What a selection consists of. It is known even for a model that cannot be compiled.
struct Summary {
  /// Such as "TFLite" or "GraphDef (text)".
  std::string format;
  std::vector<std::string> signatures;
  /// The one selected, or empty if the model has none.
  std::string signature;
  /// The inputs that the outputs need, in the model's order. With the default outputs, also the
  /// signature's other inputs.
  std::vector<DeclaredTensor> inputs;
  std::vector<DeclaredTensor> outputs;
  /// Sorted by op.
  std::vector<OpUse> ops;
  /// Names of `inputs`, in the order in which the model's author passed them. It lacks those whose
  /// place the file does not record.
  std::vector<std::string> recorded_order;
};

/// One extent that the caller asks for: fixed, or open.
struct Extent {
  /// The extent, or -1 to keep it open.
  int64_t size = -1;
  /// Open extents of the same name are equal. May be empty.
  std::string name;
  /// The largest that an open extent may be, if there is a limit.
  std::optional<int64_t> limit;
  /// Whether an open extent may be 0. Those of one name agree on this.
  bool may_be_empty = false;
  bool operator==(const Extent&) const = default;
};

struct ImportOptions {
  Selection selection;
  /// If given, it is told of each node of the file.
  Trace* trace = nullptr;
  /// Shapes for inputs, by their names in the summary. Other inputs keep their declared shapes.
  std::map<std::string, std::vector<Extent>> shapes;
  /// Inputs that become constants, by their names in the summary, in their declared types.
  std::map<std::string, Array> bindings;
  /// Whether quantised arithmetic must round as TFLite 2.19's reference kernels do.
  bool exact = false;
  /// Whether to follow those kernels even where they do not compute what the model says.
  bool repeats_faults = false;
  /// Whether the graph must do without NarrowMatMul.
  bool widens_weights = false;
  /// Variables that must be state even if the selection never writes them, by their states' names.
  std::set<std::string> variables;
  /// Those that runs have found.
  OpenRanks ranks;
  /// Whether `shapes` may go against what the file declares.
  bool overrides_shapes = false;
};

/// A parsed model file. Its methods may be called from several threads at once.
class Source {
 public:
  virtual ~Source() = default;

  /// Throws Error on an unknown signature or tensor name, saying which there are.
  virtual Summary summarize(const Selection& selection) const = 0;

  /// Builds the graph. Its inputs are the summary's, in order and less those bound, and its outputs
  /// are the summary's. Reports every unsupported op at once; in a graph with calls or control
  /// flow, only when one of them proves to be needed.
  virtual Graph import(const ImportOptions& options) const = 0;

  /// Whether a variable that another selection writes may be imported as a constant, unless it is
  /// in `ImportOptions::variables`.
  virtual bool freezes_variables() const { return false; }

  /// The bytes of every file that the model consists of, for keying a cache.
  virtual std::vector<std::string_view> content() const = 0;

  /// For a model whose main file names others or is paired with them, the paths of all.
  virtual std::vector<std::string> paths() const { return {}; }
};

}  // namespace kiln
