#include "core/export/serialize.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <map>
#include <new>

#include "core/base/memory.h"
#include "core/export/kernel_table.h"
#include "core/export/options_writer.h"
#include "core/ops/quantization.h"

namespace tenon::exporter {
namespace {

using flatbuffers::Offset;

constexpr size_t kConstantAlignment = 16;

// FlatBuffers fills a block from its end, so the padding follows the model.
class PaddedAllocator : public flatbuffers::Allocator {
 public:
  uint8_t* allocate(size_t size) override {
    auto* block = static_cast<uint8_t*>(operator new(size + kHostPadding, std::align_val_t(kHostAlignment)));
    std::memset(block + size, 0, kHostPadding);
    return block;
  }
  void deallocate(uint8_t* block, size_t /*size*/) override {
    operator delete(block, std::align_val_t(kHostAlignment));
  }
};

size_t GetConstantBytes(const Tensor& tensor) {
  return tensor.decoded_from == kOmitted ? tensor.data.size() : ElementCount(ExtentsView(tensor.dims)) * sizeof(float);
}

// An upper bound, so that the buffer is allocated once.
size_t EstimateFileBytes(const Model& model) {
  constexpr size_t kTableBytes = 320;
  size_t bytes = 4 * kTableBytes;
  std::vector<bool> is_counted(model.tensors.size());
  for (const Operator& op : model.operators) {
    bytes += 2 * kTableBytes + op.op.size() + op.attributes.Text("custom_options").size();
    for (const auto& operands : {std::span(op.inputs), std::span(op.outputs)}) {
      for (const TensorIndex index : operands) {
        if (index == kOmitted || is_counted[index]) continue;
        is_counted[index] = true;
        const Tensor& tensor = model.tensors[index];
        bytes += kTableBytes + GetConstantBytes(tensor) + tensor.scales.size() * (tensor.block_size > 0 ? 2 : 12);
      }
    }
  }
  if (bytes < FLATBUFFERS_MAX_BUFFER_SIZE - (size_t{1} << 24)) return bytes;
  ThrowUnsupported("the .tflite model would have {} bytes; the format's limit is 2 GiB", bytes);
}

class Serializer {
 public:
  explicit Serializer(const Model& model)
      : model_(model),
        writer_(EstimateFileBytes(model), new PaddedAllocator, /*own_allocator=*/true, kHostAlignment),
        file_indices_(model.tensors.size(), kOmitted) {
    writer_.Align(kHostAlignment);
    buffers_.push_back(schema::CreateBuffer(writer_));
  }

  flatbuffers::DetachedBuffer Serialize() {
    const auto write_ports = [&](const std::vector<TensorIndex>& ports, std::string_view prefix) {
      for (size_t i = 0; i < ports.size(); ++i) GetOrWriteTensor(ports[i], fmt::format("{}_{}", prefix, i));
      return WriteOperands(ports);
    };
    const auto inputs = write_ports(model_.inputs, "input");
    const auto outputs = write_ports(model_.outputs, "output");
    std::vector<Offset<schema::Operator>> operators;
    operators.reserve(model_.operators.size());
    for (const Operator& op : model_.operators) operators.push_back(WriteOperator(op));
    const auto tensors = writer_.CreateVector(tensors_);
    const auto operator_list = writer_.CreateVector(operators);
    const std::vector subgraphs = {
        schema::CreateSubgraph(writer_, tensors, inputs, outputs, operator_list, writer_.CreateString("main"))};
    constexpr uint32_t kSchemaVersion = 3;
    writer_.Finish(schema::CreateModelDirect(writer_, kSchemaVersion, &codes_, &subgraphs, "Tenon", &buffers_), "TFL3");
    return writer_.Release();
  }

 private:
  // `fill` gets the buffer's bytes to write.
  template <class Fill>
  uint32_t WriteBuffer(size_t bytes, const Fill& fill) {
    writer_.ForceVectorAlignment(bytes, 1, kConstantAlignment);
    uint8_t* data = nullptr;
    const auto vector = writer_.CreateUninitializedVector(bytes, &data);
    fill(reinterpret_cast<std::byte*>(data));
    buffers_.push_back(schema::CreateBuffer(writer_, vector));
    return static_cast<uint32_t>(buffers_.size() - 1);
  }

  uint32_t WriteConstant(const Tensor& tensor) {
    return WriteBuffer(GetConstantBytes(tensor), [&](std::byte* data) {
      if (tensor.decoded_from == kOmitted) {
        std::ranges::copy(tensor.data, data);
        return;
      }
      const Tensor& stored = model_.tensors[tensor.decoded_from];
      const Quantization quantization = {{std::from_range, stored.scales},
                                         {std::from_range, stored.zero_points},
                                         stored.quantized_axis,
                                         stored.block_size};
      const TensorView view = {static_cast<DataType>(stored.type), ExtentsView(stored.dims), stored.data.data(),
                               stored.is_quantized() ? &quantization : nullptr};
      ToFloat(view, 0, std::span(reinterpret_cast<float*>(data), view.count()));
    });
  }

  Offset<schema::Quantization> WriteQuantization(const Tensor& tensor) {
    if (!tensor.is_quantized()) return 0;
    if (tensor.block_size == 0) {
      const std::vector<float> scales(std::from_range, tensor.scales);
      const std::vector<int64_t> zero_points(std::from_range, tensor.zero_points);
      return schema::CreateQuantizationDirect(writer_, nullptr, nullptr, &scales, &zero_points,
                                              schema::QuantizationDetails::NONE, 0,
                                              scales.size() > 1 ? tensor.quantized_axis : 0);
    }
    Dims dims = tensor.dims;
    dims.back() /= tensor.block_size;
    const uint32_t buffer = WriteBuffer(tensor.scales.size() * sizeof(uint16_t), [&](std::byte* data) {
      FromFloat(tensor.scales, {DataType::kFloat16, ExtentsView(dims), data}, 0);
    });
    const int32_t scales = WriteTensor({.type = TENON_FLOAT16, .dims = dims}, buffer, "");
    const auto details = schema::CreateBlockwise(writer_, scales, /*zero_points=*/-1, tensor.block_size);
    return schema::CreateQuantization(writer_, 0, 0, 0, 0, schema::QuantizationDetails::Blockwise, details.Union());
  }

  int32_t WriteTensor(const Tensor& tensor, uint32_t buffer, std::string name) {
    std::vector<int32_t> shape;
    std::vector<int32_t> signature;
    for (const int64_t dim : tensor.dims) {
      const int64_t extent = dim < 0 ? model_.placeholder_extent : dim;
      if (extent > std::numeric_limits<int32_t>::max()) {
        ThrowUnsupported("a dimension is {}; the .tflite format's limit is 2^31 - 1", extent);
      }
      shape.push_back(static_cast<int32_t>(extent));
      signature.push_back(dim < 0 ? -1 : shape.back());
    }
    const Offset<schema::Quantization> quantization = WriteQuantization(tensor);
    if (name.empty()) name = fmt::format("tensor_{}", tensors_.size());
    tensors_.push_back(schema::CreateTensorDirect(writer_, &shape, static_cast<schema::TensorType>(tensor.type), buffer,
                                                  name.c_str(), quantization, /*is_variable=*/false, /*sparsity=*/0,
                                                  signature == shape ? nullptr : &signature, /*has_rank=*/true));
    return static_cast<int32_t>(tensors_.size() - 1);
  }

  int32_t GetOrWriteTensor(TensorIndex index, std::string name) {
    if (index == kOmitted) return -1;
    if (file_indices_[index] == kOmitted) {
      const Tensor& tensor = model_.tensors[index];
      file_indices_[index] = WriteTensor(tensor, tensor.is_constant ? WriteConstant(tensor) : 0, std::move(name));
    }
    return file_indices_[index];
  }

  Offset<flatbuffers::Vector<int32_t>> WriteOperands(std::vector<TensorIndex> operands) {
    for (TensorIndex& operand : operands) operand = GetOrWriteTensor(operand, "");
    return writer_.CreateVector(operands);
  }

  uint32_t GetOrWriteCode(const Operator& op) {
    const auto [entry, is_new] = code_indices_.try_emplace({op.op, op.version}, codes_.size());
    if (!is_new) return entry->second;
    const bool is_custom = FindKernel(op.op) == nullptr;
    const schema::Builtin code = is_custom ? schema::Builtin::CUSTOM : *FindBuiltinCode(op.op);
    const auto short_code = static_cast<int8_t>(std::min(code, schema::Builtin::PLACEHOLDER_FOR_GREATER_OP_CODES));
    codes_.push_back(schema::CreateOperatorCodeDirect(
        writer_, short_code, is_custom ? std::string(op.op).c_str() : nullptr, op.version, code));
    return entry->second;
  }

  Offset<schema::Operator> WriteOperator(const Operator& op) {
    const uint32_t code_index = GetOrWriteCode(op);
    const auto inputs = WriteOperands(op.inputs);
    const auto outputs = WriteOperands(op.outputs);
    const bool is_custom = FindKernel(op.op) == nullptr;
    const OptionsTable options = is_custom ? OptionsTable() : WriteOptions(writer_, "tenon.schema.Options", op);
    const OptionsTable more_options =
        is_custom ? OptionsTable() : WriteOptions(writer_, "tenon.schema.MoreOptions", op);
    Offset<flatbuffers::Vector<uint8_t>> custom_options;
    if (const std::string_view bytes = op.attributes.Text("custom_options"); !bytes.empty()) {
      writer_.ForceVectorAlignment(bytes.size(), 1, kConstantAlignment);
      custom_options = writer_.CreateVector(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    }
    schema::OperatorBuilder table(writer_);
    table.add_code_index(code_index);
    table.add_inputs(inputs);
    table.add_outputs(outputs);
    table.add_options_type(static_cast<schema::Options>(options.member));
    table.add_options(options.table);
    table.add_more_options_type(static_cast<schema::MoreOptions>(more_options.member));
    table.add_more_options(more_options.table);
    table.add_custom_options(custom_options);
    return table.Finish();
  }

  const Model& model_;
  flatbuffers::FlatBufferBuilder writer_;
  std::vector<int32_t> file_indices_;  // Of each of the model's tensors.
  std::vector<Offset<schema::Tensor>> tensors_;
  std::vector<Offset<schema::Buffer>> buffers_;
  std::vector<Offset<schema::OperatorCode>> codes_;
  std::map<std::pair<std::string_view, int>, uint32_t> code_indices_;
};

}  // namespace

flatbuffers::DetachedBuffer SerializeModel(const Model& model) { return Serializer(model).Serialize(); }

}  // namespace tenon::exporter
