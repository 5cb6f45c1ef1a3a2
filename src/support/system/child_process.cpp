#include "support/system/child_process.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "support/error.h"
#include "support/interrupt.h"

namespace kiln {

ChildProcess::ChildProcess(std::vector<std::string> words, std::vector<std::string> defaults)
    : name_(words.at(0)) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  std::vector<char*> environment;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    environment.push_back(*variable);
  }
  for (std::string& variable : defaults) {
    if (std::getenv(variable.substr(0, variable.find('=')).c_str()) == nullptr) {
      environment.push_back(variable.data());
    }
  }
  environment.push_back(nullptr);

  // Unlike a pipe, a socket can be written without a signal when the program has ended.
  std::array<int, 2> ends{};
  int error = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? 0 : errno;
  if (error == 0) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    error =
        posix_spawnp(&id_, arguments[0], &actions, nullptr, arguments.data(), environment.data());
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    channel_ = ends[0];
  }
  if (error != 0) {
    close(channel_);
    fail("cannot start '{}': {}", name_, std::generic_category().message(error));
  }
}

ChildProcess::~ChildProcess() {
  wait();
}

void ChildProcess::send(const void* data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t count =
        ::send(channel_, static_cast<const char*>(data) + done, bytes - done, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) {
      fail_as_ended();
    }
    done += std::max<ssize_t>(count, 0);
  }
}

void ChildProcess::receive(void* data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t count = read(channel_, static_cast<char*>(data) + done, bytes - done);
    if (count == 0 || (count < 0 && errno != EINTR)) {
      fail_as_ended();
    }
    done += std::max<ssize_t>(count, 0);
  }
}

void ChildProcess::await_output() {
  constexpr int kMillisecondsBetweenChecks = 50;
  pollfd output{.fd = channel_, .events = POLLIN};
  for (bool is_ready = false; !is_ready;) {
    is_ready = poll(&output, 1, kMillisecondsBetweenChecks) > 0;
    if (is_interrupted()) {
      kill(id_, SIGTERM);
      reap();
      throw Interrupted();
    }
  }
}

void ChildProcess::finish() {
  shutdown(channel_, SHUT_WR);
  do {
    await_output();
  } while (drop_output());
  if (const std::string failure = wait(); !failure.empty()) {
    fail("'{}' ended{}", name_, failure);
  }
}

void ChildProcess::fail_as_ended() {
  fail("'{}' ended early{}", name_, wait());
}

std::string ChildProcess::wait() {
  if (channel_ < 0) {
    return "";
  }
  shutdown(channel_, SHUT_WR);
  while (drop_output()) {
  }
  return reap();
}

bool ChildProcess::drop_output() const {
  // Or a full channel would block it.
  std::array<char, 4096> ignored{};
  return read(channel_, ignored.data(), ignored.size()) > 0;
}

std::string ChildProcess::reap() {
  close(std::exchange(channel_, -1));
  int status = 0;
  while (waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  if (WIFSIGNALED(status)) {
    return fmt::format(" on signal {}", WTERMSIG(status));
  }
  return status == 0 ? "" : fmt::format(" with status {}", WEXITSTATUS(status));
}

}  // namespace kiln
