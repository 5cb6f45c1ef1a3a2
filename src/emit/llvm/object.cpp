#include "emit/llvm/object.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/Object.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/ErrorHandling.h>

#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <utility>

#include "emit/llvm/back_end.h"
#include "emit/llvm/translate.h"
#include "support/error.h"
#include "support/function_ref.h"
#include "support/interrupt.h"

// LLVM's C interface is enough to drive it, and compiles in a fraction of the time.

namespace kiln::emit {
namespace {

/// The generators have already vectorised and unrolled, so this only tidies up.
constexpr const char* kPasses =
    "function(mem2reg,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),"
    "early-cse,adce)";

/// Smaller lots let an interrupt be seen sooner, but LLVM is set up afresh for each.
constexpr size_t kInstructionsInLot = 16'000;

/// LLVM is not written for exceptions, so what one has passed through is left alone, not freed.
template <typename T>
auto own(T* pointer, void (*dispose)(T*)) {
  const auto release = [dispose, thrown = std::uncaught_exceptions()](T* owned) {
    if (std::uncaught_exceptions() == thrown) {
      dispose(owned);
    }
  };
  return std::unique_ptr<T, decltype(release)>(pointer, release);
}

void initialize_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    // By default it aborts the process. This copy of LLVM is Tensorkiln's alone.
    llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
    LLVMInitializeAllTargetInfos();
    LLVMInitializeAllTargets();
    LLVMInitializeAllTargetMCs();
    LLVMInitializeAllAsmPrinters();
    LLVMInitializeAllAsmParsers();
  });
}

/// Throws with LLVM's message if `failed`, and frees the message either way.
void check(bool failed, char*& message) {
  const auto owned = own(std::exchange(message, nullptr), LLVMDisposeMessage);
  if (failed) {
    internal_error(fmt::format("LLVM: {}", owned ? owned.get() : "no reason given"));
  }
}

/// The directives that start a section of constants, and one of constant addresses.
std::pair<const char*, const char*> constant_sections(const Platform& platform) {
  switch (platform.object_format) {
    case Platform::ObjectFormat::Coff:
      return {".section .rdata,\"dr\"", ".section .rdata,\"dr\""};
    case Platform::ObjectFormat::MachO:
      return {".section __TEXT,__const", ".section __DATA,__const"};
    default:
      return {".section .rodata.kiln_data,\"a\"", ".section .data.rel.ro,\"aw\""};
  }
}

std::string data_assembly(const std::string& path, int module_count, const Platform& platform) {
  const char* mark = platform.object_format == Platform::ObjectFormat::MachO ? "_" : "";
  const auto label = [&](const char* name) {
    const bool is_elf = platform.object_format == Platform::ObjectFormat::Elf;
    return fmt::format(".globl {0}{1}\n{2}{0}{1}:", mark, name,
                       is_elf ? fmt::format(".hidden {}\n", name) : "");
  };
  std::string escaped;
  for (const unsigned char letter : path) {
    escaped += fmt::format("\\{:03o}", letter);
  }
  std::string entries;
  for (int number = 0; number < module_count; ++number) {
    entries += fmt::format(".{}byte {}{}\n", platform.pointer_bytes, mark, entry_symbol(number));
  }
  const auto [constants, addresses] = constant_sections(platform);
  return fmt::format("{}\n.balign 64\n{}\n.incbin \"{}\"\n{}\n.balign 8\n{}\n{}.text\n", constants,
                     label("kiln_data"), escaped, addresses, label("kiln_entries"), entries);
}

/// Windows walks a stack by tables, and Apple's systems by a chain of frames.
void allow_walking_the_stack(llvm::Function& function, const Platform& platform) {
  if (platform.object_format == Platform::ObjectFormat::Coff) {
    function.setUWTableKind(llvm::UWTableKind::Default);
  } else if (platform.object_format == Platform::ObjectFormat::MachO) {
    function.addFnAttr("frame-pointer", "non-leaf");
  }
}

int64_t code_size(LLVMMemoryBufferRef buffer) {
  char* message = nullptr;
  const auto binary = own(LLVMCreateBinary(buffer, nullptr, &message), LLVMDisposeBinary);
  check(binary == nullptr, message);
  const auto section =
      own(LLVMObjectFileCopySectionIterator(binary.get()), LLVMDisposeSectionIterator);
  int64_t size = 0;
  while (LLVMObjectFileIsSectionIteratorAtEnd(binary.get(), section.get()) == 0) {
    const char* name = LLVMGetSectionName(section.get());
    const std::string_view title = name != nullptr ? name : "";
    if (title.starts_with(".text") || title == "__text" || title == "CODE") {
      size += static_cast<int64_t>(LLVMGetSectionSize(section.get()));
    }
    LLVMMoveToNextSection(section.get());
  }
  return size;
}

Object compile(const Target& target, FunctionRef<void(LLVMModuleRef)> fill) {
  initialize_llvm();
  const Platform& platform = *target.platform;
  const std::string triple(platform.triple);
  std::string features = target.has("avx") && target.converts_halves ? "+f16c" : "";
  for (const std::string_view feature : target.features) {
    features += fmt::format("{}+{}", features.empty() ? "" : ",", feature);
  }
  char* message = nullptr;
  LLVMTargetRef back_end = nullptr;
  check(LLVMGetTargetFromTriple(triple.c_str(), &back_end, &message) != 0, message);
  const auto settings = own(LLVMCreateTargetMachineOptions(), LLVMDisposeTargetMachineOptions);
  LLVMTargetMachineOptionsSetCPU(settings.get(), std::string(platform.plainest_cpu).c_str());
  LLVMTargetMachineOptionsSetABI(settings.get(), std::string(platform.abi).c_str());
  LLVMTargetMachineOptionsSetFeatures(settings.get(), features.c_str());
  LLVMTargetMachineOptionsSetRelocMode(settings.get(),
                                       platform.has_system() ? LLVMRelocPIC : LLVMRelocStatic);
  const auto machine =
      own(LLVMCreateTargetMachineWithOptions(back_end, triple.c_str(), settings.get()),
          LLVMDisposeTargetMachine);

  const auto context = own(LLVMContextCreate(), LLVMContextDispose);
  const auto code =
      own(LLVMModuleCreateWithNameInContext("model", context.get()), LLVMDisposeModule);
  LLVMSetTarget(code.get(), triple.c_str());
  LLVMSetModuleDataLayout(
      code.get(), own(LLVMCreateTargetDataLayout(machine.get()), LLVMDisposeTargetData).get());
  fill(code.get());
  check(LLVMVerifyModule(code.get(), LLVMReturnStatusAction, &message) != 0, message);

  const auto options = own(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  if (LLVMErrorRef error = LLVMRunPasses(code.get(), kPasses, machine.get(), options.get())) {
    internal_error(own(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage).get());
  }

  for (llvm::Function& function : *llvm::unwrap(code.get())) {
    if (const auto finish = back_end_for(platform).finish) {
      finish(function);
    }
    if (!function.isDeclaration()) {
      allow_walking_the_stack(function, platform);
    }
  }

  LLVMMemoryBufferRef buffer = nullptr;
  check(LLVMTargetMachineEmitToMemoryBuffer(machine.get(), code.get(), LLVMObjectFile, &message,
                                            &buffer) != 0,
        message);
  const auto owned = own(buffer, LLVMDisposeMemoryBuffer);
  return {std::string(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)), code_size(buffer)};
}

}  // namespace

std::vector<Object> compile_code(const loops::Module& module, const Target& target, int number) {
  const loops::ModuleFacts facts = facts_for(module, target);
  std::vector<Object> objects;
  for (Part part; part.end < module.functions.size(); part.first = part.end) {
    for (size_t size = 0; size < kInstructionsInLot && part.end < module.functions.size();) {
      size += module.functions[part.end++].instructions.size();
    }
    stop_if_interrupted();
    objects.push_back(compile(
        target, [&](LLVMModuleRef code) { translate(module, facts, number, part, target, code); }));
  }
  return objects;
}

Object compile_data(const std::string& path, int module_count, const Target& target) {
  return assemble(data_assembly(path, module_count, *target.platform), target);
}

Object compile_empty_data(int64_t bytes, const Target& target) {
  return compile(target, [&](LLVMModuleRef code) {
    LLVMTypeRef type = LLVMArrayType2(LLVMInt8TypeInContext(LLVMGetModuleContext(code)), bytes);
    LLVMValueRef data = LLVMAddGlobal(code, type, "kiln_data");
    LLVMSetInitializer(data, LLVMConstNull(type));
    LLVMSetAlignment(data, kCacheLine);
  });
}

Object assemble(const std::string& assembly, const Target& target) {
  return compile(target, [&](LLVMModuleRef code) {
    LLVMSetModuleInlineAsm2(code, assembly.data(), assembly.size());
  });
}

}  // namespace kiln::emit
