#include "emit/llvm/link.h"

#include <lld/Common/CommonLinkerContext.h>
#include <lld/Common/Driver.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/TargetParser/Triple.h>

#include <mutex>
#include <new>

#include "support/error.h"

LLD_HAS_DRIVER(coff)
LLD_HAS_DRIVER(elf)
LLD_HAS_DRIVER(macho)
LLD_HAS_DRIVER(wasm)

namespace kiln::emit {

/// Takes the place of llvm::sys::RemoveFileOnSignal, which would take over a dozen signals of the
/// program that hosts us, for good. The caller's folder goes with all that lld leaves in it.
bool leave_signals_alone(llvm::StringRef path, std::string* error) asm(
    "__wrap__ZN4llvm3sys18RemoveFileOnSignalENS_9StringRefEPNSt7__cxx1112basic_string"
    "IcSt11char_traitsIcESaIcEEE");
bool leave_signals_alone(llvm::StringRef /*path*/, std::string* /*error*/) {
  return false;
}

namespace {

void run_lld(const char* name, lld::DriverDef driver, const std::vector<std::string>& arguments) {
  std::vector<const char*> words{name, driver.f == lld::WinLink ? "-threads:1" : "--threads=1"};
  for (const std::string& argument : arguments) {
    words.push_back(argument.c_str());
  }
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  static std::mutex mutex;  // lld keeps its state in globals.
  const std::scoped_lock lock(mutex);
  try {
    if (lld::lldMain(words, stream, stream, {driver}).retCode != 0) {
      fail("cannot link the library: {}", messages);
    }
  } catch (const std::bad_alloc&) {
    // This clears the globals for the next link. The context may hold half-made objects, so it is
    // not destroyed.
    if (lld::hasContext() && lld::errorHandler().cleanupCallback) {
      lld::errorHandler().cleanupCallback();
    }
    throw;
  }
}

}  // namespace

void link(const std::vector<std::string>& arguments) {
  run_lld("ld.lld", {lld::Gnu, &lld::elf::link}, arguments);
}

void link_webassembly(const std::vector<std::string>& arguments) {
  run_lld("wasm-ld", {lld::Wasm, &lld::wasm::link}, arguments);
}

void link_coff(std::vector<std::string> arguments) {
  // Or it would take more arguments from the variable LINK.
  arguments.emplace_back("-lldignoreenv");
  run_lld("lld-link", {lld::WinLink, &lld::coff::link}, arguments);
}

void link_mach_o(const Platform& platform, std::vector<std::string> arguments) {
  const llvm::Triple triple(platform.triple);
  const std::string version = triple.getOSVersion().getAsString();
  arguments.insert(arguments.end(), {"-arch", triple.getArchName().str(), "-platform_version",
                                     std::string(platform.system), version, version});
  run_lld("ld64.lld", {lld::Darwin, &lld::macho::link}, arguments);
}

}  // namespace kiln::emit
