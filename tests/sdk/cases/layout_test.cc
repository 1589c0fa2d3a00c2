// Pins the layout of every struct in the plugin ABI, on 64-bit machines. A minor version may add fields at the end of a
// row, and a larger size with them. Any other change breaks the plugins that exist.
#include <gtest/gtest.h>

#include <cstddef>
#include <initializer_list>

#include "tenon/plugin_extensions.h"
#include "tenon/plugin_tflite.h"

namespace {

struct Field {
  const char* name;
  std::pair<size_t, size_t> actual;  // Offset and size.
  std::pair<size_t, size_t> expected;
};

void ExpectLayout(const char* name, size_t size, size_t expected_size, std::initializer_list<Field> fields) {
  EXPECT_EQ(size, expected_size) << name;
  for (const Field& field : fields) EXPECT_EQ(field.actual, field.expected) << name << "::" << field.name;
  // A later field could hide in padding at the end, without changing `struct_size`.
  const auto [offset, bytes] = std::data(fields)[fields.size() - 1].actual;
  EXPECT_EQ(offset + bytes, size) << name << " ends in padding, or in a field that is not pinned";
}

// NOLINTBEGIN(bugprone-sizeof-expression)
#define AT(field, offset, bytes)                                                              \
  Field {                                                                                     \
    #field, {offsetof(CheckedStruct, field), sizeof(CheckedStruct::field)}, { offset, bytes } \
  }
#define PIN(Struct, size, ...)                                  \
  {                                                             \
    using CheckedStruct = Struct;                               \
    ExpectLayout(#Struct, sizeof(Struct), size, {__VA_ARGS__}); \
  }

TEST(Abi, KeepsEveryStructsLayout) {
  PIN(TenonMessage, 512, AT(text, 0, 512));
  PIN(TenonTensor, 72, AT(name, 8, 8), AT(type, 16, 4), AT(flags, 20, 4), AT(dims, 24, 8), AT(rank, 32, 4),
      AT(quantized_axis, 36, 4), AT(data, 40, 8), AT(scales, 48, 8), AT(zero_points, 56, 8), AT(scale_count, 64, 4),
      AT(block_size, 68, 4));
  PIN(TenonAttribute, 32, AT(name, 8, 8), AT(values, 16, 8), AT(kind, 24, 4), AT(count, 28, 4));
  PIN(TenonNode, 72, AT(op, 8, 8), AT(inputs, 16, 8), AT(outputs, 24, 8), AT(input_count, 32, 4),
      AT(output_count, 36, 4), AT(attributes, 40, 8), AT(resolved, 48, 8), AT(attribute_count, 56, 4),
      AT(resolved_count, 60, 4), AT(flags, 64, 4), AT(composite, 68, 4));
  PIN(TenonGraph, 72, AT(tensors, 8, 8), AT(nodes, 16, 8), AT(composites, 24, 8), AT(inputs, 32, 8), AT(outputs, 40, 8),
      AT(tensor_count, 48, 4), AT(node_count, 52, 4), AT(composite_count, 56, 4), AT(input_count, 60, 4),
      AT(output_count, 64, 4), AT(reserved, 68, 4));
  PIN(TenonVerdicts, 24, AT(accept, 8, 8), AT(decline, 16, 8));
  PIN(TenonRequirement, 120, AT(kinds, 8, 16), AT(kind_count, 24, 4), AT(same_as_input, 28, 4), AT(bytes, 32, 8),
      AT(alignment, 40, 8), AT(padding, 48, 8), AT(strides, 56, 64));
  PIN(TenonRequirements, 32, AT(inputs, 8, 8), AT(outputs, 16, 8), AT(scratch, 24, 8));
  PIN(TenonBuffer, 40, AT(memory, 8, 8), AT(offset, 16, 8), AT(bytes, 24, 8), AT(kind, 32, 4), AT(reserved, 36, 4));
  PIN(TenonRegion, 32, AT(offset, 0, 8), AT(run_bytes, 8, 8), AT(run_count, 16, 8), AT(stride, 24, 8));
  PIN(TenonIo, 48, AT(inputs, 8, 8), AT(outputs, 16, 8), AT(scratch, 24, 8), AT(is_cancelled, 32, 8),
      AT(save_region, 40, 8));
  PIN(TenonHost, 80, AT(abi_major, 8, 4), AT(abi_minor, 12, 4), AT(log, 16, 8), AT(allocate, 24, 8), AT(release, 32, 8),
      AT(expand, 40, 8), AT(done_with, 48, 8), AT(find_weights, 56, 8), AT(create_weights, 64, 8),
      AT(find_extension, 72, 8));
  PIN(TenonTfliteRequest, 40, AT(graph, 8, 8), AT(nodes, 16, 8), AT(node_count, 24, 4), AT(flags, 28, 4),
      AT(placeholder_extent, 32, 8));
  PIN(TenonTfliteModel, 64, AT(data, 8, 8), AT(bytes, 16, 8), AT(inputs, 24, 8), AT(outputs, 32, 8),
      AT(operator_nodes, 40, 8), AT(input_count, 48, 4), AT(output_count, 52, 4), AT(operator_count, 56, 4),
      AT(reserved, 60, 4));
  PIN(TenonTfliteExtension, 32, AT(check_node, 8, 8), AT(create_model, 16, 8), AT(destroy_model, 24, 8));
  PIN(TenonWeightKey, 48, AT(tensors, 8, 8), AT(tensor_count, 16, 8), AT(layout, 24, 8), AT(layout_bytes, 32, 8),
      AT(flags, 40, 8));
  PIN(TenonThreads, 24, AT(worker_count, 8, 8), AT(parallel_for, 16, 8));
  PIN(TenonDeviceConfig, 48, AT(threads, 8, 8), AT(option_keys, 16, 8), AT(option_values, 24, 8),
      AT(option_count, 32, 4), AT(precision, 36, 4), AT(flags, 40, 8));
  PIN(TenonDeviceInfo, 32, AT(name, 8, 8), AT(driver, 16, 8), AT(kind, 24, 4), AT(flags, 28, 4));
  PIN(TenonDeviceList, 16, AT(add, 8, 8));
  PIN(TenonPlugin, 144, AT(abi_major, 8, 4), AT(abi_minor, 12, 4), AT(name, 16, 8), AT(version, 24, 8),
      AT(flags, 32, 8), AT(list_devices, 40, 8), AT(open_device, 48, 8), AT(close_device, 56, 8), AT(query, 64, 8),
      AT(compile, 72, 8), AT(destroy_program, 80, 8), AT(create_context, 88, 8), AT(destroy_context, 96, 8),
      AT(create_instance, 104, 8), AT(destroy_instance, 112, 8), AT(resize, 120, 8), AT(run, 128, 8),
      AT(find_extension, 136, 8));
  PIN(TenonMemoryExtension, 40, AT(allocate, 8, 8), AT(release, 16, 8), AT(upload, 24, 8), AT(download, 32, 8));
  PIN(TenonFenceExtension, 24, AT(submit, 8, 8), AT(wait, 16, 8));
  PIN(TenonWriter, 16, AT(append, 8, 8));
  PIN(TenonCacheExtension, 24, AT(save, 8, 8), AT(load, 16, 8));
  PIN(TenonCostExtension, 48, AT(operations_per_second, 8, 8), AT(bytes_per_second, 16, 8),
      AT(transfer_bytes_per_second, 24, 8), AT(seconds_per_node, 32, 8), AT(seconds_per_partition, 40, 8));
  PIN(TenonShape, 72, AT(dims, 0, 64), AT(rank, 64, 8));
  PIN(TenonOperatorExtension, 32, AT(names, 8, 8), AT(name_count, 16, 8), AT(infer, 24, 8));
  PIN(TenonStateExtension, 24, AT(get_updated_input, 8, 8), AT(copy, 16, 8));
}
// NOLINTEND(bugprone-sizeof-expression)

}  // namespace
