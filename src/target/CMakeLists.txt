kiln_component(target USES kiln_support PRIVATE LLVMTargetParser)
target_include_directories(kiln_target SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
