# kiln_install_notices(ARGUMENT...)
#
# Installs Debian's licence notice for each library whose code a package may hold. The arguments are
# those of install(FILES).
function(kiln_install_notices)
  # libsndfile loads these, so a wheel bundles them.
  set(codecs libflac12 libmp3lame0 libmpg123-0 libogg0 libopus0 libvorbis0a)
  # The server's, with those that gRPC loads.
  set(serving libabsl-dev libboost1.81-dev libc-ares2 libgrpc++-dev prometheus-cpp-dev)
  foreach(package libaec-dev libbz2-1.0 libcli11-dev libexif-dev libflatbuffers-dev libfmt-dev
                  libhdf5-dev libjpeg62-turbo-dev libleveldb-dev liblld-19-dev libpng-dev
                  libprotobuf-dev libsnappy-dev libsndfile1-dev libssl3 libstb-dev libwebp-dev
                  libxxhash-dev libzip-dev libzstd-dev llvm-19-dev nlohmann-json3-dev
                  libfarmhash-dev libgif-dev libre2-dev libutf8proc-dev zlib1g-dev ${codecs}
                  ${serving})
    file(REAL_PATH /usr/share/doc/${package}/copyright notice)
    install(FILES ${notice} RENAME ${package}.txt OPTIONAL ${ARGN})
  endforeach()
  # The notices of libexif, libsndfile, LAME and mpg123 only refer to these.
  foreach(licence LGPL-2 LGPL-2.1)
    install(FILES /usr/share/common-licenses/${licence} RENAME ${licence}.txt OPTIONAL ${ARGN})
  endforeach()
endfunction()
