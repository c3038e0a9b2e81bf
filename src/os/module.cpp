#include "os/module.hpp"

#include <dlfcn.h>

#include "base/errors.hpp"

namespace ringway::os {

void* load_symbol(const std::string& file, const std::string& symbol) {
  void* const module = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const address = module == nullptr ? nullptr : dlsym(module, symbol.c_str());
  // NOLINTNEXTLINE(concurrency-mt-unsafe): each thread has its own error text.
  if (address == nullptr) throw Error(ErrorCode::unsupported, dlerror());
  return address;
}

}  // namespace ringway::os
