#include "api/model/container.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>
#include <string_view>
#include <vector>

#include "support/fail.h"
#include "support/rounding.h"
#include "symbolic/expr.h"
#include "target/target.h"

namespace frit::api {
namespace {

using nlohmann::json;
using Bytes = std::span<const std::byte>;

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr int kFormatVersion = 1;
constexpr const char* kMetadata = "__metadata__";
constexpr const char* kVersion = "frit.version";
constexpr const char* kChecksum = "frit.checksum";
/// The format has no complex128. This lists the tensors that it holds as pairs of float64 instead.
constexpr const char* kPairs = "frit.complex128";
constexpr size_t kDigitsOfChecksum = 16;

std::string stored_name(DType dtype) {
  const int bits = 8 * size_of(dtype);
  switch (dtype_info(dtype).kind) {
    case DTypeInfo::Kind::Bool: return "BOOL";
    case DTypeInfo::Kind::Unsigned: return strformat("U{}", bits);
    case DTypeInfo::Kind::Signed: return strformat("I{}", bits);
    case DTypeInfo::Kind::Complex: return strformat("C{}", bits);
    case DTypeInfo::Kind::Float:
      if (is_float8(dtype)) return dtype == DType::Float8E4M3FN ? "F8_E4M3" : "F8_E5M2";
      return dtype == DType::BFloat16 ? "BF16" : strformat("F{}", bits);
  }
  unreachable();
}

/// Where its digits are in a header; `npos` if it has none.
size_t find_checksum(std::string_view header) {
  const std::string key = strformat(R"("{}":")", kChecksum);
  const size_t start = header.find(key);
  const bool is_whole =
      start < header.size() - std::min(header.size(), key.size() + kDigitsOfChecksum);
  return is_whole ? start + key.size() : std::string_view::npos;
}

/// XXH3 of the header without the checksum's own digits, and then of the data.
std::string checksum_of(std::string_view header, std::span<const Bytes> data) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  const auto add = [&](auto bytes) { XXH3_64bits_update(&state, bytes.data(), bytes.size()); };
  const size_t digits = find_checksum(header);
  add(header.substr(0, digits));
  add(header.substr(digits + kDigitsOfChecksum));
  std::ranges::for_each(data, add);
  return strformat("{:016x}", XXH3_64bits_digest(&state));
}

void require_length(Bytes file, uint64_t needed) {
  if (file.size() >= needed) return;
  fail("is truncated: it has {} bytes, but needs at least {}", file.size(), needed);
}

std::string_view header_of(Bytes file) {
  uint64_t length = 0;
  require_length(file, sizeof length + 1);
  std::memcpy(&length, file.data(), sizeof length);
  const auto* start = reinterpret_cast<const char*>(&file[sizeof length]);
  if (*start != '{' || length >> 40 != 0)
    fail("is not a model that Frit exported: it does not start as a safetensors file");
  require_length(file, sizeof length + length);
  return {start, length};
}

void require_known_version(const json& header) {
  const std::string version = header.value(kMetadata, json::object()).value(kVersion, "");
  if (version.empty())
    fail("is a safetensors file, but has no graph; write a model with frit.export");
  if (version != std::to_string(kFormatVersion)) {
    fail("has version {} of the format, and this Frit reads up to version {}; upgrade Frit",
         version, kFormatVersion);
  }
}

StoredTensor tensor_in(Bytes data, const json& entry, bool holds_pairs) {
  const auto* dtype =
      holds_pairs
          ? std::ranges::find(kAllDTypes, DType::Complex128)
          : std::ranges::find(kAllDTypes, entry.at("dtype").get<std::string>(), stored_name);
  auto shape = entry.at("shape").get<std::vector<int64_t>>();
  if (holds_pairs && !shape.empty()) shape.pop_back();
  const auto [begin, end] = entry.at("data_offsets").get<std::pair<int64_t, int64_t>>();
  // Unlike plain integers, these raise an error if they overflow.
  const std::vector<sym::Expr> extents(shape.begin(), shape.end());
  if (dtype == kAllDTypes.end() || begin < 0 || end < begin || begin % size_of(*dtype) != 0 ||
      std::ranges::any_of(
          shape, [](int64_t extent) { return extent < 0; }) ||
      sym::product(extents) * size_of(*dtype) != end - begin) {
    fail("is invalid: it has the tensor {}", entry.dump());
  }
  return {Layout::row_major(*dtype, shape), data.data() + begin};
}

}  // namespace

void write_container(const Container& container, const std::function<void(Bytes)>& write) {
  // The format allows no gaps, so the order must align them.
  std::multimap<int64_t, std::string, std::greater<>> by_alignment;
  for (const auto& [name, tensor] : container.tensors) {
    if (name == kMetadata) fail("save: a weight cannot be called {}", name);
    by_alignment.emplace(std::gcd(tensor.layout.byte_count(), kCacheLineBytes), name);
  }
  json entries = {{kMetadata, container.metadata}};
  entries[kMetadata][kVersion] = std::to_string(kFormatVersion);
  entries[kMetadata][kChecksum] = std::string(kDigitsOfChecksum, '0');
  std::vector<Bytes> data;
  json pairs = json::array();
  for (int64_t offset = 0; const auto& [alignment, name] : by_alignment) {
    const auto& [layout, start] = container.tensors.at(name);
    entries[name] = {{"dtype", stored_name(layout.dtype)},
                     {"shape", layout.sizes},
                     {"data_offsets", {offset, offset + layout.byte_count()}}};
    if (layout.dtype == DType::Complex128) {
      entries[name]["dtype"] = stored_name(DType::Float64);
      entries[name]["shape"].push_back(2);
      pairs.push_back(name);
    }
    data.emplace_back(start, layout.byte_count());
    offset += layout.byte_count();
  }
  if (!pairs.empty()) entries[kMetadata][kPairs] = pairs.dump();

  std::string header = entries.dump();
  uint64_t length = header.size();
  length =
      divide_up(static_cast<int64_t>(sizeof length + length), kCacheLineBytes) * kCacheLineBytes -
      sizeof length;
  header.resize(length, ' ');
  header.replace(find_checksum(header), kDigitsOfChecksum, checksum_of(header, data));
  write(std::as_bytes(std::span(&length, 1)));
  write(std::as_bytes(std::span(header)));
  std::ranges::for_each(data, write);
}

Container read_container(Bytes file) {
  const std::string_view header = header_of(file);
  json entries = json::parse(header, nullptr, /*allow_exceptions=*/false);
  if (entries.is_discarded()) fail("was altered or damaged: its header is not JSON");
  require_known_version(entries);
  Container container{.metadata = entries[kMetadata]};
  entries.erase(kMetadata);

  const size_t start = sizeof(uint64_t) + header.size();
  uint64_t end = 0;
  for (const json& entry : entries)
    end = std::max<uint64_t>(end, entry.at("data_offsets").at(1).get<int64_t>());
  require_length(file, std::max(start + end, end));
  const Bytes data = file.subspan(start);
  if (find_checksum(header) == std::string_view::npos || start % kCacheLineBytes != 0 ||
      checksum_of(header, {&data, 1}) != container.metadata[kChecksum]) {
    fail("was altered or damaged after its export: its checksum does not match");
  }
  const auto listed = container.metadata.find(kPairs);
  std::set<std::string> pairs;
  if (listed != container.metadata.end()) json::parse(listed->second).get_to(pairs);
  for (const auto& entry : entries.items())
    container.tensors[entry.key()] = tensor_in(data, entry.value(), pairs.contains(entry.key()));
  return container;
}

}  // namespace frit::api
