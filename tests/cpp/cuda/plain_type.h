#pragma once

#include <type_traits>

namespace frit::cuda {

/// A type with no trace of which enum or which opaque struct it names.
template <typename T>
struct Plain {
  using Type = std::conditional_t<std::is_class_v<T>, void, T>;
};

template <typename T>
  requires std::is_enum_v<T>
struct Plain<T> {
  static_assert(sizeof(T) == sizeof(int));
  using Type = int;
};

template <typename T>
struct Plain<T*> {
  using Type = Plain<T>::Type*;
};

template <typename Result, typename... Parameters>
struct Plain<Result(Parameters...)> {
  using Type = Plain<Result>::Type(typename Plain<Parameters>::Type...);
};

}  // namespace frit::cuda
