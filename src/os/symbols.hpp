#pragma once

#include <dlfcn.h>

namespace standfast::os {

/// Finds a function in a library from `dlopen`. If there is none, `dlerror` says why.
template <typename Function>
bool find_symbol(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(::dlsym(library, name));
  return function != nullptr;
}

}  // namespace standfast::os
