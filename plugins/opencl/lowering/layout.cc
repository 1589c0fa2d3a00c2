#include "lowering/layout.h"

#include "lowering/loops.h"

namespace tenon::opencl {
namespace {

void AddCopy(LaunchListBuilder& builder, const Loops& loops, Operand from, Operand to) {
  const auto [nest, items] = VectorizeLoops(loops);
  builder.Add(kCopy, items, nest, {from, to});
}

// Fills with zeros if `value` is left out.
void FillTensor(LaunchListBuilder& builder, Tensor tensor, Tensor value) {
  AddCopy(builder, Loops().AddOuterLoop(tensor.count(), {0, 1}), builder.GetOperand(value), builder.GetOperand(tensor));
}

// Fills the node's output from a strided view of its first input.
void CopyView(LaunchListBuilder& builder, Node node, DimsView extents, DimsView strides, int64_t offset = 0) {
  AddCopy(builder, Loops(extents, strides, GetDenseStrides(extents)), builder.GetOperand(node.input(0)) + offset,
          builder.GetOperand(node.output()));
}

// For each index before the axis, each segment occupies a contiguous range of `whole`, in order.
void CopySegments(LaunchListBuilder& builder, Node node, Tensor whole, bool is_concatenation) {
  const int64_t rows = CountElements(whole.dims().first(node.Resolved("axis")[0]));
  const int64_t row_length = whole.count() / rows;
  Operand in_whole = builder.GetOperand(whole);
  for (size_t i = 0; i < (is_concatenation ? node.inputs() : node.outputs()).size(); ++i) {
    const Tensor segment = is_concatenation ? node.input(i) : node.output(i);
    const int64_t run = segment.count() / rows;
    if (is_concatenation) {
      AddCopy(builder, Loops().AddOuterLoop(run, {1, 1}).AddOuterLoop(rows, {run, row_length}),
              builder.GetOperand(segment), in_whole);
    } else {
      AddCopy(builder, Loops().AddOuterLoop(run, {1, 1}).AddOuterLoop(rows, {row_length, run}), in_whole,
              builder.GetOperand(segment));
    }
    in_whole = in_whole + run;
  }
}

// Copies the input to the middle of the padded output, and returns its position there.
Operand CopyInterior(LaunchListBuilder& builder, Node node) {
  const Tensor input = node.input(0);
  const Dims strides = GetDenseStrides(node.output().dims());
  Operand corner = builder.GetOperand(node.output());
  for (int axis = 0; axis < input.rank(); ++axis) corner = corner + node.Resolved("padding")[2 * axis] * strides[axis];
  AddCopy(builder, Loops(input.dims(), GetDenseStrides(input.dims()), strides), builder.GetOperand(input), corner);
  return corner;
}

}  // namespace

void LowerReshape(LaunchListBuilder& builder, Node node) { builder.AliasTensor(node.output(), node.input(0)); }

void LowerSlice(LaunchListBuilder& builder, Node node) {
  const DimsView begin = node.Resolved("begin"), step = node.Resolved("step"), count = node.Resolved("count");
  Dims strides = GetDenseStrides(node.input(0).dims());
  const int64_t offset = std::inner_product(begin.begin(), begin.end(), strides.begin(), int64_t{0});
  for (size_t axis = 0; axis < strides.size(); ++axis) strides[axis] *= count[axis] > 1 ? step[axis] : 0;
  CopyView(builder, node, count, strides, offset);
}

void LowerReverse(LaunchListBuilder& builder, Node node) {
  const DimsView dims = node.input(0).dims();
  Dims strides = GetDenseStrides(dims);
  int64_t offset = 0;
  for (const int64_t axis : node.Resolved("axes")) {
    offset += (dims[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  CopyView(builder, node, dims, strides, offset);
}

void LowerTranspose(LaunchListBuilder& builder, Node node) {
  const DimsView dims = node.output().dims();
  const Dims dense = GetDenseStrides(node.input(0).dims());
  Dims strides;
  for (const int64_t axis : node.Resolved("permutation")) strides.push_back(dense[axis]);

  Loops matrices(dims, strides, GetDenseStrides(dims));
  const Loops::Loop written = matrices.ExtractLoop(0);
  const auto loops = matrices.loops();
  const auto dense_loop = std::ranges::find_if(loops, [](const Loops::Loop& loop) { return loop.strides[0] == 1; });
  if (loops.empty()) return LowerReshape(builder, node);
  if (dense_loop == loops.end()) return CopyView(builder, node, dims, strides);
  const Loops::Loop read = matrices.ExtractLoop(static_cast<int>(dense_loop - loops.begin()));
  builder.Add(kTranspose, matrices.CountIterations() * CountVectors(read.extent) * CountVectors(written.extent),
              TransposeParameters{MakeAxis(read), MakeAxis(written), MakeLoopNest(matrices)},
              {builder.GetOperand(node.input(0)), builder.GetOperand(node.output())});
}

void LowerConcatenation(LaunchListBuilder& builder, Node node) { CopySegments(builder, node, node.output(), true); }

void LowerSplit(LaunchListBuilder& builder, Node node) {
  CopySegments(builder, node, node.input(node.op() == "SPLIT" ? 1 : 0), false);
}

// Each axis of the output is a count of repeats, then the input's axis.
void LowerTile(LaunchListBuilder& builder, Node node) {
  const Tensor input = node.input(0), output = node.output();
  Dims extents, strides;
  for (int axis = 0; axis < output.rank(); ++axis) {
    const int64_t stride = plugin::GetBroadcastStride(input.dims(), axis - output.rank());
    const int64_t extent = stride == 0 ? 1 : input.dim(axis - output.rank());
    extents.insert(extents.end(), {output.dim(axis) / extent, extent});
    strides.insert(strides.end(), {0, stride});
  }
  CopyView(builder, node, extents, strides);
}

void LowerFill(LaunchListBuilder& builder, Node node) { FillTensor(builder, node.output(), node.input(1)); }

void LowerPad(LaunchListBuilder& builder, Node node) {
  FillTensor(builder, node.output(), node.input(2));
  CopyInterior(builder, node);
}

// Grows the filled box one axis at a time, so that corners are mirrored from borders.
void LowerMirrorPad(LaunchListBuilder& builder, Node node) {
  const int64_t edge_offset = node.Text("mode", "REFLECT") == "REFLECT" ? 1 : 0;
  const Dims strides = GetDenseStrides(node.output().dims());
  Dims box(node.input(0).dims().begin(), node.input(0).dims().end());
  Operand corner = CopyInterior(builder, node);
  for (size_t axis = box.size(); axis-- > 0;) {
    const int64_t before = node.Resolved("padding")[2 * axis], after = node.Resolved("padding")[2 * axis + 1];
    const int64_t extent = box[axis], stride = strides[axis];
    Dims backwards = strides;
    backwards[axis] = -stride;
    const auto mirror = [&](int64_t width, int64_t from, int64_t to) {
      box[axis] = width;
      AddCopy(builder, Loops(box, backwards, strides), corner + from * stride, corner + to * stride);
    };
    mirror(before, before - 1 + edge_offset, -before);
    mirror(after, extent - 1 - edge_offset, extent);
    box[axis] = before + extent + after;
    corner = corner + -before * stride;
  }
}

// Either way, this swaps the block's height with the count of blocks in a row.
void LowerBlockShuffle(LaunchListBuilder& builder, Node node) {
  const bool is_space_to_depth = node.op() == "SPACE_TO_DEPTH";
  const Tensor deep = is_space_to_depth ? node.output() : node.input(0);
  const int64_t block = node.Int("block_size"), run = deep.dim(3) / block;
  const int64_t inner = is_space_to_depth ? block : deep.dim(2), outer = is_space_to_depth ? deep.dim(2) : block;
  CopyView(builder, node, Dims{deep.dim(0) * deep.dim(1), outer, inner, run},
           Dims{outer * inner * run, run, outer * run, 1});
}

void LowerGather(LaunchListBuilder& builder, Node node) {
  const bool is_lookup = node.op() == "EMBEDDING_LOOKUP";
  const Tensor table = node.input(is_lookup ? 1 : 0), indices = node.input(is_lookup ? 0 : 1);
  const int64_t axis = is_lookup ? 0 : node.Resolved("axis")[0];
  const int64_t batch_axes = node.Int("batch_dims") + (node.Int("batch_dims") < 0 ? indices.rank() : 0);
  const GatherParameters parameters = {
      .tables = CountElements(table.dims().subspan(batch_axes, axis - batch_axes)),
      .rows = table.dim(static_cast<int>(axis)),
      .length = CountElements(table.dims().subspan(axis + 1)),
      .index_count = CountElements(indices.dims().subspan(batch_axes)),
      .index_words = indices.type() == TENON_INT64 ? 2 : 1,
      .error_code = builder.RegisterError(std::string(node.op()) + ": '" + std::string(indices.name()) +
                                          "' has an index out of range; expected at least 0, and less than " +
                                          std::to_string(table.dims()[axis]))};
  builder.Add(kGather, node.output().count() / parameters.length * CountVectors(parameters.length), parameters,
              {builder.GetOperand(table),
               builder.GetOperand(indices),
               builder.GetOperand(node.output()),
               {Operand::Space::kErrorCode}});
}

}  // namespace tenon::opencl
