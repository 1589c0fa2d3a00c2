#include "core/infer/declaration_check.h"

#include <algorithm>
#include <ranges>

#include "core/base/errors.h"
#include "core/infer/infer.h"

namespace tenon {
namespace {

enum class Direction : uint8_t { kGrow, kShrink };

// The extents that `axis` has in `direction`, not counting the stored one. Empty if `low` exceeds `high`. An extent of
// 1 broadcasts against any other, so it counts only if no other is smaller than the stored one.
Interval GetChangedRange(const OpenedAxis& axis, Direction direction) {
  const auto stored = static_cast<double>(axis.stored_size);
  const auto max_size = static_cast<double>(axis.max_size);
  if (direction == Direction::kGrow) return {stored + 1, max_size};
  const double high = std::min(stored - 1, max_size);
  return {high > 1 ? 2.0 : 1.0, high};
}

bool CanChange(const OpenedAxis& axis, Direction direction) {
  const Interval range = GetChangedRange(axis, direction);
  return range.low <= range.high;
}

class OpenedAxisChecker {
 public:
  OpenedAxisChecker(const Graph& graph, std::vector<OpenedAxis> axes, const Limits& limits)
      : graph_(graph), axes_(std::move(axes)), limits_(limits) {}

  // Returns the first axis that cannot vary, with the error of the node that fixes it.
  std::optional<std::pair<OpenedAxis, Error>> FindFixedAxis() const {
    // Most declarations are valid, and one inference then clears all their axes.
    std::vector<OpenedAxis> suspects = axes_;
    for (const Direction direction : {Direction::kGrow, Direction::kShrink}) {
      const auto can_change = [&](const OpenedAxis& axis) { return CanChange(axis, direction); };
      const std::vector<OpenedAxis> changed(std::from_range, std::views::filter(suspects, can_change));
      if (!changed.empty() && !FindConflict(changed, direction)) std::erase_if(suspects, can_change);
    }
    for (const OpenedAxis& axis : suspects) {
      if (std::optional<Error> conflict = FindConflictInEachDirection(axis)) return std::pair(axis, *conflict);
    }
    return std::nullopt;
  }

 private:
  std::optional<Error> FindConflictInEachDirection(const OpenedAxis& axis) const {
    std::optional<Error> first_conflict;
    for (const Direction direction : {Direction::kGrow, Direction::kShrink}) {
      if (!CanChange(axis, direction)) continue;
      const std::optional<Error> conflict = FindConflict({&axis, 1}, direction);
      if (!conflict) return std::nullopt;
      if (!first_conflict) first_conflict = conflict;
    }
    return first_conflict;
  }

  // Infers shapes again with narrower ranges for the symbols. A shape rule fails only if it fails in all of the range.
  std::optional<Error> FindConflict(std::span<const OpenedAxis> changed, Direction direction) const {
    const std::map<std::string, Interval> ranges = GetSymbolRanges(changed, direction);
    Graph graph = graph_;
    for (const TensorId id : graph.inputs) {
      if (!graph.tensors[id].shape) continue;
      for (Dim& dim : *graph.tensors[id].shape) {
        if (dim.is_constant()) continue;
        const std::string name = dim.ToString();
        const Interval nonempty = {std::min(1.0, dim.range().high), dim.range().high};
        dim = Dim::Symbol(name, ranges.contains(name) ? ranges.at(name) : nonempty);
      }
    }
    Symbols symbols;
    const Status status = Inference{.symbols = symbols,
                                    .limits = limits_,
                                    .requires_every_branch = false,
                                    .assume_stored_variable_shapes = false}
                              .Infer(graph);
    if (status.ok() || status.error().code == ErrorCode::kLimitExceeded) return std::nullopt;
    return status.error();
  }

  // No other opened axis of the same input may change in the opposite direction. Otherwise [n,h,w] would pass a
  // RESHAPE that fixes only its element count, and that mixes samples or rows at any other shape.
  std::map<std::string, Interval> GetSymbolRanges(std::span<const OpenedAxis> changed, Direction direction) const {
    std::map<std::string, Interval> ranges;
    for (const OpenedAxis& axis : changed) ranges.try_emplace(GetSymbolName(axis), GetChangedRange(axis, direction));
    for (const OpenedAxis& axis : axes_) {
      if (!std::ranges::contains(changed, axis.input, &OpenedAxis::input) || axis.stored_size == 0) continue;
      const auto stored = static_cast<double>(std::min(axis.stored_size, axis.max_size));
      ranges.try_emplace(GetSymbolName(axis), direction == Direction::kGrow
                                                  ? Interval{stored, static_cast<double>(axis.max_size)}
                                                  : Interval{std::min(1.0, stored), stored});
    }
    return ranges;
  }

  std::string GetSymbolName(const OpenedAxis& axis) const {
    return (*graph_.tensors[graph_.inputs[axis.input]].shape)[axis.axis].ToString();
  }

  const Graph& graph_;
  const std::vector<OpenedAxis> axes_;
  const Limits& limits_;
};

}  // namespace

Status CheckOpenedAxes(const Graph& graph, const InputRules& rules, const Limits& limits, bool can_batch) {
  const auto fixed = OpenedAxisChecker(graph, rules.ListOpenedAxes(), limits).FindFixedAxis();
  if (!fixed) return {};
  const auto& [axis, conflict] = *fixed;
  const bool is_batch_axis = can_batch && axis.axis == 0 && axis.stored_size == 1;
  return MakeInvalidInputError("{}, but the graph does not let axis {} vary from {}. At other sizes: {}{} {}",
                               rules.DescribeDeclaration(axis.input), axis.axis, axis.stored_size, conflict.message,
                               conflict.message.ends_with('.') ? "" : ".",
                               is_batch_axis
                                   ? "To run several samples at once, set the option `batched`, or pass --batched."
                                   : "Declare that axis fixed, or export the model with a dynamic one.");
}

}  // namespace tenon
