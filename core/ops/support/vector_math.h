// Functions of many floats at once. They are right to a few ulp, and for NaNs, infinities and huge arguments.
#pragma once

#include <span>

namespace tenon::vector_math {

// `x` and `y` are equally long. They may be the same span, but must not overlap otherwise.
using Function = void (*)(std::span<const float> x, std::span<float> y);

void Ceil(std::span<const float> x, std::span<float> y);
void Floor(std::span<const float> x, std::span<float> y);
void Round(std::span<const float> x, std::span<float> y);  // Ties go to the even neighbour.
void Sqrt(std::span<const float> x, std::span<float> y);
void ReciprocalSqrt(std::span<const float> x, std::span<float> y);
void Exp(std::span<const float> x, std::span<float> y);
void Log(std::span<const float> x, std::span<float> y);
void Sin(std::span<const float> x, std::span<float> y);
void Cos(std::span<const float> x, std::span<float> y);
void Tanh(std::span<const float> x, std::span<float> y);
void Logistic(std::span<const float> x, std::span<float> y);
void Elu(std::span<const float> x, std::span<float> y);
void Gelu(std::span<const float> x, std::span<float> y);
void GeluByTanh(std::span<const float> x, std::span<float> y);

}  // namespace tenon::vector_math
