#include "tools/conform/graphs/graph_parser.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/base/text.h"
#include "core/ops/op_table.h"

namespace tenon::conform {
namespace {

bool HasSymbol(std::string_view term) { return term.find_first_of("nhwNHW") != std::string_view::npos; }
float ParseNumber(std::string_view text) { return std::stof(std::string(text)); }

// Returns the text after `mark` in a word such as "x[n,4]:int32~0..7".
std::optional<std::string_view> FindSuffix(std::string_view word, char mark) {
  const size_t start = word.find(mark);
  if (start == std::string_view::npos) return std::nullopt;
  return word.substr(start + 1, word.find_first_of(":~", start + 1) - start - 1);
}

// Returns the terms between the brackets, in row-major order.
std::vector<std::string> GetTerms(std::string_view word) {
  const size_t open = word.find_first_of("[(");
  if (open == std::string_view::npos) return {std::string(word.substr(word.starts_with('?') ? 1 : 0))};
  std::vector<std::string> terms;
  for (const std::string_view row : Split(word.substr(open + 1, word.find_first_of("])") - open - 1), '/')) {
    for (const std::string_view term : Split(row, ',')) terms.emplace_back(term);
  }
  return terms;
}

Attribute::Value ParseAttributeValue(std::string_view name, std::string_view text) {
  const bool is_real = text.contains('.');
  if (!text.starts_with('(')) {
    if (std::isalpha(text[0]) != 0) return std::string(text);
    return is_real ? Attribute::Value(double{ParseNumber(text)}) : Attribute::Value(SymbolValues().Evaluate(text));
  }
  std::vector<double> numbers;
  for (const std::string& term : GetTerms(text)) numbers.push_back(ParseNumber(term));
  if (is_real) return numbers;
  if (name != "custom_options") return std::vector<int64_t>(numbers.begin(), numbers.end());
  const std::vector<int32_t> fields(numbers.begin(), numbers.end());
  return std::string(reinterpret_cast<const char*>(fields.data()), fields.size() * sizeof(int32_t));
}

// Converters give all operands of these operators the same scale and zero point.
bool KeepsQuantization(const std::string& op) {
  constexpr std::string_view kOthers[] = {"AVERAGE_POOL_2D", "MAX_POOL_2D", "MAXIMUM",         "MINIMUM",
                                          "REDUCE_MAX",      "REDUCE_MIN",  "GATHER",          "RESIZE_BILINEAR",
                                          "TOPK_V2",         "UNIQUE",      "EMBEDDING_LOOKUP"};
  const OpDef* def = OpTable::Builtins().Find(op);
  return std::ranges::contains(kOthers, op) ||
         (def != nullptr && (def->operand_conversion == OperandConversion::kDataMovement ||
                             def->operand_conversion == OperandConversion::kView));
}

// Converters give the outputs of these operators a fixed range.
std::optional<Range> GetFixedOutputRange(const std::string& op, DataType type) {
  const bool is_wide = type == DataType::kInt16;
  if (op == "SOFTMAX" || op == "LOGISTIC") return Range{0, is_wide ? 32767.0F / 32768 : 255.0F / 256};
  if (op == "TANH" || op == "L2_NORMALIZATION") return is_wide ? Range{0, 32767.0F / 32768} : Range{-1, 127.0F / 128};
  if (op == "LOG_SOFTMAX" && !is_wide) return Range{-255.0F / 16, 0};
  return std::nullopt;
}

int GetOutputChannelAxis(const Node& node, int rank) {
  if (node.op == "BATCH_MATMUL") return rank - (node.attributes.Bool("adj_y") ? 2 : 1);
  if (node.op == "CONV_3D_TRANSPOSE") return 3;
  return node.op == "DEPTHWISE_CONV_2D" || node.op == "CONV_3D" ? rank - 1 : 0;
}

class GraphTextParser {
 public:
  GraphTextParser(const GraphSpec& spec, std::span<const Range> result_ranges)
      : spec_(spec), encoding_(*spec.encoding), result_ranges_(result_ranges) {}

  ParsedGraph Parse() && {
    for (const std::string_view statement : Split(spec_.graph_text, ';')) ParseStatement(Split(statement, ' '));
    const Uses uses(graph());
    for (const TensorId id : results_) {
      if (uses.consumers(id).empty() && !uses.is_output(id)) graph().outputs.push_back(id);
    }
    return std::move(parsed_);
  }

 private:
  Graph& graph() { return parsed_.graph; }

  void ParseStatement(const std::vector<std::string_view>& words) {
    node_ = {.op = std::string(words[0]), .sources = {static_cast<int32_t>(graph().nodes.size())}};
    data_ = weights_ = nullptr;
    std::string_view result_types = "same";
    std::vector<std::string_view> operands;
    for (const std::string_view word : std::span(words).subspan(1)) {
      if (const size_t equals = word.find('='); equals != std::string_view::npos) {
        node_.attributes.Set(word.substr(0, equals),
                             ParseAttributeValue(word.substr(0, equals), word.substr(equals + 1)));
      } else if (word.starts_with("->")) {
        result_types = word.substr(2);
      } else if (word != "!") {
        operands.push_back(word);
      }
    }
    shares_quantization_ = KeepsQuantization(node_.op) && result_types != "rescaled";
    for (const std::string_view operand : operands) node_.inputs.push_back(ParseOperand(operand));
    if (IsCompositeName(node_.op)) return MarkComposite();
    for (const std::string_view type : Split(result_types, ',')) node_.outputs.push_back(AddResult(type));
    if (words.back() == "!") graph().outputs.push_back(node_.outputs[0]);
    graph().nodes.push_back(std::move(node_));
  }

  void MarkComposite() {
    for (Node& member : graph().nodes) member.composite = 0;
    graph().composites.push_back({node_.op, node_.attributes, node_.inputs, {results_.back()}});
  }

  TensorId ParseOperand(std::string_view word) {
    if (word == "-") return kNoTensor;
    if (word[0] == '%' || word[0] == '@') {
      const TensorId id = (word[0] == '%' ? results_ : operands_).at(SymbolValues().Evaluate(word.substr(1)));
      if (!data_) data_ = graph().tensors[id].quantization;
      return id;
    }
    if (!word.contains('[')) return AddIntegers(word);
    InputSpec input_spec = {.dims = GetTerms(word)};
    const char role = word[0];
    const bool is_constant = role == 'c' || role == 'w' || role == 'b';
    Tensor tensor = {.name = fmt::format("@{}", operands_.size())};
    Random random(spec_.seed, tensor.name);
    if (role == 'w' || role == 'v') {
      DescribeWeights(tensor, input_spec, random);
    } else if (role == 'b' || role == 'a') {
      DescribeBias(tensor, input_spec, random);
    } else {
      DescribeData(word, tensor, input_spec, random);
    }
    return operands_.emplace_back(Add(std::move(tensor), std::move(input_spec), is_constant));
  }

  // The three Describe methods set `tensor.data`. Add clears it for graph inputs.
  void DescribeData(std::string_view word, Tensor& tensor, InputSpec& input_spec, Random& random) {
    const std::optional<std::string_view> named = FindSuffix(word, ':');
    const ElementType type = named ? ElementType::FromName(*named) : encoding_.data;
    tensor.type = type.type;
    input_spec.range = GetDefaultRange(type);
    if (const std::optional<std::string_view> range = FindSuffix(word, '~')) {
      input_spec.range = {ParseNumber(range->substr(0, range->find(".."))),
                          ParseNumber(range->substr(range->find("..") + 2))};
    }
    const Range widened = {input_spec.range.low * random.NextInRange(1, 1.3F),
                           input_spec.range.high * random.NextInRange(1, 1.3F)};
    if (type.quantized) {
      tensor.quantization = data_ && shares_quantization_ ? data_ : MakeQuantization(type.type, widened);
      if (!data_) data_ = tensor.quantization;
    }
    if (word[0] != 'c') return;
    const Extents shape = EvaluateTerms(input_spec.dims, {});
    tensor.data =
        StoreValues(tensor, shape, MakeRandomValues(tensor, shape, input_spec.range, spec_.is_low_precision, random));
  }

  // Scales the weights so that dot products have the data's magnitude, with ranges that differ between channels.
  void DescribeWeights(Tensor& tensor, InputSpec& input_spec, Random& random) {
    const Extents shape = EvaluateTerms(input_spec.dims, kNominalSize);
    const int axis = GetOutputChannelAxis(node_, static_cast<int>(shape.size()));
    const int64_t terms = node_.op == "BATCH_MATMUL" ? shape[2 * shape.size() - 3 - axis]
                                                     : ElementCount(ExtentsView(shape)) / shape[axis];
    const float limit = 2.5F / std::sqrt(static_cast<float>(terms));
    input_spec.range = {-limit, limit};
    std::vector<float> values = MakeRandomValues(Tensor(), shape, input_spec.range, spec_.is_low_precision, random);
    const int64_t run = ElementCount(ExtentsView(shape).subspan(axis + 1));
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (i / run % shape[axis] % 3 == 1) values[i] /= 2;
    }
    tensor.type = encoding_.weights.type;
    if (encoding_.weights.quantized)
      weights_ = tensor.quantization = MakeWeightQuantization(encoding_, shape, axis, values);
    tensor.data = StoreValues(tensor, shape, values);
  }

  void DescribeBias(Tensor& tensor, InputSpec& input_spec, Random& random) {
    const Extents shape = EvaluateTerms(input_spec.dims, kNominalSize);
    input_spec.range = {-2, 2};
    std::vector<float> values = MakeRandomValues(Tensor(), shape, input_spec.range, spec_.is_low_precision, random);
    tensor.type = encoding_.data.type;
    if (encoding_.data.quantized) {
      tensor.type = tensor.type == DataType::kInt16 ? DataType::kInt64 : DataType::kInt32;
      Quantization product = {weights_->scales, std::vector<int32_t>(weights_->scales.size())};
      for (float& scale : product.scales) scale *= data_->scales[0];
      for (size_t i = 0; i < values.size(); ++i) values[i] /= product.scales[i % product.scales.size()];
      input_spec.range = {-2000, 2000};
      tensor.quantization = std::make_shared<const Quantization>(std::move(product));
    }
    tensor.data = StoreValues(tensor, shape, values);
  }

  TensorId AddIntegers(std::string_view word) {
    const std::vector<std::string> terms = GetTerms(word);
    const size_t rows = std::ranges::count(word, '/') + 1;
    InputSpec input_spec = {.values = terms};
    if (rows > 1) input_spec.dims.push_back(std::to_string(rows));
    if (word.contains('(')) input_spec.dims.push_back(std::to_string(terms.size() / rows));
    Tensor tensor = {.name = std::string(word),
                     .type = ElementType::FromName(FindSuffix(word, ':').value_or("int32")).type};
    tensor.data = StoreIntegers(tensor.type, ExtentsView(EvaluateTerms(terms, spec_.fixed.value_or(kNominalSize))));
    const bool is_data = word[0] == '?';
    if (spec_.fixed || is_data || std::ranges::none_of(terms, HasSymbol)) {
      return Add(std::move(tensor), std::move(input_spec), spec_.fixed || !is_data);
    }
    // As in a converted model, the operand is computed from SHAPE nodes, so that inference can propagate its values.
    std::vector<TensorId> parts;
    parts.reserve(terms.size());
    for (const std::string& term : terms) {
      parts.push_back(HasSymbol(term) ? AddShapeNode("SHAPE", {AddSize(term)}) : AddIntegers("(" + term + ")"));
    }
    const TensorId joined = AddShapeNode("CONCATENATION", parts);
    return AddShapeNode("RESHAPE", {joined, AddIntegers("(" + Join(input_spec.dims, ",") + ")")}, word);
  }

  TensorId AddSize(const std::string& term) { return Add({}, {.dims = {term}, .is_shape_only = true}, false); }

  TensorId AddShapeNode(const char* op, std::vector<TensorId> inputs, std::string_view name = "") {
    const TensorId result = graph().AddTensor({.name = std::string(name), .type = DataType::kInt32});
    graph().nodes.push_back({.op = op, .inputs = std::move(inputs), .outputs = {result}});
    return result;
  }

  TensorId Add(Tensor tensor, InputSpec input_spec, bool is_constant) {
    const Extents extents = EvaluateTerms(input_spec.dims, spec_.fixed.value_or(kNominalSize));
    tensor.stored_shape.assign(extents.begin(), extents.end());
    tensor.shape = ToShape(extents);
    if (is_constant) return graph().AddTensor(std::move(tensor));
    tensor.data = {};
    for (size_t axis = 0; axis < extents.size() && !spec_.fixed; ++axis) {
      if (HasSymbol(input_spec.dims[axis])) (*tensor.shape)[axis] = Dim::Symbol(input_spec.dims[axis]);
    }
    parsed_.input_specs.push_back(std::move(input_spec));
    return graph().inputs.emplace_back(graph().AddTensor(std::move(tensor)));
  }

  TensorId AddResult(std::string_view type_name) {
    const bool is_default_type = type_name == "same" || type_name == "rescaled";
    const ElementType type = is_default_type ? encoding_.data : ElementType::FromName(type_name);
    Tensor tensor = {.name = fmt::format("%{}", results_.size()), .type = type.type};
    if (type.quantized && shares_quantization_) {
      tensor.quantization = data_;
    } else if (type.quantized) {
      const size_t id = graph().tensors.size();
      const Range calibrated = id < result_ranges_.size() ? result_ranges_[id] : GetDefaultRange(type);
      // Sometimes narrower than the values, which must then saturate; sometimes wider, so that an activation matters.
      Random random(spec_.seed, tensor.name);
      const float margin = (calibrated.high - calibrated.low) * (random.NextBool() ? 0.2F : -0.04F);
      const bool has_activation = node_.attributes.Text("fused_activation_function", "NONE") != "NONE";
      const float extra = has_activation ? std::abs(margin) * 3 : margin;
      const Range chosen = {calibrated.low - extra, calibrated.high + extra};
      tensor.quantization = MakeQuantization(type.type, GetFixedOutputRange(node_.op, type.type).value_or(chosen));
    }
    return results_.emplace_back(graph().AddTensor(std::move(tensor)));
  }

  static constexpr SymbolValues kNominalSize = {2, 5, 7};

  const GraphSpec& spec_;
  const Encoding& encoding_;
  std::span<const Range> result_ranges_;
  ParsedGraph parsed_;
  std::vector<TensorId> operands_;
  std::vector<TensorId> results_;

  // Of the statement being read.
  Node node_;
  bool shares_quantization_ = false;
  std::shared_ptr<const Quantization> data_;
  std::shared_ptr<const Quantization> weights_;
};

}  // namespace

ParsedGraph ParseGraphText(const GraphSpec& spec, std::span<const Range> result_ranges) {
  return GraphTextParser(spec, result_ranges).Parse();
}

Extents EvaluateTerms(std::span<const std::string> terms, const SymbolValues& symbol_values) {
  Extents values;
  for (const std::string& term : terms) values.push_back(symbol_values.Evaluate(term));
  return values;
}

}  // namespace tenon::conform
