#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "execute/destinations.h"
#include "execute/result_memory.h"
#include "kiln/array.h"
#include "kiln/kernel_profile.h"
#include "library/ports.h"
#include "runtime/core/public.h"
#include "support/system/file.h"

namespace kiln {

/// A library of one signature from `compile_library`, loaded into this process.
class NativeLibrary {
 public:
  /// Both throw Error if the library cannot be loaded. The second needs no writable folder.
  static std::shared_ptr<NativeLibrary> from_file(const std::string& path,
                                                  const std::string& prefix);
  static std::shared_ptr<NativeLibrary> from_memory(std::string_view binary,
                                                    const std::string& prefix);
  NativeLibrary(const NativeLibrary&) = delete;
  NativeLibrary& operator=(const NativeLibrary&) = delete;
  ~NativeLibrary();

  const std::vector<LibraryPort>& inputs() const { return inputs_; }
  const std::vector<LibraryPort>& outputs() const { return outputs_; }
  /// The file that was loaded, which stays readable even if it has since been deleted.
  const Bytes& binary() const;
  /// Generated C does not list its own.
  std::vector<Variable> variables() const;

  /// The weights that it borrows. They must be lent, in this order, before a session starts.
  std::vector<std::string> borrowed_names() const;
  /// They must be aligned to 64 bytes.
  void lend(Bytes weights);
  const std::vector<Bytes>& lent_weights() const { return lent_weights_; }

 private:
  friend class NativeSession;
  struct Handle;
  NativeLibrary(std::unique_ptr<Handle> handle, const std::string& prefix);

  std::unique_ptr<Handle> handle_;
  std::vector<LibraryPort> inputs_;
  std::vector<LibraryPort> outputs_;
  std::vector<Bytes> lent_weights_;
};

/// An arena, state and threads for running a library. One thread may use it at a time.
class NativeSession {
 public:
  NativeSession(std::shared_ptr<const NativeLibrary> library, int threads);
  NativeSession(const NativeSession&) = delete;
  NativeSession& operator=(const NativeSession&) = delete;
  ~NativeSession();

  /// Takes an array of the right type for each input, in order. Throws Error if the run fails.
  /// An output is written straight to its destination, and returned as that, where it can be.
  std::vector<Array> run(const std::vector<Array>& inputs, const Destinations& destinations = {});

  /// Returns all state to its initial value.
  void reset();

  /// As those of Executor.
  std::vector<std::byte> read(const Variable& variable);
  void write(const Variable& variable, std::span<const std::byte> bytes);

  /// Empty unless the library was compiled with `profile`.
  std::vector<KernelProfile> profile() const;

 private:
  std::shared_ptr<const NativeLibrary> library_;
  void* session_ = nullptr;
  /// The inputs and then the outputs, kept so that a run need not allocate them.
  std::vector<kiln_tensor> tensors_;
  /// What those of strings point to.
  std::vector<std::vector<kiln_string>> strings_;
  /// For each output.
  std::vector<ResultMemory> result_memory_;
  int64_t run_count_ = 0;
};

}  // namespace kiln
