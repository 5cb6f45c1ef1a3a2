find_library(KILN_XXHASH_LIBRARY xxhash REQUIRED)

kiln_component(driver
  USES kiln_support
  PRIVATE kiln_emit_llvm kiln_import_tensorflow kiln_import_tflite kiln_library kiln_passes
          kiln_plan kiln_reference kiln_emit_tflite Threads::Threads ${KILN_XXHASH_LIBRARY})
set_source_files_properties(model.cpp PROPERTIES
  COMPILE_DEFINITIONS KILN_VERSION="${PROJECT_VERSION}")
# The cache is keyed on the build ID.
target_link_options(kiln_driver INTERFACE LINKER:--build-id)
# Much of LLVM is never called.
target_link_options(kiln_driver INTERFACE LINKER:--gc-sections,--as-needed)
