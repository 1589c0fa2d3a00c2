#include "core/infer/inputs.h"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <set>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/shape/bounds.h"

namespace tenon {
namespace {

Declaration GetStoredDeclaration(const Tensor& tensor) {
  if (!tensor.has_stored_rank) return {.axes = std::vector<Declaration::Axis>(1)};  // Unset until the first resize.
  Declaration declaration;
  for (const int64_t size : tensor.stored_signature.empty() ? tensor.stored_shape : tensor.stored_signature) {
    declaration.axes.push_back({.size = size < 0 ? std::nullopt : std::optional(size)});
  }
  return declaration;
}

std::string FormatDeclaration(const Declaration& declaration) {
  std::vector<std::string> axes;
  for (const Declaration::Axis& axis : declaration.axes) {
    const std::string bound = axis.max_size < kMaxExtent ? fmt::format("<={}", axis.max_size) : "";
    axes.push_back(axis.size ? std::to_string(*axis.size) : (axis.name.empty() ? "_" : axis.name) + bound);
  }
  return "[" + Join(axes, ",") + "]";
}

// The declaration under which `shape` would be accepted.
Declaration WidenDeclaration(Declaration declaration, const Extents& shape) {
  if (declaration.axes.size() != shape.size()) return {.axes = std::vector<Declaration::Axis>(shape.size())};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (declaration.axes[axis].size.value_or(shape[axis]) != shape[axis]) declaration.axes[axis] = {};
  }
  return declaration;
}

// An expression's text is its identity, so a symbol name must not contain operator characters.
std::string MakeSymbolStem(std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  constexpr size_t kMaxStemLength = 32;
  return name.empty() || std::isdigit(name[0]) != 0 ? "input" + name.substr(0, kMaxStemLength)
                                                    : name.substr(0, kMaxStemLength);
}

}  // namespace

Result<int> FindPort(std::span<const Port> ports, std::string_view name, std::string_view side) {
  for (const auto field : {&Port::name, &Port::tensor_name}) {
    const auto port = std::ranges::find(ports, name, field);
    if (port != ports.end()) return static_cast<int>(port - ports.begin());
  }
  std::vector<std::string> names;
  for (const Port& port : ports) names.push_back(QuoteText(port.name));
  return MakeInvalidInputError("there is no {} {}. The {}s are: {}.", side, QuoteText(name), side,
                               names.empty() ? "none" : Join(names));
}

Result<InputRules> InputRules::Create(const Graph& graph, std::span<const Port> inputs,
                                      const std::map<std::string, std::string>& declarations) {
  InputRules rules;
  rules.inputs_.assign(inputs.begin(), inputs.end());
  for (const Port& input : inputs) {
    rules.declarations_.push_back(GetStoredDeclaration(graph.tensors[input.tensor]));
    rules.has_rank_.push_back(graph.tensors[input.tensor].has_stored_rank);
    rules.quantizations_.push_back(graph.tensors[input.tensor].quantization);
  }
  rules.stored_declarations_ = rules.declarations_;
  for (const auto& [name, text] : declarations) {
    TENON_ASSIGN(const int input, FindPort(inputs, name, "input"));
    Result<Declaration> parsed = ParseDeclaration(text);
    if (!parsed.ok()) return AddErrorContext("input " + QuoteText(name), parsed.error());
    Declaration& declaration = *parsed;
    const DataType type = graph.tensors[inputs[input].tensor].type;
    if (!declaration.type.empty() && DataTypeNamed(declaration.type) != type) {
      return MakeInvalidInputError("input {} is {}, not {}. A declaration can change its shape only.", QuoteText(name),
                                   NameOf(type), QuoteText(declaration.type));
    }
    rules.has_names_ |= std::ranges::any_of(declaration.axes, [](const auto& axis) { return !axis.name.empty(); });
    rules.declarations_[input] = std::move(declaration);
    rules.has_rank_[input] = true;
  }
  TENON_TRY(rules.Check(rules.GetFixedShapes(), /*partial=*/true));
  return rules;
}

Status InputRules::EnableBatching(const Graph& graph) {
  std::vector<size_t> open_inputs;
  for (size_t input = 0; input < inputs_.size(); ++input) {
    const std::vector<Declaration::Axis>& axes = declarations_[input].axes;
    if (!has_rank_[input] || axes.empty()) continue;
    const std::vector<int64_t>& stored_shape = graph.tensors[inputs_[input].tensor].stored_shape;
    const bool stores_one = !stored_shape.empty() && stored_shape[0] == 1;
    if (axes[0].size == 1 || (stores_one && stored_declarations_[input].axes[0].size == 1)) {
      batched_inputs_.push_back(input);
    } else if (stores_one) {
      open_inputs.push_back(input);
    }
  }
  // Converters store 1 for a batch size that they leave open. Beside a fixed batch axis, an open one is something else.
  if (batched_inputs_.empty()) batched_inputs_ = open_inputs;
  if (batched_inputs_.empty()) {
    return MakeUnsupportedError("the model cannot be batched: no input has a first axis of 1 to hold the batch");
  }
  TENON_ASSIGN(const Declaration::Axis batch_axis, MergeBatchAxes());
  for (const size_t input : batched_inputs_) {
    const std::string replaced_name = std::exchange(declarations_[input].axes[0], batch_axis).name;
    if (replaced_name.empty() || batch_axis.size) continue;
    for (Declaration& declaration : declarations_) {
      for (Declaration::Axis& axis : declaration.axes) {
        if (axis.name == replaced_name) axis.name = batch_axis.name;
      }
    }
  }
  has_names_ = true;
  return {};
}

// Declarations may name the batch size, bound it or fix it.
Result<Declaration::Axis> InputRules::MergeBatchAxes() const {
  Declaration::Axis merged;
  for (const size_t input : batched_inputs_) {
    const Declaration::Axis& axis = declarations_[input].axes[0];
    if (merged.name.empty()) merged.name = axis.name;
    merged.max_size = std::min(merged.max_size, axis.max_size);
    if (axis.size.value_or(1) == 1) continue;
    if (axis.size == 0 || merged.size.value_or(*axis.size) != axis.size) {
      return MakeInvalidInputError("{}, but all batched inputs must have the same batch size, of at least 1",
                                   DescribeDeclaration(input));
    }
    merged.size = axis.size;
  }
  if (!merged.name.empty()) return merged;
  const auto uses_name = [&](const Declaration& declaration) {
    return std::ranges::contains(declaration.axes, merged.name, &Declaration::Axis::name);
  };
  merged.name = "batch";
  while (std::ranges::any_of(declarations_, uses_name)) merged.name += '_';
  return merged;
}

bool InputRules::IsBatchAxis(size_t input, size_t axis) const {
  return axis == 0 && std::ranges::binary_search(batched_inputs_, input);
}

std::vector<TensorId> InputRules::ListBatchedTensors() const {
  return {std::from_range, std::views::transform(batched_inputs_, [&](size_t input) { return inputs_[input].tensor; })};
}

Dim InputRules::DeclareBatchSize(Symbols& symbols) const {
  const size_t input = batched_inputs_.front();
  const Declaration::Axis& axis = declarations_[input].axes[0];
  if (axis.size) return *axis.size;
  return symbols.GetOrCreate(axis.name, fmt::format("axis 0 of input {}", QuoteName(inputs_[input].name)),
                             {1, static_cast<double>(axis.max_size)});
}

std::vector<OpenedAxis> InputRules::ListOpenedAxes() const {
  std::vector<OpenedAxis> opened;
  for (size_t input = 0; input < inputs_.size(); ++input) {
    const std::vector<Declaration::Axis>& stored = stored_declarations_[input].axes;
    const std::vector<Declaration::Axis>& declared = declarations_[input].axes;
    for (size_t axis = 0; axis < std::min(stored.size(), declared.size()); ++axis) {
      // At another rank, only a batch axis still corresponds to the file's.
      if (stored.size() != declared.size() && (axis > 0 || stored[axis].size != 1)) break;
      if (!stored[axis].size || declared[axis].size || IsBatchAxis(input, axis)) continue;
      opened.push_back({input, axis, *stored[axis].size, declared[axis].max_size});
    }
  }
  return opened;
}

std::string InputRules::DescribeDeclaration(size_t input) const {
  return fmt::format("input {} is declared {}", QuoteName(inputs_[input].name),
                     FormatDeclaration(declarations_[input]));
}

void InputRules::Declare(Graph& graph, Symbols& symbols) const {
  std::set<std::string> stems;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!has_rank_[i]) continue;
    std::string stem = MakeSymbolStem(inputs_[i].name);
    while (!stems.insert(stem).second) stem += fmt::format("_{}", i);
    Shape shape;
    for (const Declaration::Axis& axis : declarations_[i].axes) {
      if (IsBatchAxis(i, shape.size())) {
        shape.push_back(1);
        continue;
      }
      const std::string name = axis.name.empty() ? fmt::format("{}[{}]", stem, shape.size()) : axis.name;
      const std::string origin = fmt::format("axis {} of input {}", shape.size(), QuoteName(inputs_[i].name));
      shape.push_back(axis.size ? Dim(*axis.size)
                                : symbols.GetOrCreate(name, origin, {0, static_cast<double>(axis.max_size)}));
    }
    graph.tensors[inputs_[i].tensor].shape = std::move(shape);
  }
}

std::vector<Extents> InputRules::GetFixedShapes() const {
  std::vector<Extents> shapes;
  for (const Declaration& declaration : declarations_) {
    Extents& shape = shapes.emplace_back();
    for (const Declaration::Axis& axis : declaration.axes) shape.push_back(axis.size.value_or(kUnknown));
  }
  return shapes;
}

Status InputRules::Check(std::span<const Extents> shapes, bool partial) const {
  for (size_t input = 0; input < shapes.size(); ++input) {
    TENON_TRY(has_rank_[input] ? CheckInput(input, declarations_[input], shapes[input], partial)
                               : CheckUnrankedInput(input, shapes[input], partial));
  }
  return has_names_ ? CheckNamesAgree(shapes) : Status();
}

Status InputRules::CheckUnrankedInput(size_t input, const Extents& shape, bool partial) const {
  if (shape.size() > kMaxRank) {
    return MakeError(ErrorCode::kLimitExceeded, "input {} cannot have rank {}; the maximum is {}",
                     QuoteName(inputs_[input].name), shape.size(), kMaxRank);
  }
  if (shape == Extents{kUnknown}) {
    return partial ? Status()
                   : MakeInvalidInputError(
                         "input {} has an unknown rank, and its shape is not set. Resize it first, or pass --shape.",
                         QuoteName(inputs_[input].name));
  }
  return CheckInput(input, {.axes = std::vector<Declaration::Axis>(shape.size())}, shape, partial);
}

Status InputRules::CheckInput(size_t input, const Declaration& declaration, const Extents& shape, bool partial) const {
  const auto make_shape_error = [&](std::string_view reason, ErrorCode code = ErrorCode::kInvalidInput) {
    return MakeError(code, "input {} cannot have shape {}: {}", QuoteName(inputs_[input].name), ToString(shape),
                     reason);
  };
  const auto make_declaration_error = [&](const std::string& difference) {
    return make_shape_error(fmt::format(
        "the input is declared {}, so {}. To let it vary, declare it at load, in the option `declarations` or with "
        "--declare "
        "'{}={}'.",
        FormatDeclaration(declaration), difference, EscapeText(inputs_[input].name),
        FormatDeclaration(WidenDeclaration(declaration, shape))));
  };
  if (shape.size() != declaration.axes.size()) {
    const bool may_lack_batch =
        shape.size() + 1 == declaration.axes.size() && declaration.axes[0].size.value_or(1) == 1;
    return make_declaration_error(
        fmt::format("the rank must be {}{}", declaration.axes.size(),
                    may_lack_batch ? ". If the batch axis is missing, add a first axis of 1" : ""));
  }
  Shape known;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Declaration::Axis& declared = declaration.axes[axis];
    known.push_back(shape[axis] == kUnknown ? Dim::Symbol("_") : Dim(shape[axis]));
    if (shape[axis] == kUnknown && !declared.size) {
      if (partial) continue;
      return MakeInvalidInputError("axis {} of input {} is not set: its shape is {}. Resize it first, or pass --shape.",
                                   axis, QuoteName(inputs_[input].name), FormatDeclaration(declaration));
    }
    if (shape[axis] < 0) return make_shape_error(fmt::format("axis {} is negative", axis));
    if (shape[axis] == 0 && IsBatchAxis(input, axis)) return make_shape_error("a batch must hold at least 1 sample");
    if (declared.size && shape[axis] != *declared.size) {
      const bool may_be_batch = axis == 0 && declared.size == 1 && shape[axis] > 1;
      return make_declaration_error(fmt::format(
          "axis {} must be {}{}", axis, *declared.size,
          may_be_batch ? ". To run several samples at once, set the option `batched`, or pass --batched" : ""));
    }
    if (shape[axis] > declared.max_size)
      return make_shape_error(fmt::format("axis {} must be at most {}", axis, declared.max_size));
  }
  if (IsTooLarge(known)) return make_shape_error("too many elements", ErrorCode::kLimitExceeded);
  if (!FitsQuantization(known, quantizations_[input].get()))
    return make_shape_error(fmt::format("axis {} must match the {} per-channel scales", quantizations_[input]->axis,
                                        quantizations_[input]->scales.size()));
  return {};
}

Status InputRules::CheckNamesAgree(std::span<const Extents> shapes) const {
  std::map<std::string_view, std::pair<size_t, size_t>> first_uses;
  for (size_t input = 0; input < shapes.size(); ++input) {
    for (size_t axis = 0; has_rank_[input] && axis < shapes[input].size(); ++axis) {
      const std::string& name = declarations_[input].axes[axis].name;
      if (name.empty() || shapes[input][axis] == kUnknown) continue;
      const auto [first_input, first_axis] = first_uses.try_emplace(name, input, axis).first->second;
      if (shapes[first_input][first_axis] == shapes[input][axis]) continue;
      return MakeInvalidInputError(
          "'{}' is {} on axis {} of input {}, but {} on axis {} of input {}. They are declared equal.", name,
          shapes[first_input][first_axis], first_axis, QuoteName(inputs_[first_input].name), shapes[input][axis], axis,
          QuoteName(inputs_[input].name));
    }
  }
  return {};
}

}  // namespace tenon
