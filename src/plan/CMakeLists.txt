kiln_component(plan USES kiln_graph kiln_target)
# Whole weight tensors pass through these, even in a build that is not optimised.
set_source_files_properties(tile/pack_weights.cpp tile/stage_product.cpp tile/winograd.cpp
  PROPERTIES COMPILE_OPTIONS -O2)
