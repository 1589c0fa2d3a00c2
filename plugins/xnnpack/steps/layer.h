// Types shared by the steps that run a convolution, pool or matrix multiplication.
#pragma once

#include <utility>

#include "highway/kernels/kernels.h"
#include "steps/copy.h"
#include "steps/operands.h"
#include "steps/step.h"

namespace tenon::xnnpack {

inline Element GetElementType(Tensor tensor) {
  return IsFloat(tensor) ? Element::kFloat : tensor.type() == TENON_INT8 ? Element::kInt8 : Element::kUint8;
}

inline ElementFormat GetElementFormat(Tensor tensor) {
  if (IsFloat(tensor)) return {};
  const float min = tensor.type() == TENON_INT8 ? -128 : 0;
  return {GetElementType(tensor), tensor.scales()[0], static_cast<float>(tensor.zero_points()[0]), min, min + 255};
}

// One node and its fused epilogue. For 8-bit outputs, values are in units of the output scale.
struct Layer {
  uint32_t node;
  int32_t input, output;
  int32_t addend = -1;
  Element element;
  int32_t input_zero_point = 0;
  bool is_matrix = false;  // Its operands are rows, not images.
  int64_t channels;        // Of the output.
  const float* bias;
  ActivationBounds bounds;
  QuantizedAddition addition = {};

  Epilogue MakeEpilogue(void* data, const void* addend_data = nullptr) const {
    return {data, element, channels, bias, addend_data, bounds.min, bounds.max, &addition};
  }
  Epilogue MakeOutputEpilogue(const Memory& memory) const {
    return MakeEpilogue(memory.data<void>(output), memory.data<void>(addend));
  }
};

// A half-open range of image rows.
struct RowRange {
  int64_t begin, end;

  int64_t count() const { return end - begin; }
};

// A convolution at one size.
struct Geometry {
  Geometry() = default;
  Geometry(const Layer& layer, Graph sized) : Geometry(sized.node(layer.node)) {}
  explicit Geometry(Node node) : window(GetWindow(node)) {
    const Tensor image = GetLayerInput(node);
    if (image.count() == 0) DeclineShape(node, "the input is empty; expected at least 1 element");
    const int32_t zero_point = IsFloat(image) ? 0 : image.zero_points()[0];
    images = {nullptr, GetElementType(image), zero_point, image.dim(1), image.dim(2), image.dim(3)};
    output = {window.height.output_size, window.width.output_size, window.height.padding_before,
              window.width.padding_before};
    batch = node.output().dim(0);
  }

  static Geometry FromRowCount(int64_t rows) {
    Geometry geometry;
    geometry.output = {.height = 1, .width = rows};
    geometry.batch = 1;
    return geometry;
  }

  int64_t pixels() const { return batch * output.height * output.width; }
  Images BindImages(const void* data) const {
    Images located = images;
    located.data = data;
    return located;
  }

  // The input rows that `output_rows` read.
  RowRange GetInputRows(RowRange output_rows) const {
    const auto get_top_row = [&](int64_t line) { return line * window.height.stride - output.top; };
    const int64_t begin = std::clamp<int64_t>(get_top_row(output_rows.begin), 0, images.height);
    return {begin,
            std::clamp(get_top_row(output_rows.end - 1) + window.height.effective_filter_size(), begin, images.height)};
  }

  // The convolution that computes only `output_rows` of one image, from only their input rows.
  Geometry GetTileGeometry(RowRange output_rows) const {
    const RowRange input_rows = GetInputRows(output_rows);
    Geometry tile = *this;
    tile.batch = 1;
    tile.images.height = input_rows.count();
    tile.output.height = output_rows.count();
    tile.output.top += input_rows.begin - output_rows.begin * window.height.stride;
    return tile;
  }

  // Copies `count` pixels of one row, any of which may lie in the padding. Returns the end of what it wrote.
  std::byte* CopyPadded(const void* data, int64_t image, int64_t y, int64_t x, int64_t count, std::byte* to) const {
    const int64_t pixel_bytes = images.channels * GetElementSize(images.element);
    const int64_t width = y >= 0 && y < images.height ? images.width : 0, end = x + count;
    const int64_t inside = std::clamp<int64_t>(0, x, end), outside = std::clamp(width, inside, end);
    const auto padding = static_cast<std::byte>(images.zero_point);
    to = std::fill_n(to, (inside - x) * pixel_bytes, padding);
    if (outside > inside) {
      const int64_t pixel = (image * images.height + y) * width + inside;
      to = CopyBytes(static_cast<const std::byte*>(data) + pixel * pixel_bytes, (outside - inside) * pixel_bytes, to);
    }
    return std::fill_n(to, (end - outside) * pixel_bytes, padding);
  }

  Window window;
  Images images = {};
  OutputGeometry output = {};
  int64_t batch = 0;
};

// Assigns offsets in a worker's scratch. Each part is aligned, and padded by one vector.
class ScratchLayout {
 public:
  int64_t Add(int64_t bytes) { return std::exchange(size_, size_ + RoundUp(bytes + 64, 64)); }
  int64_t size() const { return size_; }

 private:
  int64_t size_ = 0;
};

}  // namespace tenon::xnnpack
