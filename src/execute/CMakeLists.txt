kiln_component(execute USES kiln_library
  PRIVATE kiln_emit_llvm kiln_reference kiln_runtime kiln_target)
