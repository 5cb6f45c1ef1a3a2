# kiln_install_notices(ARGUMENT...)
#
# Installs Debian's licence notice for each library whose code a package may hold. The arguments are
# those of install(FILES).
function(kiln_install_notices)
  foreach(package libbz2-1.0 libcli11-dev libflatbuffers-dev libfmt-dev libleveldb-dev liblld-19-dev
                  libprotobuf-dev libsnappy-dev libssl3 libstb-dev libxxhash-dev libzip-dev
                  libzstd-dev llvm-19-dev nlohmann-json3-dev)
    file(REAL_PATH /usr/share/doc/${package}/copyright notice)
    install(FILES ${notice} RENAME ${package}.txt OPTIONAL ${ARGN})
  endforeach()
endfunction()
