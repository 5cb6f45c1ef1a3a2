#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/array.h"
#include "kiln/limits.h"

namespace kiln {

enum class Backend : uint8_t {
  /// Compiled code: the same that `Model::compile` ships.
  Native,
  /// Plain loops over the graph as it was imported. Slow, and rounds as `exact` does.
  Reference,
  /// The C that `Model::compile` writes, built by the program that $CC names, or else by cc.
  C,
};

enum class Optimize : uint8_t {
  /// Size for C, and speed otherwise.
  Default,
  /// May widen or transform weights.
  Speed,
  /// Keeps weights as they are stored and favours a small arena.
  Size,
};

enum class Precision : uint8_t {
  Float32,
  /// Products may round their operands to bfloat16 where that is faster. Sums stay in float32.
  BFloat16,
};

/// One axis of a shape that the caller asks for.
struct Dimension {
  static constexpr int64_t kOpen = -1;

  int64_t size = kOpen;
  /// Open dimensions of the same name are equal. May be empty.
  std::string name;
  /// The largest that an open dimension may be.
  std::optional<int64_t> limit;
  /// Whether a library takes 0 for an open dimension. That can slow it.
  bool may_be_empty = false;

  /// Reads "224", "?" or "-1" (open), "batch" (open and named), "batch:64" (open up to 64), or
  /// "batch:0..64" and "batch:0.." (may be empty too). Throws Error on anything else.
  static Dimension parse(std::string_view text);
};

/// Which part of a model to run, and how. Naming a tensor in `inputs`, `shapes` or `bindings` cuts
/// the graph there.
struct Options {
  /// Empty for `serving_default`, or the only signature.
  std::string signature;
  /// Further signatures for `Model::compile` to put in the library. With any, a name in `shapes` or
  /// `bindings` stands for that input of every signature, or as "KEY:NAME" for that of one.
  std::vector<std::string> more_signatures;
  /// Empty for the tag `serve`.
  std::vector<std::string> tags;
  /// Tensors that will be fed. The model's own inputs need not be listed.
  std::vector<std::string> inputs;
  /// Tensors to compute. Empty for the signature's outputs, or a bare graph's inferred ones.
  std::vector<std::string> outputs;
  /// These inputs are compiled for exactly these shapes, open dimensions included. A session
  /// decides on the other inputs from the arrays that it is given.
  std::map<std::string, std::vector<Dimension>> shapes;
  /// Inputs that become constants. Each value is converted to its input's type, and a scalar fills
  /// its input's shape.
  std::map<std::string, Array> bindings;

  Backend backend = Backend::Native;
  /// "host" or the name of a CPU. Given several, with commas between them, the code holds a version
  /// for each, and a session takes the best that its processor can run.
  std::string target = "host";
  /// The words of a command, such as an emulator, that runs programs for the target. If there are
  /// any, native code runs under it in a process of its own.
  std::vector<std::string> runner;
  Optimize optimize = Optimize::Default;
  /// Refuse a model that allocates while it runs, because a tensor's size has no bound.
  bool no_heap = false;
  /// Refuse a model whose arena cannot be made this small.
  std::optional<int64_t> max_arena_bytes;
  /// Quantised arithmetic bit for bit as in TFLite 2.19's reference kernels, faults included.
  bool exact = false;
  /// The threads of each session.
  int threads = 1;
  /// Time each kernel; see `Session::profile`.
  bool profile = false;
  Limits limits;

  /// A folder that receives the IR after each stage. The cache is not used.
  std::string dump_ir;
  /// Plan choices to force, each as "name=value". For testing the compiler: the names may change.
  std::vector<std::string> choices;

  /// Makes a session's random ops repeat where they have no seed of their own. Without it, each
  /// session draws a seed. A compiled library takes its seed from its own options instead.
  std::optional<uint64_t> seed;

  Precision precision = Precision::Float32;
  /// The content of a file that `kiln tune` wrote, as `read_tuning` gives it.
  std::string tuning;
};

/// Throws Error if the file cannot be read, or is not one that `kiln tune` wrote.
std::string read_tuning(const std::string& path);

/// The number of physical cores that this process may use, within any quota on its time.
int available_cores();

}  // namespace kiln
