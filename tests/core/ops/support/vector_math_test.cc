#include "core/ops/support/vector_math.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

namespace tenon::vector_math {
namespace {

using Limits = std::numeric_limits<float>;

// Floats of every magnitude, and an odd number of them.
std::vector<float> MakeArguments() {
  std::vector<float> x = {0.0F, -0.0F, 0.5F, 2.5F, Limits::infinity(), -Limits::infinity(), Limits::max()};
  for (uint64_t bits = 1; bits <= UINT32_MAX; bits += 65'537)
    x.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  x.resize(x.size() | 1);
  return x;
}

struct Accuracy {
  const char* name;
  Function function;
  double (*exact)(double);
  double ulps;
  double absolute = Limits::min();  // Added to the ulp tolerance.
};

double ExactGeluByTanh(double x) { return x / (1 + std::exp(-std::sqrt(8 / M_PI) * (x + 0.044715 * x * x * x))); }

TEST(VectorMath, MeetsUlpBoundsOverFloatRange) {
  const Accuracy rows[] = {
      {"ceil", Ceil, std::ceil, 0},
      {"floor", Floor, std::floor, 0},
      {"round", Round, std::nearbyint, 0},
      {"sqrt", Sqrt, std::sqrt, 1},
      {"rsqrt", ReciprocalSqrt, [](double x) { return 1 / std::sqrt(x); }, 2},
      {"exp", Exp, std::exp, 2},
      {"log", Log, std::log, 4},
      {"sin", Sin, std::sin, 4, 1e-9},
      {"cos", Cos, std::cos, 4, 1e-9},
      {"tanh", Tanh, std::tanh, 4},
      {"logistic", Logistic, [](double x) { return 1 / (1 + std::exp(-x)); }, 4},
      {"elu", Elu, [](double x) { return x < 0 ? std::expm1(x) : x; }, 4},
      {"gelu", Gelu, [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; }, 8, 1e-9},
      {"gelu by tanh", GeluByTanh, ExactGeluByTanh, 8, 1e-9},
  };
  const std::vector<float> x = MakeArguments();
  std::vector<float> y(x.size());
  for (const Accuracy& row : rows) {
    row.function(x, y);
    for (size_t i = 0; i < x.size(); ++i) {
      const double exact = row.exact(x[i]);
      const bool is_same = y[i] == static_cast<float>(exact) || (std::isnan(exact) && std::isnan(y[i]));
      const double allowed = row.ulps * Limits::epsilon() * std::abs(exact) + row.absolute;
      if (is_same || (std::isfinite(exact) && std::abs(y[i] - exact) <= allowed)) continue;
      ADD_FAILURE() << row.name << "(" << x[i] << ") is " << y[i] << ", not " << exact;
      break;
    }
  }
}

}  // namespace
}  // namespace tenon::vector_math
