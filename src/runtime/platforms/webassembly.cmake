# WebAssembly has one thread, and its loader checks the calls.
set(wasm_sources core/interface.c core/top_k.c os/webassembly.c)
list(TRANSFORM wasm_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
find_program(KILN_RUNTIME_WASM_LLD wasm-ld-19 REQUIRED)
set(folder ${CMAKE_CURRENT_BINARY_DIR}/wasm32)
file(MAKE_DIRECTORY ${folder})
add_custom_command(OUTPUT ${folder}/runtime.o
  COMMAND ${KILN_RUNTIME_CLANG} --target=wasm32 -nostdlibinc -mcpu=mvp -mbulk-memory ${c_flags}
          -fno-PIC -I${PROJECT_SOURCE_DIR}/src -c ${wasm_sources}
  COMMAND ${KILN_RUNTIME_WASM_LLD} -r interface.o top_k.o webassembly.o -o runtime.o
  DEPENDS ${wasm_sources} ${headers}
  WORKING_DIRECTORY ${folder}
  COMMENT "Building the runtime for wasm32")
kiln_embed_built(wasm32 runtime.o)
