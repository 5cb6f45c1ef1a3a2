kiln_component(library COLD USES kiln_graph
  PRIVATE kiln_reference kiln_kernels kiln_emit_c kiln_emit_llvm kiln_runtime)
