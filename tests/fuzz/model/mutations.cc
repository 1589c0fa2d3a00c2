#include "tests/fuzz/model/mutations.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <random>

#include "tenon/data_type.h"

namespace tenon::fuzz {
namespace {

using Integers = std::vector<int64_t>;

constexpr auto kEdgeIntegers = std::to_array<int64_t>({31,
                                                       32,
                                                       33,
                                                       63,
                                                       64,
                                                       65,
                                                       127,
                                                       128,
                                                       255,
                                                       256,
                                                       -128,
                                                       4096,
                                                       32767,
                                                       46341,
                                                       65536,
                                                       1 << 24,
                                                       1 << 30,
                                                       INT32_MAX - 1,
                                                       INT32_MAX,
                                                       INT32_MIN,
                                                       -INT32_MAX,
                                                       int64_t{1} << 32,
                                                       int64_t{1} << 62,
                                                       INT64_MAX,
                                                       INT64_MIN});
constexpr auto kEdgeFloats = std::to_array<float>({0, 1, -1, 0.5, 2, 1.0 / 256, 1.0 / 128, 0.01, 100, 1e-6, 1e6, 1e-20,
                                                   1e20, 1e-44, 3e38, -3e38, INFINITY, -INFINITY, NAN});

void CollectFields(Table& table, std::vector<Field*>& found) {
  for (Field& field : table.fields) {
    found.push_back(&field);
    for (Table& inner : field.tables) CollectFields(inner, found);
  }
}

// Returns null if `index` is out of range.
Table* FindTable(Field& list, int64_t index) {
  return index >= 0 && index < std::ssize(list.tables) ? &list.tables[index] : nullptr;
}

template <class T>
void RepeatToSize(std::vector<T>& values, size_t size) {
  const size_t period = values.size();
  values.resize(size);
  for (size_t i = period; period > 0 && i < size; ++i) values[i] = values[i - period];
}

void OffsetIndices(Field& field, int64_t by) {
  Integers values = field.is_list() ? field.Integers() : Integers{field.Integer()};
  for (int64_t& value : values) value += value >= 0 ? by : 0;
  field.SetIntegers(values);
}

class Mutator {
 public:
  Mutator(ModelTree& model, uint32_t seed) : model_(model), random_(seed) {}

  void Mutate() {
    constexpr std::array kMutations = {&Mutator::ChangeRandomField,
                                       &Mutator::ChangeOption,
                                       &Mutator::ChangeOption,
                                       &Mutator::ChangeOperator,
                                       &Mutator::ChangeValue,
                                       &Mutator::ChangeValue,
                                       &Mutator::ChangeShape,
                                       &Mutator::ChangeShape,
                                       &Mutator::ReplaceExtent,
                                       &Mutator::ReplaceExtent,
                                       &Mutator::ChangeType,
                                       &Mutator::ChangeQuantization,
                                       &Mutator::Rewire,
                                       &Mutator::ToggleConstantInput,
                                       &Mutator::MakeAxesDynamic,
                                       &Mutator::ChangeSettings};
    do {
      if (!ChooseGraph()) return;
      (this->*Pick(kMutations))();
    } while (OneIn(3));
    if (!ChooseGraph() || OneIn(16)) return;
    for (Table& tensor : graph()["tensors"].tables) Repair(tensor);
  }

  void AppendGraph(Table& donor) {
    if (!ChooseGraph() || !FindTable(donor["subgraphs"], 0)) return;
    Table& added = donor["subgraphs"].tables[0];
    const int64_t first_tensor = std::ssize(graph()["tensors"].tables);
    for (Table& tensor : added["tensors"].tables) {
      if (tensor["buffer"].Integer() != 0) OffsetIndices(tensor["buffer"], std::ssize(model_.root["buffers"].tables));
    }
    for (Table& op : added["operators"].tables) {
      OffsetIndices(op["code_index"], std::ssize(model_.root["operator_codes"].tables));
      for (const char* list : {"inputs", "outputs", "intermediates"}) OffsetIndices(op[list], first_tensor);
    }
    for (const char* list : {"inputs", "outputs"}) OffsetIndices(added[list], first_tensor);
    const Integers results = graph()["outputs"].Integers();
    for (const char* list : {"buffers", "operator_codes"}) Append(model_.root[list], donor[list]);
    for (const char* list : {"tensors", "operators", "outputs"}) Append(graph()[list], added[list]);

    Integers inputs = graph()["inputs"].Integers();
    for (const int64_t input : added["inputs"].Integers()) {
      const int64_t result = results.empty() ? -1 : Pick(results);
      if (GetTensorType(result) != GetTensorType(input) || OneIn(3)) {
        inputs.push_back(input);
        continue;
      }
      for (Table& op : graph()["operators"].tables) Replace(op["inputs"], input, result);
    }
    graph()["inputs"].SetIntegers(inputs);
  }

 private:
  // ---- Mutations ----

  void ChangeRandomField() {
    model_.is_circle ^= OneIn(32);
    ChangeWithin(OneIn(2) ? model_.root : graph());
  }

  void ChangeOption() {
    Table& op = PickOperator();
    Field& options = op[op["more_options"].tables.empty() ? "options" : "more_options"];
    if (!options.tables.empty()) return ChangeWithin(options.tables[0]);
    Change(op["custom_options"].bytes.empty() ? options : op["custom_options"]);
  }

  void ChangeOperator() {
    Table code("OperatorCode");
    code["code"].SetIntegers({PickEnumerator(code["code"])});
    code["short_code"].SetIntegers({std::min<int64_t>(code["code"].Integer(), 127)});
    model_.is_circle |= code["code"].Integer() < 0;
    std::vector<Table>& codes = model_.root["operator_codes"].tables;
    PickOperator()["code_index"].SetIntegers({std::ssize(codes)});
    codes.push_back(std::move(code));
  }

  void ChangeValue() {
    Table& tensor = PickTensor();
    Field* data = GetTensorData(tensor);
    const size_t width = std::clamp(BitsOf(GetTensorType(tensor)) / 8, 1, 8);
    if (!data || data->bytes.size() < width) return;
    do {
      uint8_t* element = &data->bytes[NextBelow(data->bytes.size() / width) * width];
      int64_t value = 0;
      std::memcpy(&value, element, width);
      value = GetTensorType(tensor) == DataType::kFloat32 ? PickFloatBits() : PerturbInteger(value);
      std::memcpy(element, &value, width);
    } while (OneIn(2));
  }

  void ChangeShape() { Change(PickTensor()["shape"]); }

  // Replaces the extent in every tensor, so that operand shapes stay compatible.
  void ReplaceExtent() {
    const Integers shape = PickTensor()["shape"].Integers();
    if (shape.empty()) return;
    const int64_t extent = Pick(shape);
    const int64_t replacement = std::max<int64_t>(PerturbInteger(extent), 0);
    for (Table& tensor : graph()["tensors"].tables) Replace(tensor["shape"], extent, replacement);
  }

  void ChangeType() {
    Table& chosen = PickTensor();
    const DataType before = GetTensorType(chosen);
    const int64_t after = PickEnumerator(chosen["type"]);
    const bool everywhere = !OneIn(3);
    const bool quantized = OneIn(2);
    for (Table& tensor : graph()["tensors"].tables) {
      if (&tensor != &chosen && (!everywhere || GetTensorType(tensor) != before)) continue;
      tensor["type"].SetIntegers({after});
      if (quantized) GetOrCreateQuantization(tensor);
      if (!quantized) tensor["quantization"].tables.clear();
    }
  }

  void ChangeQuantization() {
    Table& tensor = PickTensor();
    Table& quantization = GetOrCreateQuantization(tensor);
    Change(quantization[Pick(std::array{"scales", "scales", "zero_points", "zero_points", "axis", "details"})]);
  }

  void Rewire() {
    Table& op = PickOperator();
    Field& list = OneIn(4) ? graph()["outputs"] : op[Pick(std::array{"inputs", "inputs", "inputs", "outputs"})];
    std::vector<Table>& tensors = graph()["tensors"].tables;
    Integers ids = list.Integers();
    const bool is_new = &list == &op["outputs"] || OneIn(4);
    if (is_new) tensors.push_back(Table(PickTensor()));
    const int64_t id = is_new ? std::ssize(tensors) - 1 : NextBelow(tensors.size() + 1) - 1;
    if (ids.empty() || OneIn(3)) {
      ids.push_back(id);
    } else if (OneIn(4)) {
      ids.pop_back();
    } else {
      ids[NextBelow(ids.size())] = id;
    }
    list.SetIntegers(ids);
  }

  // Converts a constant to an input with the same values, or the reverse.
  void ToggleConstantInput() {
    Integers inputs = graph()["inputs"].Integers();
    const int64_t id = NextBelow(graph()["tensors"].tables.size());
    if (std::erase(inputs, id) == 0 && GetTensorData(graph()["tensors"].tables[id])) inputs.push_back(id);
    graph()["inputs"].SetIntegers(inputs);
  }

  void MakeAxesDynamic() {
    Table& tensor = PickTensor();
    Integers signature = tensor["shape"].Integers();
    for (int64_t& extent : signature) extent = OneIn(2) ? -1 : extent;
    tensor["shape_signature"].SetIntegers(signature);
  }

  // model_fuzz derives its options and additional shapes from the description.
  void ChangeSettings() { model_.root["description"].SetIntegers({NextBelow(256), NextBelow(256), NextBelow(256)}); }

  // Makes the tensor's data, scales and signature fit its shape again.
  void Repair(Table& tensor) {
    const Integers shape = tensor["shape"].Integers();
    Integers signature = tensor["shape_signature"].Integers();
    if (!signature.empty()) signature.resize(shape.size(), -1);
    for (size_t axis = 0; axis < signature.size(); ++axis) signature[axis] = signature[axis] < 0 ? -1 : shape[axis];
    tensor["shape_signature"].SetIntegers(signature);

    double count = 1;
    for (const int64_t extent : shape) count *= static_cast<double>(std::max<int64_t>(extent, 1));
    constexpr double kMaxElements = 4096;
    if (count > kMaxElements || !tensor["sparsity"].tables.empty()) return;
    const size_t bytes = BytesOf(GetTensorType(tensor), static_cast<int64_t>(count));
    if (Field* data = GetTensorData(tensor); data && data->bytes.size() < bytes) RepeatToSize(data->bytes, bytes);
    for (Table& quantization : tensor["quantization"].tables) {
      const int64_t axis = quantization["axis"].Integer();
      if (quantization["scales"].Integers().size() <= 1 || axis < 0 || axis >= std::ssize(shape)) continue;
      RepeatToSize(quantization["scales"].bytes, std::max<int64_t>(shape[axis], 1) * sizeof(float));
      RepeatToSize(quantization["zero_points"].bytes, std::max<int64_t>(shape[axis], 1) * sizeof(int64_t));
    }
  }

  // ---- Changing any field, by its type ----

  void ChangeWithin(Table& table) {
    std::vector<Field*> fields;
    CollectFields(table, fields);
    if (!fields.empty()) Change(*Pick(fields));
  }

  void Change(Field& field) {
    if (field.holds_tables()) return ChangeTables(field);
    Integers values = field.is_list() ? field.Integers() : Integers{field.Integer()};
    if (field.is_list() && (values.empty() || OneIn(4))) {
      values.insert(values.begin() + NextBelow(values.size() + 1),
                    field.element() == reflection::Float ? PickFloatBits() : 1);
    } else if (field.is_list() && OneIn(4)) {
      values.erase(values.begin() + NextBelow(values.size()));
    } else if (field.element() != reflection::UType) {
      int64_t& value = values[NextBelow(values.size())];
      const bool is_enumerated = field.definition->type()->index() >= 0 && !OneIn(16);
      value = field.element() == reflection::Float ? PickFloatBits()
              : is_enumerated                      ? PickEnumerator(field)
                                                   : PerturbInteger(value);
    }
    field.SetIntegers(values);
  }

  void ChangeTables(Field& field) {
    std::vector<Table>& tables = field.tables;
    if (field.element() == reflection::Union) {
      Field& member = *(&field - 1);
      member.SetIntegers({PickEnumerator(member)});
      tables.clear();
      if (const reflection::Object* type = FindUnionMemberType(field, member.Integer())) tables.emplace_back(*type);
    } else if (tables.empty()) {
      tables.emplace_back(*Schema().objects()->Get(field.definition->type()->index()));
    } else if (!field.is_list() || OneIn(3)) {
      tables.erase(tables.begin() + NextBelow(tables.size()));
    } else if (OneIn(2)) {
      tables.push_back(Table(tables[NextBelow(tables.size())]));
    } else {
      std::swap(tables[NextBelow(tables.size())], tables.back());
    }
  }

  // ---- Parts of the model ----

  // Returns false if the selected subgraph has no tensors or no operators.
  bool ChooseGraph() {
    Field& graphs = model_.root["subgraphs"];
    graph_ = FindTable(graphs, NextBelow(std::max<size_t>(graphs.tables.size(), 1)));
    return graph_ && !graph()["tensors"].tables.empty() && !graph()["operators"].tables.empty();
  }
  Table& graph() { return *graph_; }
  Table& PickTensor() { return graph()["tensors"].tables[NextBelow(graph()["tensors"].tables.size())]; }
  Table& PickOperator() { return graph()["operators"].tables[NextBelow(graph()["operators"].tables.size())]; }

  static DataType GetTensorType(Table& tensor) {
    return static_cast<DataType>(std::clamp<int64_t>(tensor["type"].Integer(), 0, kDataTypeCount - 1));
  }
  DataType GetTensorType(int64_t id) {
    Table* tensor = FindTable(graph()["tensors"], id);
    return tensor ? GetTensorType(*tensor) : DataType::kVariant;
  }
  Field* GetTensorData(Table& tensor) {
    Table* buffer = FindTable(model_.root["buffers"], tensor["buffer"].Integer());
    return buffer && !(*buffer)["data"].bytes.empty() ? &(*buffer)["data"] : nullptr;
  }
  static Table& GetOrCreateQuantization(Table& tensor) {
    std::vector<Table>& tables = tensor["quantization"].tables;
    if (tables.empty()) tables.emplace_back("Quantization")["scales"].SetIntegers({std::bit_cast<int32_t>(0.05F)});
    return tables[0];
  }
  static void Replace(Field& list, int64_t before, int64_t after) {
    Integers values = list.Integers();
    std::ranges::replace(values, before, after);
    list.SetIntegers(values);
  }
  static void Append(Field& list, const Field& more) {
    list.bytes.append_range(more.bytes);
    list.tables.insert(list.tables.end(), more.tables.begin(), more.tables.end());
  }

  // ---- Random values ----

  int64_t NextBelow(size_t limit) { return static_cast<int64_t>(random_() % limit); }
  bool OneIn(int chances) { return NextBelow(chances) == 0; }
  template <class List>
  typename List::value_type Pick(const List& list) {
    return list[NextBelow(list.size())];
  }
  int64_t PerturbInteger(int64_t value) {
    if (OneIn(4)) return Pick(kEdgeIntegers);
    return OneIn(2) ? NextBelow(12) - 3 : static_cast<int32_t>(value) + NextBelow(5) - 2;
  }
  int64_t PickFloatBits() { return std::bit_cast<int32_t>(Pick(kEdgeFloats)); }
  int64_t PickEnumerator(const Field& field) {
    const auto& values = *Schema().enums()->Get(field.definition->type()->index())->values();
    return values.Get(NextBelow(values.size()))->value();
  }

  ModelTree& model_;
  Table* graph_ = nullptr;
  std::mt19937 random_;
};

}  // namespace

void Mutate(ModelTree& model, uint32_t seed) { Mutator(model, seed).Mutate(); }

void AppendGraph(ModelTree& model, ModelTree donor, uint32_t seed) { Mutator(model, seed).AppendGraph(donor.root); }

}  // namespace tenon::fuzz
