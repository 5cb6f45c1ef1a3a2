#include "execute/remote_session.h"

#include <algorithm>

#include "runtime/link_inputs.h"
#include "runtime/runner/protocol.h"
#include "support/error.h"
#include "target/find_target.h"

namespace kiln {
namespace {

const Platform* platform_of(const RemoteLibrary& library) {
  return find_targets(library.target).front().platform;
}

std::vector<std::string> command_for(const RemoteLibrary& library, const WorkFolder& folder) {
  std::vector<std::string> words = library.runner;
  words.push_back(folder.write("runner", runtime::build_for(platform_of(library)->name).runner,
                               /*executable=*/true));
  return words;
}

/// Points QEMU to where Debian keeps the C library of a foreign architecture.
std::vector<std::string> environment_for(const RemoteLibrary& library) {
  const Platform* platform = platform_of(library);
  if (platform == find_target("host").platform) {
    return {};
  }
  return {fmt::format("QEMU_LD_PREFIX=/usr/{}", platform->name)};
}

}  // namespace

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
    process_.send(input.data(), input.byte_size());
  }
  for (const LibraryPort& output : library_.outputs) {
    send_parcel(output.dtype, output.shape);
  }
  receive_reply();
  std::vector<Array> results;
  for (const LibraryPort& output : library_.outputs) {
    kiln_parcel parcel{};
    process_.receive(&parcel, sizeof(parcel));
    Array& result = results.emplace_back(
        output.dtype, std::vector<int64_t>(parcel.shape, parcel.shape + output.shape.size()));
    process_.receive(result.data(), result.byte_size());
  }
  return results;
}

void RemoteSession::reset() {
  send_number(KILN_RUNNER_RESET);
}

void RemoteSession::read(const Variable& variable, std::byte* to) {
  for (const int64_t number : {int64_t{KILN_RUNNER_READ}, variable.place, variable.bytes}) {
    send_number(number);
  }
  process_.receive(to, variable.bytes);
}

void RemoteSession::write(const Variable& variable, const std::byte* from) {
  for (const int64_t number : {int64_t{KILN_RUNNER_WRITE}, variable.place, variable.bytes}) {
    send_number(number);
  }
  process_.send(from, variable.bytes);
}

void RemoteSession::send_number(int64_t number) {
  process_.send(&number, sizeof(number));
}

void RemoteSession::send_parcel(DType dtype, const std::vector<int64_t>& shape) {
  expect(shape.size() <= KILN_MAX_RANK, "the library was compiled for this rank");
  kiln_parcel parcel{size_of(dtype), std::ssize(shape)};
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
