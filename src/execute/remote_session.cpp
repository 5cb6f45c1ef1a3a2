#include "execute/remote_session.h"

#include <algorithm>

#include "runtime/link_inputs.h"
#include "runtime/runner/protocol.h"
#include "support/error.h"
#include "support/integers.h"
#include "support/strings.h"
#include "target/cortex_m.h"
#include "target/find_target.h"

namespace kiln {
namespace {

const Platform* platform_of(const RemoteLibrary& library) {
  return find_targets(library.target).front().platform;
}

bool is_windows(const Platform& platform) {
  return platform.object_format == Platform::ObjectFormat::Coff;
}

std::vector<std::string> command_for(const RemoteLibrary& library, const WorkFolder& folder) {
  std::vector<std::string> words = library.runner;
  if (platform_of(library)->object_format == Platform::ObjectFormat::WebAssembly) {
    const runtime::WebAssemblyParts parts = runtime::webassembly_parts();
    words.push_back(folder.write("runner.mjs", fmt::format("{}{}", parts.loader, parts.runner)));
    return words;
  }
  if (!platform_of(library)->has_system()) {
    words.push_back(folder.write("program.a", library.binary));
    return words;
  }
  words.push_back(folder.write(is_windows(*platform_of(library)) ? "runner.exe" : "runner",
                               runtime::built_file(platform_of(library)->name, "runner"),
                               /*executable=*/true));
  return words;
}

/// Points QEMU to where Debian keeps the C library of a foreign architecture, and quiets Wine.
std::vector<std::string> environment_for(const RemoteLibrary& library) {
  const Platform* platform = platform_of(library);
  if (platform == find_target("host").platform) {
    return {};
  }
  if (is_windows(*platform)) {
    return {"WINEDEBUG=-all"};
  }
  return {fmt::format("QEMU_LD_PREFIX=/usr/{}", platform->name)};
}

int64_t slot_of(const Variable& variable) {
  return variable.kind == StateKind::Table ? variable.slot : -1;
}

}  // namespace

void require_way_to_run(const std::string& target, bool has_runner) {
  const Target first = find_targets(target).front();
  const Platform& platform = *first.platform;
  if (platform.object_format == Platform::ObjectFormat::MachO) {
    fail("kiln cannot run code for the target '{}'\nhint: run the same level for Linux", target);
  }
  if (!has_runner && platform.system == "android") {
    fail("code for the target '{}' needs Android\nhint: run the same level for Linux", target);
  }
  if (!has_runner && is_microcontroller(first)) {
    fail(
        "code for the target '{}' needs a board\nhint: give --runner a command that links it and "
        "starts an emulator, as examples/cortex-m4/emulate does",
        target);
  }
  if (!has_runner && is_windows(platform)) {
    fail("code for the target '{}' needs Windows\nhint: run it in Wine, with --runner wine",
         target);
  }
  if (!has_runner && platform.object_format == Platform::ObjectFormat::WebAssembly) {
    fail("code for the target '{}' needs an engine\nhint: run it in Node, with --runner node",
         target);
  }
}

std::string usual_runner(const std::string& target) {
  const Platform& platform = *find_targets(target).front().platform;
  if (platform.architecture == find_target("host").platform->architecture) {
    return "env";
  }
  return fmt::format("qemu-{}{}", platform.name.substr(0, platform.name.find('-')),
                     platform.name.starts_with("riscv") ? " -cpu rv64,v=true" : "");
}

RemoteSession::RemoteSession(const RemoteLibrary& library, int threads)
    : library_(library), process_(command_for(library, *folder_), environment_for(library)) {
  const std::string path = folder_->write("library.so", library.binary, /*executable=*/true);
  send_number(std::ssize(path));
  process_.send(path.data(), path.size());
  send_number(threads);
  process_.await_output();
  receive_reply();
  folder_.reset();
}

std::vector<Array> RemoteSession::run(const std::vector<Array>& inputs) {
  send_number(KILN_RUNNER_RUN);
  for (const Array& input : inputs) {
    send_parcel(input.dtype(), input.shape());
    send_elements(input);
  }
  for (const LibraryPort& output : library_.outputs) {
    send_parcel(output.dtype, output.shape);
  }
  receive_reply();
  std::vector<Array> results;
  for (const LibraryPort& output : library_.outputs) {
    kiln_parcel parcel{};
    process_.receive(&parcel, sizeof(parcel));
    results.push_back(
        receive_elements(output.dtype, {parcel.shape, parcel.shape + output.shape.size()}));
  }
  return results;
}

void RemoteSession::reset() {
  send_number(KILN_RUNNER_RESET);
}

std::vector<std::byte> RemoteSession::read(const Variable& variable) {
  for (const int64_t number :
       {int64_t{KILN_RUNNER_READ}, variable.place, slot_of(variable), variable.bytes}) {
    send_number(number);
  }
  int64_t size = 0;
  process_.receive(&size, sizeof(size));
  std::vector<std::byte> bytes(size);
  process_.receive(bytes.data(), bytes.size());
  return bytes;
}

void RemoteSession::write(const Variable& variable, std::span<const std::byte> bytes) {
  for (const int64_t number :
       {int64_t{KILN_RUNNER_WRITE}, variable.place, slot_of(variable), std::ssize(bytes)}) {
    send_number(number);
  }
  process_.send(bytes.data(), bytes.size());
}

void RemoteSession::send_elements(const Array& array) {
  if (array.dtype() != DType::String) {
    process_.send(array.data(), array.byte_size());
    return;
  }
  for (const std::string_view text : strings_of(array)) {
    send_number(std::ssize(text));
    process_.send(text.data(), text.size());
  }
}

Array RemoteSession::receive_elements(DType dtype, std::vector<int64_t> shape) {
  if (dtype != DType::String) {
    Array array(dtype, std::move(shape));
    process_.receive(array.data(), array.byte_size());
    return array;
  }
  std::vector<std::string> texts(element_count(shape));
  for (std::string& text : texts) {
    int64_t size = 0;
    process_.receive(&size, sizeof(size));
    text.resize(size);
    process_.receive(text.data(), text.size());
  }
  return string_vector(texts).reshaped(std::move(shape));
}

void RemoteSession::send_number(int64_t number) {
  process_.send(&number, sizeof(number));
}

void RemoteSession::send_parcel(DType dtype, const std::vector<int64_t>& shape) {
  expect(shape.size() <= KILN_MAX_RANK, "the library was compiled for this rank");
  kiln_parcel parcel{dtype == DType::String ? 0 : size_of(dtype), std::ssize(shape)};
  std::ranges::copy(shape, parcel.shape);
  process_.send(&parcel, sizeof(parcel));
}

void RemoteSession::receive_reply() {
  constexpr uint64_t kLongest = 1 << 20;
  uint64_t length = 0;
  process_.receive(&length, sizeof(length));
  if (length > kLongest) {
    fail("'{}' prints text of its own, where it should only run its last argument",
         library_.runner.front());
  }
  std::string message(length, ' ');
  process_.receive(message.data(), message.size());
  if (!message.empty()) {
    throw Error(message);
  }
}

}  // namespace kiln
