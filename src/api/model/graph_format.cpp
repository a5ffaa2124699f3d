#include "api/model/graph_format.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "api/builder/builder.h"
#include "graph/passes/arguments.h"
#include "support/fail.h"
#include "support/transformed.h"
#include "symbolic/expr_json.h"

namespace frit::api {
namespace {

using nlohmann::json;

// The stored name of each primitive, and of its members. The others only the compiler sets.

template <typename Owner, typename Type>
struct Field {
  const char* name;
  Type Owner::* member;
};

template <typename Primitive, typename... Types>
struct Form {
  using Operation = Primitive;
  const char* name;
  std::tuple<Field<Primitive, Types>...> fields;
};

template <typename Primitive, typename... Types>
constexpr Form<Primitive, Types...> form(const char* name, Field<Primitive, Types>... fields) {
  return {name, {fields...}};
}

template <typename Owner, typename Type>
constexpr Field<Owner, Type> field(const char* name, Type Owner::* member) {
  return {name, member};
}

constexpr auto kForms = [] {
  using namespace graph;  // NOLINT(google-build-using-namespace)
  return std::tuple(
      form("constant", field("value", &Constant::value)),
      form("size", field("value", &SizeValue::value)), form("iota", field("extent", &Iota::extent)),
      form("elementwise", field("operator", &Elementwise::op), field("to", &Elementwise::to)),
      form("check", field("message", &Check::message)),
      form("reshape", field("shape", &Reshape::shape), field("infers", &Reshape::infers),
           field("is_check", &Reshape::is_check)),
      form("permute", field("axes", &Permute::axes)),
      form("broadcast", field("shape", &Broadcast::shape)),
      form("slice", field("axis", &Slice::axis), field("start", &Slice::start),
           field("extent", &Slice::extent), field("step", &Slice::step)),
      form("unfold", field("axis", &Unfold::axis), field("count", &Unfold::count),
           field("size", &Unfold::size), field("step", &Unfold::step),
           field("dilation", &Unfold::dilation)),
      form("dynamic_slice", field("axis", &DynamicSlice::axis),
           field("extent", &DynamicSlice::extent), field("clamps", &DynamicSlice::clamps)),
      form("update_slice", field("clamps", &UpdateSlice::clamps)),
      form("pad", field("axis", &Pad::axis), field("before", &Pad::before),
           field("after", &Pad::after), field("is_implicit", &Pad::is_implicit)),
      form("cat", field("axis", &Cat::axis)),
      form("reduce", field("combiner", &Reduce::combiner), field("axes", &Reduce::axes),
           field("form", &Reduce::form)),
      form("scan", field("combiner", &Scan::combiner), field("axis", &Scan::axis)),
      form("sort", field("count", &Sort::count), field("is_descending", &Sort::is_descending)),
      form<AsReal>("as_real"), form<AsComplex>("as_complex"),
      form("gather", field("axis", &Gather::axis)),
      form("scatter", field("combiner", &Scatter::combiner), field("axis", &Scatter::axis)),
      form("matmul", field("transposes_second", &Matmul::transposes_second),
           field("skips_zeros", &Matmul::skips_zeros),
           field("may_round_first", &Matmul::may_round_first)),
      form("boundary", field("is_row_major", &Boundary::is_row_major)));
}();

/// In the order of its enum.
constexpr auto kSumForms = std::to_array<std::string_view>({"plain", "exponentials", "products"});

void for_each_of(const auto& tuple, const auto& visit) {
  std::apply([&](const auto&... items) { (visit(items), ...); }, tuple);
}

class GraphWriter {
 public:
  json write(const Definition& definition) {
    if (definition.annotations) throw Unsupported("save: a sharded fusion cannot be stored");
    const graph::Rewritten live = live_part(definition, Views::Copied);
    json nodes = json::array();
    for (const graph::Node& node : live.graph.nodes()) nodes.push_back(write(node));
    // It is then the last input.
    if (live.graph.inputs().size() > definition.graph.inputs().size())
      nodes[live.graph.inputs().back().id] = {{"kind", "seed"}};
    json outputs = json::array();
    for (const graph::Output& output : live.graph.outputs()) {
      outputs.push_back({{"node", output.value.id},
                         {"axis_order", write(output.axis_order)},
                         {"updates", write(output.updates)}});
    }
    return {
        {"atoms", sizes_.atoms()}, {"nodes", std::move(nodes)}, {"outputs", std::move(outputs)}};
  }

 private:
  json write(const graph::Node& node) {
    if (node.is<graph::ScalarInput>()) return {{"kind", "scalar"}, {"dtype", write(node.dtype)}};
    if (node.is<graph::TensorInput>()) {
      return {{"kind", "tensor"},
              {"dtype", write(node.dtype)},
              {"shape", graph::declared_extents(node.shape)}};
    }
    json entry = {{"label", node.label},
                  {"operands", transformed(node.operands, &graph::Value::id)}};
    for_each_of(kForms, [&]<typename Row>(const Row& row) {
      const auto* operation = node.as<typename Row::Operation>();
      if (operation == nullptr) return;
      entry["kind"] = row.name;
      for_each_of(row.fields, [&](const auto& each) {
        entry[each.name] = this->write(operation->*each.member);
      });
    });
    if (!entry.contains("kind"))
      throw Unsupported(strformat("save: a stored model cannot have {}", node.label));
    return entry;
  }

  json write(const sym::Expr& expr) { return sizes_.write(expr); }
  static json write(DType dtype) { return to_string(dtype); }
  static json write(graph::Op op) { return graph::info(op).name; }
  static json write(graph::Reduce::Form sum) { return kSumForms.at(static_cast<size_t>(sum)); }
  static json write(const Literal& literal) {
    return {{"dtype", write(literal.dtype)}, {"bits", literal.bits}};
  }
  template <typename T>
  json write(const std::vector<T>& items) {
    return transformed(items, [&](const T& item) { return write(item); });
  }
  template <typename T>
  json write(const std::optional<T>& item) {
    return item ? write(*item) : json();
  }
  template <typename T>
  static json write(const T& plain) {
    return plain;
  }

  sym::ExprWriter sizes_;
};

class GraphReader {
 public:
  GraphReader(const json& stored, Fusion& fusion)
      : stored_(stored), fusion_(fusion), definition_(Builder(fusion, "load").definition()) {}

  void read() {
    // The inputs come first, and declare the symbols.
    const json& nodes = stored_.at("nodes");
    auto next = nodes.begin();
    while (next != nodes.end() && add_input(*next)) ++next;
    sizes_.emplace(stored_.at("atoms"), graph_.symbol_count());
    for (; next != nodes.end(); ++next) add_node(*next);
    for (const json& entry : stored_.at("outputs")) {
      graph::Output output{value_at(entry.at("node"))};
      read(entry.at("axis_order"), output.axis_order);
      read(entry.at("updates"), output.updates);
      graph_.add_output(std::move(output));
    }
  }

 private:
  bool add_input(const json& entry) {
    const bool is_tensor = entry.at("kind") == "tensor";
    if (!is_tensor && entry.at("kind") != "scalar") return false;
    DType dtype{};
    read(entry.at("dtype"), dtype);
    if (is_tensor) {
      fusion_.define_tensor(entry.at("shape"), dtype);
    } else {
      fusion_.define_scalar(dtype);
    }
    return true;
  }

  void add_node(const json& entry) {
    const auto& kind = entry.at("kind").get_ref<const std::string&>();
    if (kind == "seed") {
      definition_.seed = Builder(fusion_, "load").constant(int64_t{0}, DType::Int64).value;
      return;
    }
    std::optional<graph::Operation> found;
    for_each_of(kForms, [&]<typename Row>(const Row& row) {
      if (kind != row.name) return;
      typename Row::Operation operation;
      for_each_of(row.fields,
                  [&](const auto& each) { read(entry.at(each.name), operation.*each.member); });
      found = std::move(operation);
    });
    if (!found) fail("is invalid: it has the unknown primitive {}", kind);
    Builder builder(fusion_, entry.at("label").get_ref<const std::string&>());
    std::vector<Wire> operands;
    for (const json& operand : entry.at("operands"))
      operands.push_back({&builder, value_at(operand)});
    builder.add(*found, operands);
    // A size that the model excludes then gets this message, and not that of some operator's
    // shapes.
    const auto* check = std::get_if<graph::Check>(&*found);
    if (check == nullptr || !operands.at(0).is_scalar() || operands[0].as_constant()) return;
    builder.require(operands, [message = check->message](std::span<const Number> truth) {
      if (!std::get<bool>(truth[0])) fail("{}", message);
    });
  }

  void read(const json& entry, sym::Expr& expr) const { expr = sizes_.value().read(entry); }
  static void read(const json& entry, DType& dtype) {
    dtype = kDTypes[position_in(kDTypes, entry, &DTypeInfo::name)].dtype;
  }
  static void read(const json& entry, graph::Op& op) {
    op = graph::all_ops()[position_in(graph::all_ops(), entry, &graph::OpInfo::name)].op;
  }
  static void read(const json& entry, graph::Reduce::Form& sum) {
    sum = static_cast<graph::Reduce::Form>(position_in(kSumForms, entry));
  }
  static void read(const json& entry, Literal& literal) {
    read(entry.at("dtype"), literal.dtype);
    literal.bits = entry.at("bits");
  }
  template <typename T>
  void read(const json& entry, std::vector<T>& items) const {
    for (const json& item : entry) read(item, items.emplace_back());
  }
  template <typename T>
  void read(const json& entry, std::optional<T>& item) const {
    if (!entry.is_null()) read(entry, item.emplace());
  }
  template <typename T>
  static void read(const json& entry, T& plain) {
    entry.get_to(plain);
  }

  template <typename Table, typename Name = std::identity>
  static size_t position_in(const Table& table, const json& entry, Name name = {}) {
    const auto found = std::ranges::find(table, entry.get<std::string_view>(), name);
    if (found == table.end()) fail("is invalid: it has the unknown name {}", entry.dump());
    return found - table.begin();
  }

  static int below(int64_t count, const json& entry) {
    if (entry < 0 || entry >= count)
      fail("is invalid: it refers to entry {} of {}", entry.dump(), count);
    return entry;
  }

  graph::Value value_at(const json& entry) const { return {below(graph_.size(), entry)}; }

  const json& stored_;
  Fusion& fusion_;
  Definition& definition_;
  graph::Graph& graph_ = definition_.graph;
  std::optional<sym::ExprReader> sizes_;
};

}  // namespace

std::string write_graph(const Definition& definition) {
  return GraphWriter().write(definition).dump();
}

void read_graph(std::string_view text, Fusion& fusion) {
  const json stored = json::parse(text);
  GraphReader(stored, fusion).read();
}

}  // namespace frit::api
