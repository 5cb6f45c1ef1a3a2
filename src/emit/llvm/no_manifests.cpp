// lld can merge Windows' manifests, which no library has. LLVM's code for that would bring libxml2
// and ICU with it, 14 MB in a wheel.

#include <llvm/Support/MemoryBuffer.h>
#include <llvm/WindowsManifest/WindowsManifestMerger.h>

namespace llvm::windows_manifest {

class WindowsManifestMerger::WindowsManifestMergerImpl {};

bool isAvailable() {
  return false;
}

WindowsManifestMerger::WindowsManifestMerger() = default;
WindowsManifestMerger::~WindowsManifestMerger() = default;

// NOLINTBEGIN(readability-convert-member-functions-to-static): LLVM declares them.
Error WindowsManifestMerger::merge(MemoryBufferRef /*Manifest*/) {
  return createStringError("manifests are not supported");
}

std::unique_ptr<MemoryBuffer> WindowsManifestMerger::getMergedManifest() {
  return nullptr;
}
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace llvm::windows_manifest
