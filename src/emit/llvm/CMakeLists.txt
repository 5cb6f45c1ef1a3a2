find_library(KILN_LLD_ELF lldELF HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(KILN_LLD_COFF lldCOFF HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(KILN_LLD_MACHO lldMachO HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(KILN_LLD_WASM lldWasm HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(KILN_LLD_COMMON lldCommon HINTS ${LLVM_LIBRARY_DIR} REQUIRED)

# Debian's LLVM asks for the Z3 solver, which only Clang's analyser calls.
get_target_property(libraries LLVMSupport INTERFACE_LINK_LIBRARIES)
list(FILTER libraries EXCLUDE REGEX "libz3")
set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES "${libraries}")

# Static, so that the Python module can hide it from TensorFlow's copy.
set(back_ends X86 AArch64 ARM RISCV WebAssembly)
set(components Passes LTO Option DebugInfoDWARF DebugInfoPDB LibDriver WindowsDriver TextAPI)
foreach(name IN LISTS back_ends)
  list(APPEND components ${name}CodeGen ${name}AsmParser)
endforeach()
llvm_map_components_to_libnames(llvm_libraries ${components})

kiln_component(emit_llvm USES kiln_loops kiln_target
  PRIVATE ${KILN_LLD_ELF} ${KILN_LLD_COFF} ${KILN_LLD_MACHO} ${KILN_LLD_WASM} ${KILN_LLD_COMMON}
          ${llvm_libraries})
target_include_directories(kiln_emit_llvm SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})

# Nothing asks for no_manifests.cpp until lld has been read.
target_link_options(kiln_emit_llvm INTERFACE LINKER:-u,_ZN4llvm16windows_manifest11isAvailableEv)

# See link.cpp.
target_link_options(kiln_emit_llvm INTERFACE
  LINKER:--wrap=_ZN4llvm3sys18RemoveFileOnSignalENS_9StringRefEPNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE)

# lld initialises every target that LLVM was built with. Empty initialisers keep the back ends that
# are never used out of the program.
set(initialisers "")
foreach(name IN LISTS LLVM_TARGETS_TO_BUILD)
  if(NOT name IN_LIST back_ends)
    foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
      string(APPEND initialisers "extern \"C\" void LLVMInitialize${name}${part}() {}\n")
    endforeach()
  endif()
endforeach()
file(CONFIGURE OUTPUT unused_targets.cpp CONTENT "${initialisers}")
add_library(kiln_unused_targets STATIC ${CMAKE_CURRENT_BINARY_DIR}/unused_targets.cpp)
target_link_libraries(kiln_emit_llvm PRIVATE kiln_unused_targets)
