# The runtime for Windows and for Apple's systems.
find_program(KILN_RUNTIME_LLVM_LINK llvm-link-19 REQUIRED)
find_program(KILN_RUNTIME_DLLTOOL llvm-dlltool-19 REQUIRED)
find_program(KILN_RUNTIME_LLD_LINK lld-link-19 REQUIRED)
file(GLOB portable_sources CONFIGURE_DEPENDS core/*.c cpu/*.c)
set(here ${CMAKE_CURRENT_SOURCE_DIR})

# kiln_merged_object(PLATFORM NAME FLAGS flag... SOURCES file...)
#
# Compiles the sources into NAME.o. lld cannot merge objects of these formats, so that is done with
# their bitcode.
function(kiln_merged_object platform name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "FLAGS;SOURCES")
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${platform})
  file(MAKE_DIRECTORY ${folder}/${name}.parts)
  set(clang ${KILN_RUNTIME_CLANG} ${arg_FLAGS} -fno-addrsig)
  list(REMOVE_ITEM clang -fPIC)  # All code for these systems is.
  list(TRANSFORM arg_SOURCES REPLACE ".*/(.*)\\.c" "\\1.bc" OUTPUT_VARIABLE parts)
  add_custom_command(OUTPUT ${folder}/${name}.o
    COMMAND ${clang} -nostdlibinc -I${PROJECT_SOURCE_DIR}/src -emit-llvm -c ${arg_SOURCES}
    COMMAND ${KILN_RUNTIME_LLVM_LINK} ${parts} -o whole.bc
    COMMAND ${clang} -Wno-unused-command-line-argument -Xclang -disable-llvm-passes -c whole.bc
            -o ../${name}.o
    DEPENDS ${arg_SOURCES} ${headers}
    WORKING_DIRECTORY ${folder}/${name}.parts
    COMMENT "Building ${name}.o for ${platform}")
endfunction()

# What kernels and routines may call in the C library. Linking fails for anything else.
set(math_functions acos acosh asin asinh atan atan2 atanh ceil cos cosh erf erfc exp expm1 floor
    fmod lgamma log log1p pow rint sin sinh tan tanh trunc)
list(TRANSFORM math_functions APPEND f OUTPUT_VARIABLE c_functions)
list(APPEND c_functions ${math_functions} memcmp memcpy memmove memset)

block(PROPAGATE embedded built_files)
  set(platform x86_64-windows)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${platform})
  set(flags --target=x86_64-pc-windows-msvc -funwind-tables)
  kiln_merged_object(${platform} runtime FLAGS ${flags} ${c_flags}
    SOURCES ${portable_sources} ${here}/os/windows.c)
  kiln_merged_object(${platform} text FLAGS ${flags} ${text_flags}
    SOURCES ${text_sources} ${here}/os/windows_numbers.c)
  kiln_merged_object(${platform} runner FLAGS ${flags} ${c_flags}
    SOURCES ${here}/runner/runner.c ${here}/runner/windows_runner.c ${here}/os/windows.c)

  # kiln_import_library(NAME DLL FUNCTION...) makes NAME.lib.
  function(kiln_import_library name dll)
    list(JOIN ARGN "\n" lines)
    file(CONFIGURE OUTPUT ${folder}/${name}.def CONTENT "LIBRARY ${dll}\nEXPORTS\n${lines}\n")
    add_custom_command(OUTPUT ${folder}/${name}.lib
      COMMAND ${KILN_RUNTIME_DLLTOOL} -m i386:x86-64 -d ${name}.def -l ${name}.lib
      DEPENDS ${folder}/${name}.def
      WORKING_DIRECTORY ${folder})
  endfunction()
  kiln_import_library(kernel32 kernel32.dll
    CloseHandle CreateThread FormatMessageA GetCurrentProcessId GetLastError GetProcAddress
    GetStdHandle LoadLibraryA LoadLibraryExA QueryPerformanceCounter QueryPerformanceFrequency
    ReadFile SetErrorMode SwitchToThread WaitForSingleObject WriteFile)
  kiln_import_library(synchronization api-ms-win-core-synch-l1-2-0.dll
    WaitOnAddress WakeByAddressAll)
  kiln_import_library(ucrt ucrtbase.dll
    ${c_functions} _aligned_free _aligned_malloc _exit rand_s strlen)

  set(inputs runner.o kernel32.lib synchronization.lib ucrt.lib)
  list(TRANSFORM inputs PREPEND ${folder}/ OUTPUT_VARIABLE paths)
  add_custom_command(OUTPUT ${folder}/runner
    COMMAND ${KILN_RUNTIME_LLD_LINK} -entry:start -subsystem:console -nodefaultlib -Brepro
            ${inputs} -out:runner
    DEPENDS ${paths}
    WORKING_DIRECTORY ${folder})
  kiln_embed_built(${platform} runtime.o text.o runner kernel32.lib synchronization.lib ucrt.lib)

  # For the linter alone.
  add_library(kiln_runtime_windows OBJECT EXCLUDE_FROM_ALL
    os/windows.c os/windows_numbers.c runner/windows_runner.c)
  target_include_directories(kiln_runtime_windows PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(kiln_runtime_windows PRIVATE ${c_flags} -DKILN_LACKS_HEADERS)
endblock()

# The triples are those of target/coff_and_mach_platforms.cpp.
foreach(triple arm64-apple-macos12.0 x86_64-apple-macos12.0 arm64-apple-ios15.0)
  string(REGEX REPLACE "-apple(-[a-z]+).*" "\\1" platform ${triple})
  kiln_merged_object(${platform} runtime FLAGS --target=${triple} ${c_flags}
    SOURCES ${portable_sources} ${here}/os/apple.c)
  kiln_merged_object(${platform} text FLAGS --target=${triple} ${text_flags}
    SOURCES ${text_sources})

  # LLVM itself calls the last three.
  set(symbols ${c_functions} arc4random_buf clock_gettime_nsec_np free getpid posix_memalign
      pthread_cond_broadcast pthread_cond_init pthread_cond_wait pthread_create pthread_join
      pthread_mutex_init pthread_mutex_lock pthread_mutex_unlock pthread_sigmask sched_yield
      snprintf strtod strtof sysctlbyname bzero __bzero memset_pattern16)
  list(JOIN symbols ", _" symbols)
  file(CONFIGURE OUTPUT ${platform}/libSystem.tbd CONTENT "--- !tapi-tbd
tbd-version: 4
targets: [ ${platform} ]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [ ${platform} ]
    symbols: [ dyld_stub_binder, _${symbols} ]
...
")
  kiln_embed_built(${platform} runtime.o text.o libSystem.tbd)
endforeach()

# For the linter alone.
add_library(kiln_runtime_apple OBJECT EXCLUDE_FROM_ALL os/apple.c)
target_include_directories(kiln_runtime_apple PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(kiln_runtime_apple PRIVATE ${c_flags})
