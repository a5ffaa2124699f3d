#pragma once

#include <dlfcn.h>
#include <link.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

// For the libraries that are loaded by name: the CUDA driver, NVRTC, MPI, NCCL and OpenMP.

namespace frit {

inline std::string_view file_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

/// The paths of the shared libraries in this process, in the order in which they were loaded.
inline std::vector<std::string> loaded_libraries() {
  std::vector<std::string> paths;
  const auto append = [](dl_phdr_info* library, size_t /*size*/, void* found) {
    static_cast<std::vector<std::string>*>(found)->emplace_back(library->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(append, &paths);
  return paths;
}

/// Points `function` at a symbol of `library`, and says whether there is one.
template <typename Function>
bool bind_symbol(Function*& function, void* library, const char* symbol) {
  function = reinterpret_cast<Function*>(dlsym(library, symbol));
  return function != nullptr;
}

/// Gives the address of one of a library's symbols, or raises an error.
using FindSymbol = std::function<void*(const char* symbol)>;

/// A function whose result is zero for success. For any other, `kRaise` raises an error.
template <auto kRaise, typename Function>
struct EntryPoint;

template <auto kRaise, typename... Parameters>
struct EntryPoint<kRaise, int(Parameters...)> {
  const char* symbol;
  int (*unchecked)(Parameters...);

  void operator()(Parameters... arguments) const {
    if (const int status = unchecked(arguments...); status != 0) kRaise(symbol, status);
  }
};

/// Declares and binds an `EntryPoint`, in a struct whose first member is a `FindSymbol find`.
// NOLINTBEGIN(bugprone-macro-parentheses): it declares a member.
#define FRIT_ENTRY_POINT(member, symbol, parameters) \
  EntryPoint<raise_status, int parameters> member{   \
      #symbol, reinterpret_cast<int(*) parameters>(find(#symbol))};
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace frit
