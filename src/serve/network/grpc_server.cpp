#include "serve/network/grpc_server.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include "support/error.h"

namespace kiln::serve {

std::unique_ptr<GrpcServer> start_grpc(const GrpcSettings& settings) {
  // The program's run path leads to it. It is never closed, since gRPC leaves threads behind.
  void* library = dlopen("libkiln_grpc.so", RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "kiln_start_grpc") : nullptr;
  if (entry == nullptr) {
    fail("cannot load gRPC: {}\nhint: serve REST alone, with --port=0", dlerror());
  }
  std::unique_ptr<GrpcServer> server(reinterpret_cast<decltype(&kiln_start_grpc)>(entry)(settings));
  if (!server) {
    fail("cannot listen for gRPC on {}: the address is taken or not allowed{}",
         fmt::join(settings.addresses, " and "),
         settings.tls ? ", or the key or a certificate is not valid" : "");
  }
  return server;
}

}  // namespace kiln::serve
