#include "execute/native_library.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "runtime/core/session.h"
#include "support/error.h"
#include "support/integers.h"
#include "support/interrupt.h"
#include "support/limits.h"
#include "support/system/shared_object.h"

namespace kiln {

namespace {

bool is_open(const LibraryPort& port) {
  return std::ranges::count(port.shape, -1) > 0;
}

bool can_write_to(const Array* array, const LibraryPort& port, const std::vector<Array>& inputs) {
  if (array == nullptr || array->dtype() != port.dtype || array->shape() != port.shape) {
    return false;
  }
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (overlap(*array, inputs[i]) &&
        (i != port.updated_input || array->data() != inputs[i].data())) {
      return false;
    }
  }
  return true;
}

void describe_strings(const Array& array, std::vector<kiln_string>& strings) {
  strings.resize(array.size());
  for (int64_t i = 0; i < array.size(); ++i) {
    const std::string_view text = array.string_at(i);
    strings[i] = {text.data(), text.size()};
  }
}

Array copy_result(const kiln_tensor& output, DType dtype) {
  std::vector<int64_t> shape(output.shape, output.shape + output.rank);
  if (dtype != DType::String) {
    return Array::copy(dtype, std::move(shape), output.data);
  }
  std::vector<std::string_view> texts(element_count(shape));
  std::transform(static_cast<const kiln_string*>(output.data),
                 static_cast<const kiln_string*>(output.data) + texts.size(), texts.begin(),
                 [](kiln_string text) { return std::string_view(text.data, text.size); });
  return Array::from_strings(std::move(shape), texts);
}

/// The size of the tensor that has ended this thread's run by being past the limit, or zero.
thread_local int64_t refused_bytes = 0;

int32_t allows_slot(int64_t bytes) {
  refused_bytes = bytes > current_limits().tensor_bytes ? bytes : 0;
  return refused_bytes == 0 ? 1 : 0;
}

}  // namespace

struct NativeLibrary::Handle {
  template <typename Function>
  void find(Function*& function, const std::string& name) const {
    function = reinterpret_cast<Function*>(object.find(name));
  }

  template <typename T>
  const T* at(int64_t offset) const {
    return reinterpret_cast<const T*>(reinterpret_cast<const char*>(describe()) + offset);
  }

  SharedObject object;
  kiln_host host{.is_interrupted = [] { return is_interrupted() ? 1 : 0; },
                 .allows_slot = allows_slot};
  std::vector<const char*> lent_weights;
  const kiln_description* (*describe)() = nullptr;
  int32_t (*create)(const kiln_options*, void**) = nullptr;
  void (*destroy)(void*) = nullptr;
  int32_t (*run)(void*, const kiln_tensor*, kiln_tensor*) = nullptr;
  void (*reset)(void*) = nullptr;
  const char* (*error_message)(const void*) = nullptr;
  const char* (*status_message)(int32_t) = nullptr;
};

NativeLibrary::NativeLibrary(std::unique_ptr<Handle> handle, const std::string& prefix)
    : handle_(std::move(handle)) {
  Handle& loaded = *handle_;
  loaded.find(loaded.describe, prefix + "_describe");
  loaded.find(loaded.create, prefix + "_create");
  loaded.find(loaded.destroy, prefix + "_destroy");
  loaded.find(loaded.run, prefix + "_run");
  loaded.find(loaded.reset, prefix + "_reset");
  loaded.find(loaded.error_message, prefix + "_error_message");
  loaded.find(loaded.status_message, prefix + "_status_message");
  const kiln_signature& model = loaded.describe()->first;
  for (int64_t i = 0; i < model.input_count + model.output_count; ++i) {
    const kiln_port& port = loaded.at<kiln_port>(model.ports)[i];
    (i < model.input_count ? inputs_ : outputs_)
        .push_back({loaded.at<char>(port.name),
                    static_cast<DType>(port.dtype),
                    {port.shape, port.shape + port.rank},
                    static_cast<int>(port.updated_input)});
  }
}

NativeLibrary::~NativeLibrary() = default;

std::shared_ptr<NativeLibrary> NativeLibrary::from_file(const std::string& path,
                                                        const std::string& prefix) {
  auto handle = std::make_unique<Handle>(SharedObject::from_file(path));
  return std::shared_ptr<NativeLibrary>(new NativeLibrary(std::move(handle), prefix));
}

std::shared_ptr<NativeLibrary> NativeLibrary::from_memory(std::string_view binary,
                                                          const std::string& prefix) {
  auto handle = std::make_unique<Handle>(SharedObject::from_memory(binary));
  return std::shared_ptr<NativeLibrary>(new NativeLibrary(std::move(handle), prefix));
}

const Bytes& NativeLibrary::binary() const {
  return handle_->object.binary();
}

std::vector<Variable> NativeLibrary::variables() const {
  const kiln_description& model = *handle_->describe();
  std::vector<Variable> variables;
  for (int64_t i = 0; i < model.variable_count; ++i) {
    const kiln_variable& variable = handle_->at<kiln_variable>(model.variables)[i];
    variables.push_back({handle_->at<char>(variable.name), handle_->at<char>(variable.type),
                         variable.bytes, variable.place, static_cast<StateKind>(variable.kind)});
  }
  assign_slots(variables);
  return variables;
}

std::vector<std::string> NativeLibrary::borrowed_names() const {
  const kiln_description& model = *handle_->describe();
  std::vector<std::string> names;
  names.reserve(model.lent_count);
  for (int64_t i = 0; i < model.lent_count; ++i) {
    names.emplace_back(handle_->at<char>(handle_->at<int64_t>(model.lent_names)[i]));
  }
  return names;
}

void NativeLibrary::lend(Bytes weights) {
  handle_->lent_weights.push_back(weights.view.data());
  handle_->host.lent_weights = handle_->lent_weights.data();
  lent_weights_.push_back(std::move(weights));
}

NativeSession::NativeSession(std::shared_ptr<const NativeLibrary> library, int threads)
    : library_(std::move(library)),
      tensors_(library_->inputs().size() + library_->outputs().size()),
      strings_(tensors_.size()),
      result_memory_(library_->outputs().size()) {
  expect(std::ssize(library_->lent_weights_) == library_->handle_->describe()->lent_count,
         "a library has all its weights");
  kiln_options options{sizeof(kiln_options), threads};
  if (library_->handle_->describe()->needs_allocator != 0) {
    options.allocate = [](void*, size_t bytes) { return std::malloc(bytes); };
    options.release = [](void*, void* memory) { std::free(memory); };
  }
  if (const int32_t status = library_->handle_->create(&options, &session_); status != KILN_OK) {
    fail("cannot start a session of {} threads: {}", threads,
         library_->handle_->status_message(status));
  }
  static_cast<kiln_session*>(session_)->host = &library_->handle_->host;
}

NativeSession::~NativeSession() {
  library_->handle_->destroy(session_);
}

std::vector<Array> NativeSession::run(const std::vector<Array>& inputs,
                                      const Destinations& destinations) {
  const std::vector<LibraryPort>& ports = library_->outputs();
  expect(inputs.size() == library_->inputs().size(), "there is an array for each input");
  for (size_t i = 0; i < inputs.size(); ++i) {
    expect(inputs[i].dtype() == library_->inputs()[i].dtype, "inputs have their declared types");
    tensors_[i].data = const_cast<std::byte*>(inputs[i].data());
    if (inputs[i].dtype() == DType::String) {
      describe_strings(inputs[i], strings_[i]);
      tensors_[i].data = strings_[i].data();
    }
    tensors_[i].rank = inputs[i].rank();
    std::copy_n(inputs[i].shape().begin(), std::min<int>(inputs[i].rank(), KILN_MAX_RANK),
                tensors_[i].shape);
  }
  kiln_tensor* outputs = tensors_.data() + inputs.size();
  std::vector<Array> results;
  results.reserve(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].dtype == DType::String) {
      std::vector<kiln_string>& strings = strings_[inputs.size() + i];
      strings.resize(is_open(ports[i]) ? 0 : element_count(ports[i].shape));
      outputs[i].data = strings.data();
      results.emplace_back();
      continue;
    }
    if (i < destinations.size() && can_write_to(destinations[i], ports[i], inputs)) {
      results.push_back(*destinations[i]);
    } else {
      results.push_back(is_open(ports[i]) ? Array() : result_memory_[i].take(ports[i]));
    }
    outputs[i].data = results[i].data();
  }

  ++run_count_;
  if (library_->handle_->run(session_, tensors_.data(), outputs) != KILN_OK) {
    if (const int64_t bytes = std::exchange(refused_bytes, 0); bytes > 0) {
      fail_past(&Limits::tensor_bytes, fmt::format("a computed tensor of {} bytes", bytes));
    }
    stop_if_interrupted();
    throw Error(library_->handle_->error_message(session_));
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    if (is_open(ports[i]) || ports[i].dtype == DType::String) {
      results[i] = copy_result(outputs[i], ports[i].dtype);
    }
  }
  return results;
}

void NativeSession::reset() {
  library_->handle_->reset(session_);
}

std::vector<std::byte> NativeSession::read(const Variable& variable) {
  const auto& session = *static_cast<kiln_session*>(session_);
  const void* start = session.arena + variable.place;
  int64_t size = variable.bytes;
  if (variable.kind == StateKind::Table) {
    size = *static_cast<const int64_t*>(start);
    start = session.slots[variable.slot].memory;
  }
  return {static_cast<const std::byte*>(start), static_cast<const std::byte*>(start) + size};
}

void NativeSession::write(const Variable& variable, std::span<const std::byte> bytes) {
  const auto& session = *static_cast<kiln_session*>(session_);
  void* place = session.arena + variable.place;
  if (variable.kind == StateKind::Table && !bytes.empty()) {
    // The session's allocator is the C library's.
    kiln_slot& slot = session.slots[variable.slot];
    void* memory = std::malloc(bytes.size());
    if (memory == nullptr) {
      throw std::bad_alloc();
    }
    std::free(slot.memory);
    slot = {memory, std::ssize(bytes)};
  }
  if (variable.kind == StateKind::Table) {
    *static_cast<int64_t*>(place) = std::ssize(bytes);
    place = session.slots[variable.slot].memory;
  }
  std::ranges::copy(bytes, static_cast<std::byte*>(place));
}

std::vector<KernelProfile> NativeSession::profile() const {
  const NativeLibrary::Handle& loaded = *library_->handle_;
  const kiln_session& session = *static_cast<const kiln_session*>(session_);
  if (session.kernel_times == nullptr) {
    return {};
  }
  const kiln_level& level = loaded.at<kiln_level>(loaded.describe()->levels)[session.level];
  const auto runs = static_cast<double>(std::max<int64_t>(run_count_, 1));
  std::vector<KernelProfile> kernels;
  for (int64_t i = 0; i < level.kernel_count; ++i) {
    const kiln_kernel_info& kernel = loaded.at<kiln_kernel_info>(level.kernels)[i];
    const kiln_kernel_time& time = session.kernel_times[i];
    kernels.push_back({loaded.at<char>(kernel.name), loaded.at<char>(kernel.kind),
                       static_cast<DType>(kernel.operands),
                       std::llround(kernel.multiply_adds * static_cast<double>(time.calls) / runs),
                       1e-9 * static_cast<double>(time.nanoseconds)});
  }
  return kernels;
}

}  // namespace kiln
