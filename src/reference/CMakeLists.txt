find_library(KILN_FARMHASH_LIBRARY farmhash REQUIRED)
kiln_component(reference USES kiln_graph PRIVATE kiln_routines ${KILN_FARMHASH_LIBRARY})
# Whole weight tensors are folded here, even in a build that is not optimised.
target_compile_options(kiln_reference PRIVATE -O2)
