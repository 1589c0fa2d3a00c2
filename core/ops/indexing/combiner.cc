#include "core/ops/indexing/combiner.h"

#include <algorithm>
#include <functional>
#include <string_view>
#include <utility>

#include "core/base/text.h"
#include "core/ops/support/activation.h"
#include "core/ops/support/scalar_math.h"

namespace tenon::ops {
namespace {

using enum Combiner;

constexpr std::pair<std::string_view, Combiner> kBodies[] = {
    {"ADD", kAdd},         {"STABLEHLO_ADD", kAdd},         {"MUL", kMultiply},    {"STABLEHLO_MULTIPLY", kMultiply},
    {"MINIMUM", kMinimum}, {"STABLEHLO_MINIMUM", kMinimum}, {"MAXIMUM", kMaximum}, {"STABLEHLO_MAXIMUM", kMaximum},
    {"LOGICAL_AND", kAnd}, {"STABLEHLO_AND", kAnd},         {"LOGICAL_OR", kOr},   {"STABLEHLO_OR", kOr},
};

struct Replace {
  template <class T>
  T operator()(T /*accumulated*/, T update) const {
    return update;
  }
};

// Also applies to numbers: nonzero is true.
template <class Function>
struct Logical {
  template <class T>
  T operator()(T accumulated, T update) const {
    return static_cast<T>(Function()(accumulated != T{}, update != T{}));
  }
};

template <class Function, class T, class Total = T>
void CombineAlong(const std::byte* source, int64_t from, std::byte* target, int64_t to, const Loop& loop) {
  const T* __restrict update = reinterpret_cast<const T*>(source) + from;
  Total* __restrict accumulated = reinterpret_cast<Total*>(target) + to;
  if (loop.count == 1) {  // Scatters of single elements would spend their time setting up the loop.
    *accumulated = Function()(*accumulated, Total{*update});
    return;
  }
  for (int64_t i = 0; i < loop.count; ++i) {
    accumulated[i * loop.to_step] = Function()(accumulated[i * loop.to_step], Total{update[i * loop.from_step]});
  }
}

// In the order of the enumerators.
template <class T>
constexpr std::array kLoops = {CombineAlong<Replace, T>,
                               CombineAlong<scalar::Add, T>,
                               CombineAlong<scalar::Multiply, T>,
                               CombineAlong<scalar::Minimum, T>,
                               CombineAlong<scalar::Maximum, T>,
                               CombineAlong<Logical<std::logical_and<>>, T>,
                               CombineAlong<Logical<std::logical_or<>>, T>};

}  // namespace

Result<Combiner> GetBodyCombiner(const Node& node) {
  if (node.bodies.size() != 1)
    return MakeInvalidModelError("expected 1 body subgraph (the reduction function), but found {}", node.bodies.size());
  const Graph& body = *node.bodies[0];
  if (body.nodes.empty()) return kReplace;
  const Node& body_node = body.nodes[0];
  const auto* known = std::ranges::find(kBodies, body_node.op, &std::pair<std::string_view, Combiner>::first);
  if (body.nodes.size() > 1 || known == std::end(kBodies) ||
      !std::ranges::is_permutation(body_node.inputs, body.inputs) ||
      GetActivation(body_node.attributes) != Activation::kNone) {
    return MakeUnsupportedError(
        "body subgraph {} must be one sum, product, minimum, maximum, AND or OR of its two arguments",
        QuoteName(body.name));
  }
  return known->second;
}

Result<Accumulator> Accumulator::Create(const KernelContext& op, Combiner combiner, const TensorView& from,
                                        const MutableTensorView& to, int64_t max_terms) {
  if (to.type == DataType::kFloat32 && (combiner == kAdd || combiner == kMultiply) &&
      max_terms > scalar::kMaxSequentialTerms) {
    TENON_ASSIGN(const std::span totals, op.Scratch<double>(to.count()));
    std::ranges::copy(to.As<float>(), totals.begin());
    Accumulator accumulator(
        from.data, std::as_writable_bytes(totals).data(),
        combiner == kAdd ? CombineAlong<scalar::Add, float, double> : CombineAlong<scalar::Multiply, float, double>);
    accumulator.float_results_ = to.As<float>();
    return accumulator;
  }
  RunLoop run = nullptr;
  TENON_TRY(Combinable::Dispatch(to.type, [&]<class T>() {
    run = kLoops<T>[std::to_underlying(combiner)];
    return Status();
  }));
  return Accumulator(from.data, to.data, run);
}

void Accumulator::Run(int64_t from, int64_t to, const Loops& loops) const {
  if (loops.empty()) return Run(from, to, Loop{1, 0, 0});
  ForEachOffset({loops.data(), loops.size() - 1}, from, to,
                [&](int64_t source, int64_t target) { Run(source, target, loops.back()); });
}

void Accumulator::StoreResults() const {
  const std::span totals(reinterpret_cast<const double*>(to_), float_results_.size());
  std::ranges::transform(totals, float_results_.begin(), [](double total) { return static_cast<float>(total); });
}

}  // namespace tenon::ops
