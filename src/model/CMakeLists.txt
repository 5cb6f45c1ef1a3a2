kiln_component(model
  USES kiln_support
  PRIVATE kiln_execute kiln_import_open kiln_passes Threads::Threads)
set_source_files_properties(model.cpp PROPERTIES
  COMPILE_DEFINITIONS KILN_VERSION="${PROJECT_VERSION}")
# The cache is keyed on the build ID.
target_link_options(kiln_model INTERFACE LINKER:--build-id)
# Much of LLVM is never called.
target_link_options(kiln_model INTERFACE LINKER:--gc-sections,--as-needed)
