# The runtime for microcontrollers, in the instructions that they all have.
set(bare_sources core/interface.c core/one_signature.c core/several_signatures.c core/top_k.c
    os/bare.c runner/runner.c runner/bare_runner.c)
list(TRANSFORM bare_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(bare_flags --target=thumbv6m-none-eabi ${c_flags} -Oz -fno-PIC -fdata-sections
    -DKILN_ARENA_ALIGNMENT=8 -I${PROJECT_SOURCE_DIR}/src)
set(folder ${CMAKE_CURRENT_BINARY_DIR}/cortex-m)
file(MAKE_DIRECTORY ${folder})
add_custom_command(OUTPUT ${folder}/runtime.o ${folder}/runner.o
  COMMAND ${KILN_RUNTIME_CLANG} -nostdlibinc ${bare_flags} -c ${bare_sources}
  COMMAND ${KILN_RUNTIME_LLD} -r interface.o one_signature.o several_signatures.o top_k.o bare.o
          -o runtime.o
  COMMAND ${KILN_RUNTIME_LLD} -r runner.o bare_runner.o -o runner.o
  DEPENDS ${bare_sources} ${headers} ${CMAKE_CURRENT_SOURCE_DIR}/os/none.inc
  WORKING_DIRECTORY ${folder}
  COMMENT "Building the runtime for cortex-m")
kiln_embed_built(cortex-m runtime.o runner.o)

# For the linter alone.
add_library(kiln_runtime_bare OBJECT EXCLUDE_FROM_ALL os/bare.c runner/bare_runner.c)
target_compile_options(kiln_runtime_bare PRIVATE ${bare_flags})
