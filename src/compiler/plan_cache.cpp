#include "compiler/plan_cache.h"

#include <limits>
#include <ranges>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "symbolic/expr_json.h"

// An entry is a line of JSON, and then the kernels' sources, end to end. Only the build that wrote
// it reads it, so each struct is just a list of its members.

namespace frit::compiler {
namespace {

using nlohmann::json;

template <typename T>
auto members_of(T& x) {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::same_as<Plain, PlannedKernel>) {
    return std::tie(x.output_strides, x.launch, x.description, x.input_slots, x.tensor_slots,
                    x.guards.zero, x.guards.non_negative);
  } else if constexpr (std::same_as<Plain, runtime::SymbolicLaunch>) {
    auto& [integers, grids, scratch_bytes, bytes_moved, cache_bytes] = x;
    return std::tie(integers, grids, scratch_bytes, bytes_moved, cache_bytes);
  } else if constexpr (std::same_as<Plain, runtime::SymbolicLaunch::Grid>) {
    auto& [extents, work, shared_bytes] = x;
    return std::tie(extents, work, shared_bytes);
  } else if constexpr (std::same_as<Plain, Description::Kernel>) {
    return std::tie(x.scheduler, x.loops, x.accesses);
  } else if constexpr (std::same_as<Plain, Description::Loop>) {
    auto& [variable, extent, expression, binding, stage] = x.report;
    return std::tie(variable, extent, expression, binding, stage, x.extent);
  } else if constexpr (std::same_as<Plain, AccessReport>) {
    auto& [tensor, is_store, vector_width, pattern, index] = x;
    return std::tie(tensor, is_store, vector_width, pattern, index);
  } else {
    auto& [first, second] = x;
    return std::tie(first, second);
  }
}

template <typename T>
concept IsPlain = std::is_arithmetic_v<T> || std::same_as<T, std::string>;

template <typename T>
json written(const T& x, sym::ExprWriter& exprs) {
  json list = json::array();
  if constexpr (IsPlain<T>) {
    return x;
  } else if constexpr (std::same_as<T, sym::Expr>) {
    return exprs.write(x);
  } else if constexpr (std::ranges::range<T>) {
    for (const auto& item : x) list.push_back(written(item, exprs));
  } else {
    std::apply([&](const auto&... each) { (list.push_back(written(each, exprs)), ...); },
               members_of(x));
  }
  return list;
}

template <typename T>
void read_into(T& x, const json& entry, const sym::ExprReader& exprs) {
  if constexpr (IsPlain<T>) {
    entry.get_to(x);
  } else if constexpr (std::same_as<T, sym::Expr>) {
    x = exprs.read(entry);
  } else if constexpr (std::ranges::range<T>) {
    for (const json& stored : entry) {
      typename T::value_type item{};
      read_into(item, stored, exprs);
      x.insert(x.end(), std::move(item));
    }
  } else {
    size_t next = 0;
    std::apply([&](auto&... each) { (read_into(each, entry.at(next++), exprs), ...); },
               members_of(x));
  }
}

}  // namespace

std::optional<PlannedKernels> find_planned(const DiskCache& disk, const std::string& key,
                                           const backend::Backend& backend) {
  const std::optional<std::string> bytes = disk.find(key);
  if (!bytes) return std::nullopt;
  size_t position = bytes->find('\n') + 1;
  const json stored = json::parse(std::string_view(*bytes).substr(0, position));
  const sym::ExprReader exprs(stored.at("atoms"), std::numeric_limits<int>::max());
  PlannedKernels kernels{.uses = stored.at("uses")};
  read_into(kernels.distinct, stored.at("kernels"), exprs);
  for (size_t k = 0; PlannedKernel& kernel : kernels.distinct) {
    const size_t length = stored.at("lengths").at(k++);
    kernel.source = backend.restore(std::string_view(*bytes).substr(position, length),
                                    kernel.launch.grids.size());
    position += length;
  }
  return kernels;
}

void store_planned(const DiskCache& disk, const std::string& key, const PlannedKernels& kernels) {
  sym::ExprWriter exprs;
  json stored = {{"kernels", written(kernels.distinct, exprs)}, {"uses", kernels.uses}};
  stored["atoms"] = exprs.atoms();
  std::string sources;
  for (const PlannedKernel& kernel : kernels.distinct) {
    stored["lengths"].push_back(kernel.source.text.size());
    sources += kernel.source.text;
  }
  disk.store(key, stored.dump() + "\n" + sources);
}

}  // namespace frit::compiler
