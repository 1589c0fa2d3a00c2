// Bounding boxes and their intersection over union.
#pragma once

#include <algorithm>

namespace tenon::ops {

// Laid out as in a tensor of boxes.
struct Box {
  float top;
  float left;
  float bottom;
  float right;

  float area() const { return (bottom - top) * (right - left); }
};

inline float IntersectionOverUnion(const Box& a, const Box& b) {
  if (a.area() <= 0 || b.area() <= 0) return 0;
  const float height = std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0F);
  const float width = std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0F);
  const float intersection = height * width;
  return intersection / (a.area() + b.area() - intersection);
}

}  // namespace tenon::ops
