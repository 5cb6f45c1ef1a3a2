# The runtime for the systems that load ELF.
set(linux_runner ${runner_source} ${CMAKE_CURRENT_SOURCE_DIR}/runner/linux_runner.c)

# The plainest processor of each architecture, so that any can be asked what more it has.
set(flags_for_x86_64 "")
set(flags_for_aarch64 -mno-outline-atomics)
set(flags_for_arm -march=armv7-a -marm -mfpu=vfpv3-d16 -meabi gnu -fno-unwind-tables
    -fno-asynchronous-unwind-tables)
set(flags_for_riscv64 -march=rv64gc -mno-relax)

# kiln_elf_platform(PLATFORM LOADER LIBRARY...), with the sonames of the system's libraries.
macro(kiln_elf_platform platform loader)
  set(libraries ${ARGN})
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${platform})
  file(MAKE_DIRECTORY ${folder})
  string(REGEX MATCH "^[^-]+" architecture ${platform})
  set(clang ${KILN_RUNTIME_CLANG} --target=${platform} -nostdlibinc ${flags_for_${architecture}})
  set(objects ${c_sources})
  list(TRANSFORM objects REPLACE ".*/(.*)\\.c" "\\1.o")
  set(stand_ins "")
  foreach(library IN LISTS libraries)
    list(APPEND stand_ins
      COMMAND ${KILN_RUNTIME_LLD} -shared empty.o -soname ${library} -o ${library})
  endforeach()
  set(products runtime.o runner ${libraries})
  list(TRANSFORM products PREPEND ${folder}/)
  add_custom_command(OUTPUT ${products}
    COMMAND ${clang} ${c_flags} -I${PROJECT_SOURCE_DIR}/src -c ${c_sources}
    COMMAND ${KILN_RUNTIME_LLD} -r ${objects} -o runtime.o
    COMMAND ${clang} -x c -c /dev/null -o empty.o
    ${stand_ins}
    COMMAND ${clang} ${c_flags} -I${PROJECT_SOURCE_DIR}/src "-DKILN_LOADER=\"${loader}\""
            -c ${linux_runner}
    COMMAND ${KILN_RUNTIME_LLD} -shared -e start runner.o linux_runner.o ${libraries} -o runner
    DEPENDS ${c_sources} ${headers} ${linux_runner}
    WORKING_DIRECTORY ${folder}
    VERBATIM
    COMMENT "Building the runtime for ${platform}")

  set(objects ${text_sources})
  list(TRANSFORM objects REPLACE ".*/(.*)\\.c" "\\1.o")
  file(MAKE_DIRECTORY ${folder}/text)
  add_custom_command(OUTPUT ${folder}/text.o
    COMMAND ${clang} ${text_flags} -I${PROJECT_SOURCE_DIR}/src -c ${text_sources}
    COMMAND ${KILN_RUNTIME_LLD} -r --unique ${objects} -o ../text.o
    DEPENDS ${text_sources} ${headers}
    WORKING_DIRECTORY ${folder}/text
    COMMENT "Building the routines for ${platform}")
  kiln_embed_built(${platform} runtime.o text.o runner ${libraries})
endmacro()

set(glibc libm.so.6 libpthread.so.0 libc.so.6)
kiln_elf_platform(x86_64-linux-gnu /lib64/ld-linux-x86-64.so.2 ${glibc})
kiln_elf_platform(aarch64-linux-gnu /lib/ld-linux-aarch64.so.1 ${glibc})
kiln_elf_platform(arm-linux-gnueabihf /lib/ld-linux-armhf.so.3 ${glibc})
kiln_elf_platform(riscv64-linux-gnu /lib/ld-linux-riscv64-lp64d.so.1 ${glibc})

kiln_elf_platform(x86_64-linux-musl /lib/ld-musl-x86_64.so.1 libc.so)
kiln_elf_platform(aarch64-linux-musl /lib/ld-musl-aarch64.so.1 libc.so)
kiln_elf_platform(arm-linux-musleabihf /lib/ld-musl-armhf.so.1 libc.so)
kiln_elf_platform(riscv64-linux-musl /lib/ld-musl-riscv64.so.1 libc.so)

set(bionic libm.so libdl.so libc.so)
kiln_elf_platform(aarch64-linux-android /system/bin/linker64 ${bionic})
kiln_elf_platform(arm-linux-androideabi /system/bin/linker ${bionic})
kiln_elf_platform(x86_64-linux-android /system/bin/linker64 ${bionic})

# For the linter alone.
add_library(kiln_runtime_runner OBJECT EXCLUDE_FROM_ALL runner/linux_runner.c)
target_include_directories(kiln_runtime_runner PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(kiln_runtime_runner PRIVATE ${c_flags} "-DKILN_LOADER=\"\"")
