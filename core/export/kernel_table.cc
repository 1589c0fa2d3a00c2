#include "core/export/kernel_table.h"

#include <algorithm>

namespace tenon::exporter {
namespace {

using enum ScaleRule;
constexpr uint8_t kAnyRank = TENON_MAX_RANK;

// clang-format off
constexpr Kernel kKernels[] = {
    //                           f32 i32 i64 bool u8 i8 i16
    {"ABS",                      {1, 5, 0, 0, 0, 2, 3}},
    {"ADD",                      {1, 1, 4, 0, 1, 2, 3}, kAny, 6},
    {"ADD_N",                    {1, 1}},
    {"ARG_MAX",                  {1, 1, 0, 3, 1, 2}},
    {"ARG_MIN",                  {1, 1, 0, 3, 1, 2}},
    {"ATAN2",                    {1}},
    {"AVERAGE_POOL_2D",          {1, 0, 0, 0, 1, 2, 3}, kSame},
    {"BATCH_MATMUL",             {1, 0, 0, 0, 0, 2, 3}, kWeights, 5},
    {"BATCH_TO_SPACE_ND",        {1, 1, 1, 0, 1, 2, 4}, kSame, 4},
    {"BITCAST",                  {1, 1, 1, 1, 1, 1, 1}, kIgnored},
    {"BITWISE_XOR",              {0, 1, 0, 0, 1, 1, 1}, kIgnored, 4},
    {"BROADCAST_ARGS",           {0, 1, 1}},
    {"BROADCAST_TO",             {2, 2, 2, 2, 2, 3, 3}, kSame},
    {"BUCKETIZE",                {1, 1, 1}},
    {"CAST",                     {1, 1, 1, 1, 1, 3, 1}, kIgnored},
    {"CEIL",                     {1}},
    {"COMPLEX_ABS",              {}, kIgnored},
    {"CONCATENATION",            {1, 1, 1, 1, 1, 2, 3}, kSame},
    {"CONV_2D",                  {1, 0, 0, 0, 1, 3, 4}, kWeights},
    {"CONV_3D",                  {1}},
    {"CONV_3D_TRANSPOSE",        {1}, kAny, kAnyRank, 2},
    {"COS",                      {1}},
    {"CUMSUM",                   {1, 1, 1}},
    {"DEPTHWISE_CONV_2D",        {1, 0, 0, 0, 1, 3, 5}, kWeights},
    {"DEPTH_TO_SPACE",           {1, 1, 1, 0, 1, 2}, kSame},
    {"DEQUANTIZE",               {0, 0, 0, 0, 1, 2, 3}, kIgnored},
    {"DILATE",                   {1, 1, 1, 0, 1, 1, 1}, kSame, 6},
    {"DIV",                      {1, 1}, kAny, 5},
    {"DYNAMIC_UPDATE_SLICE",     {1, 1, 1, 1, 0, 1, 4}, kSame},
    {"ELU",                      {1, 0, 0, 0, 0, 1}},
    {"EMBEDDING_LOOKUP",         {1, 0, 0, 0, 0, 3}, kWeights, kAnyRank, 1},
    {"EMBEDDING_LOOKUP_SPARSE",  {1}, kAny, kAnyRank, 4},
    {"EQUAL",                    {1, 1, 1, 1, 1, 2}, kSame, 4},
    {"EXP",                      {1, 0, 0, 0, 0, 2, 2}},
    {"EXPAND_DIMS",              {1, 1, 1, 1, 1, 1, 1}, kIgnored},
    {"FAKE_QUANT",               {1}},
    {"FILL",                     {1, 1, 1, 2, 0, 3, 3}, kSame, kAnyRank, 1},
    {"FLOOR",                    {1}},
    {"FLOOR_DIV",                {2, 1}, kAny, 4},
    {"FLOOR_MOD",                {1, 1, 1}, kAny, 4},
    {"FULLY_CONNECTED",          {1, 0, 0, 0, 1, 4, 7}, kWeights},
    {"GATHER",                   {1, 1, 1, 3, 1, 2, 4}, kSame},
    {"GATHER_ND",                {1, 1, 1, 5, 1, 1, 3}, kSame},
    {"GELU",                     {1, 0, 0, 0, 2, 2}},
    {"GREATER",                  {1, 1, 1, 0, 1, 2}, kSame, 4},
    {"GREATER_EQUAL",            {1, 1, 1, 0, 1, 2, 3}, kSame, 4},
    {"HARD_SWISH",               {1, 0, 0, 0, 1, 1}},
    {"HASHTABLE_LOOKUP",         {1, 1}, kIgnored, kAnyRank, 2},
    {"IMAG",                     {}, kIgnored},
    {"L2_NORMALIZATION",         {1, 0, 0, 0, 1, 2}, kSigned, 4},
    {"L2_POOL_2D",               {1}},
    {"LEAKY_RELU",               {1, 0, 0, 0, 1, 1, 2}},
    {"LESS",                     {1, 1, 1, 0, 1, 2, 3}, kSame, 4},
    {"LESS_EQUAL",               {1, 1, 1, 0, 1, 2}, kSame, 4},
    {"LOCAL_RESPONSE_NORMALIZATION", {1}},
    {"LOG",                      {1, 0, 0, 0, 0, 2, 2}},
    {"LOGICAL_AND",              {0, 0, 0, 1}, kAny, 4},
    {"LOGICAL_NOT",              {0, 0, 0, 1}},
    {"LOGICAL_OR",               {0, 0, 0, 1}, kAny, 4},
    {"LOGISTIC",                 {1, 0, 0, 0, 1, 2, 3}, kUnit},
    {"LOG_SOFTMAX",              {1, 0, 0, 0, 1, 2}, kLog},
    {"LSH_PROJECTION",           {1}, kIgnored},
    {"MATRIX_DIAG",              {1, 1, 1}},
    {"MATRIX_SET_DIAG",          {1, 1, 1, 0, 1, 1}, kSame},
    {"MAXIMUM",                  {1, 1, 1, 0, 1, 2, 4}, kSame, 5},
    {"MAX_POOL_2D",              {1, 0, 0, 0, 1, 2, 3}, kSame},
    {"MEAN",                     {1, 1, 1, 0, 1, 2, 3}},
    {"MINIMUM",                  {1, 1, 1, 0, 1, 2, 4}, kSame, 5},
    {"MIRROR_PAD",               {1, 1, 1, 0, 1, 2, 3}, kSame},
    {"MUL",                      {1, 1, 5, 0, 1, 2, 4}, kAny, 6},
    {"MULTINOMIAL",              {1}},
    {"NEG",                      {1, 1, 1}},
    {"NON_MAX_SUPPRESSION_V4",   {1}},
    {"NON_MAX_SUPPRESSION_V5",   {1}},
    {"NOT_EQUAL",                {1, 1, 1, 1, 1, 2}, kSame, 4},
    {"ONE_HOT",                  {1, 1, 1, 1, 1, 1}, kSame, kAnyRank, 2},
    {"PACK",                     {1, 1, 1, 0, 1, 2, 3}, kSame},
    {"PAD",                      {1, 1, 1, 5, 1, 2, 3}, kSame, 5},
    {"PADV2",                    {1, 1, 1, 5, 1, 2, 3}, kSame, 5},
    {"POW",                      {1, 1}, kAny, 4},
    {"PRELU",                    {1, 0, 0, 0, 1, 1}, kAny, 4},
    {"QUANTIZE",                 {1, 0, 0, 0, 1, 1, 1}, kIgnored},
    {"RANDOM_STANDARD_NORMAL",   {0, 1, 1}},
    {"RANDOM_UNIFORM",           {0, 1, 1}},
    {"RANGE",                    {1, 1, 2}},
    {"REAL",                     {}, kIgnored},
    {"REDUCE_ALL",               {0, 0, 0, 1}},
    {"REDUCE_ANY",               {0, 0, 0, 1}},
    {"REDUCE_MAX",               {1, 1, 1, 0, 1, 2, 3}, kSame},
    {"REDUCE_MIN",               {1, 1, 1, 0, 1, 2, 3}, kSame},
    {"REDUCE_PROD",              {1, 1, 1}},
    {"REDUCE_WINDOW",            {1, 1, 1}, kAny, 6},
    {"RELU",                     {1, 0, 0, 0, 2, 2, 3}},
    {"RELU6",                    {1, 0, 0, 0, 1, 2, 3}},
    {"RELU_0_TO_1",              {1, 0, 0, 0, 1, 1}},
    {"RELU_N1_TO_1",             {1, 0, 0, 0, 1, 1}},
    {"RESHAPE",                  {1, 1, 1, 1, 1, 1, 1}, kIgnored},
    {"RESIZE_BILINEAR",          {1, 0, 0, 0, 1, 2, 4}, kSame},
    {"RESIZE_NEAREST_NEIGHBOR",  {1, 0, 0, 0, 1, 2, 4}, kSame},
    {"REVERSE_SEQUENCE",         {1, 1, 1, 0, 1, 0, 1}, kSame},
    {"REVERSE_V2",               {1, 1, 1, 2, 1, 3, 1}, kSame},
    {"RFFT2D",                   {1}},
    {"RIGHT_SHIFT",              {0, 1, 0, 0, 1, 1, 1}, kIgnored, 4},
    {"ROUND",                    {1}},
    {"RSQRT",                    {1, 0, 0, 0, 0, 2, 3}},
    {"SCATTER_ND",               {1, 1, 1, 1}, kAny, kAnyRank, 1},
    {"SEGMENT_SUM",              {1, 1}},
    {"SELECT",                   {1, 1, 1, 1, 1, 2, 1}, kSame, kAnyRank, 1},
    {"SELECT_V2",                {1, 1, 1, 1, 1, 1, 1}, kSame, 5, 1},
    {"SHAPE",                    {1, 1, 1, 1, 1, 1, 1}, kIgnored},
    {"SIGN",                     {1, 2}},
    {"SIN",                      {1}},
    {"SLICE",                    {1, 1, 1, 1, 1, 2, 4}, kSame, 5},
    {"SOFTMAX",                  {1, 0, 0, 0, 1, 2, 3}, kUnit},
    {"SPACE_TO_BATCH_ND",        {1, 1, 1, 0, 1, 2, 4}, kSame, 4},
    {"SPACE_TO_DEPTH",           {1, 1, 1, 0, 1, 2}, kSame},
    {"SPARSE_TO_DENSE",          {1, 1, 2, 0, 3, 3}, kSame, kAnyRank, 2},
    {"SPLIT",                    {1, 3, 0, 0, 1, 2, 4}, kSame, kAnyRank, 1},
    {"SPLIT_V",                  {1, 1, 1, 0, 1, 2, 1}, kSame},
    {"SQRT",                     {1}},
    {"SQUARE",                   {1}},
    {"SQUARED_DIFFERENCE",       {1, 1, 0, 0, 0, 2}, kAny, 4},
    {"SQUEEZE",                  {1, 1, 1, 1, 1, 1, 1}, kIgnored},
    {"STABLEHLO_ADD",            {1, 1, 1}},
    {"STABLEHLO_AND",            {0, 1, 0, 1}},
    {"STABLEHLO_GATHER",         {1, 1, 1}},
    {"STABLEHLO_MAXIMUM",        {1, 1, 1}},
    {"STABLEHLO_MINIMUM",        {1, 1, 1}},
    {"STABLEHLO_MULTIPLY",       {1, 1, 1}},
    {"STABLEHLO_PAD",            {1, 1, 1}, kAny, 6},
    {"STABLEHLO_RNG_BIT_GENERATOR", {}, kIgnored},
    {"STABLEHLO_SHIFT_LEFT",     {0, 1}},
    {"STRIDED_SLICE",            {1, 1, 1, 3, 1, 2, 1}, kSame, 5},
    {"SUB",                      {1, 1, 4, 0, 1, 2, 5}, kAny, 6},
    {"SUM",                      {1, 1, 1, 0, 1, 2}},
    {"TANH",                     {1, 0, 0, 0, 1, 2, 3}, kSigned},
    {"TILE",                     {1, 1, 1, 1, 1, 3}, kSame},
    {"TOPK_V2",                  {1, 1, 1, 0, 1, 2, 3}, kSame},
    {"TRANSPOSE",                {1, 1, 1, 3, 1, 2, 5}, kSame, 6},
    {"TRANSPOSE_CONV",           {1, 0, 0, 0, 1, 2, 2}, kWeights, kAnyRank, 2},
    {"UNIQUE",                   {1, 1, 1, 0, 1, 1, 1}, kSame},
    {"UNPACK",                   {1, 1, 0, 3, 2, 2, 4}, kSame},
    {"UNSORTED_SEGMENT_MAX",     {1, 1}},
    {"UNSORTED_SEGMENT_MIN",     {1, 1}},
    {"UNSORTED_SEGMENT_PROD",    {1, 1}},
    {"UNSORTED_SEGMENT_SUM",     {1, 1}},
    {"WHERE",                    {2, 2, 2, 1}},
    {"ZEROS_LIKE",               {1, 1, 1}},
};
// clang-format on
static_assert(std::ranges::is_sorted(kKernels, {}, &Kernel::op));

// A use of an operator that needs a later version than the type of its data does.
struct VersionedFeature {
  std::string_view op;
  int version;
  bool is_used;
};

int GetFeatureVersion(const Model& model, const Operator& op, const Tensor& data) {
  const Attributes& options = op.attributes;
  const Tensor& second = op.input(1) == kOmitted ? data : model.tensors[op.input(1)];
  const Tensor& output = model.tensors[op.outputs[0]];
  const auto converts = [&](TenonType type) { return data.type == type || output.type == type; };
  const bool is_hybrid = data.type == TENON_FLOAT32 && second.is_quantized();
  const bool is_per_channel = second.scales.size() > 1;
  const bool is_int4 = second.type == TENON_INT4;
  const bool is_asymmetric = is_hybrid && options.Bool("asymmetric_quantize_inputs");
  const bool has_bias_type = options.Has("quantized_bias_type");
  const bool is_dilated = options.Int("dilation_h_factor", 1) != 1 || options.Int("dilation_w_factor", 1) != 1;
  const bool is_grouped = op.op == "CONV_2D" && data.dims[3] > 0 && data.dims[3] != second.dims[3];
  const bool broadcasts_above_4d = output.rank() > 4 && data.dims != second.dims;
  const VersionedFeature features[] = {

      {"BATCH_TO_SPACE_ND", 3, data.rank() != 4},
      {"CAST", 2, converts(TENON_UINT32)},
      {"CAST", 3, converts(TENON_INT8)},
      {"CAST", 4, converts(TENON_UINT16)},
      {"CAST", 5, converts(TENON_FLOAT16) || converts(TENON_FLOAT64)},
      {"CAST", 7, converts(TENON_BFLOAT16)},
      {"CONV_2D", is_per_channel ? 5 : 2, is_hybrid},
      {"CONV_2D", 6, is_grouped},
      {"CONV_2D", 7, is_int4},
      {"CONV_2D", 8, has_bias_type},
      {"DEPTHWISE_CONV_2D", 2, is_dilated},
      {"DEPTHWISE_CONV_2D", 6, is_hybrid},
      {"DEPTHWISE_CONV_2D", 7, is_int4},
      {"DEQUANTIZE", 3, data.type == TENON_FLOAT16},
      {"DEQUANTIZE", 5, data.scales.size() > 1},
      {"DEQUANTIZE", 6, data.type == TENON_INT4},
      {"DIV", 2, broadcasts_above_4d},
      {"DYNAMIC_UPDATE_SLICE", 2, op.input(2) != kOmitted && model.tensors[op.input(2)].type == TENON_INT64},
      {"EMBEDDING_LOOKUP", 4, is_int4 || is_per_channel},
      {"FAKE_QUANT", 2, options.Bool("narrow_range")},
      {"FULLY_CONNECTED", is_asymmetric ? 9 : 3, is_hybrid},
      {"FULLY_CONNECTED", 5, options.Bool("keep_num_dims")},
      {"FULLY_CONNECTED", 10, is_int4},
      {"FULLY_CONNECTED", 11, has_bias_type},
      {"FULLY_CONNECTED", 12, is_hybrid && is_per_channel},
      {"GATHER", 5, options.Int("batch_dims") != 0},
      {"GATHER", 6, second.type == TENON_INT16},
      {"GATHER_ND", 4, second.type == TENON_INT16},
      {"MAXIMUM", 3, broadcasts_above_4d},
      {"MINIMUM", 3, broadcasts_above_4d},
      {"MUL", 3,
       data.is_quantized() && second.is_quantized() && output.is_quantized() &&
           data.scales[0] * second.scales[0] >= output.scales[0]},
      {"PAD", 4, data.rank() > 4},
      {"PADV2", 4, data.rank() > 4},
      {"QUANTIZE", 2, output.type == TENON_INT16},
      {"QUANTIZE", 3, output.scales.size() > 1},
      {"RESIZE_BILINEAR", 3, options.Bool("half_pixel_centers")},
      {"RESIZE_NEAREST_NEIGHBOR", 3, options.Bool("half_pixel_centers") || options.Bool("align_corners")},
      {"SELECT", 3, data.rank() > 4},
      {"SLICE", 5, data.rank() > 4},
      {"SPACE_TO_BATCH_ND", 3, data.rank() != 4},
      {"STRIDED_SLICE", 4, data.rank() > 4},
      {"STRIDED_SLICE", 6, options.Int("ellipsis_mask") != 0 || options.Int("new_axis_mask") != 0},
      {"STRIDED_SLICE", 8, options.Bool("offset")},
      {"SUB", 3, broadcasts_above_4d},
      {"TRANSPOSE", data.rank() > 5 ? 6 : 4, data.rank() > 4},
      {"TRANSPOSE_CONV", 3, op.input(3) != kOmitted},
      {"TRANSPOSE_CONV", 4, options.Text("fused_activation_function", "NONE") != "NONE"},
      {"TRANSPOSE_CONV", 5, has_bias_type},
  };
  int version = 1;
  for (const VersionedFeature& feature : features) {
    if (feature.is_used && feature.op == op.op) version = std::max(version, feature.version);
  }
  return version;
}

}  // namespace

std::optional<schema::Builtin> FindBuiltinCode(std::string_view op) {
  for (const schema::Builtin code : schema::EnumValuesBuiltin()) {
    if (schema::EnumNameBuiltin(code) == op) return code;
  }
  return std::nullopt;
}

const Kernel* FindKernel(std::string_view op) {
  const Kernel* kernel = std::ranges::lower_bound(kKernels, op, {}, &Kernel::op);
  return kernel != std::end(kKernels) && kernel->op == op ? kernel : nullptr;
}

int GetVersionForType(const Kernel& kernel, const Tensor& data) {
  constexpr std::array<TenonType, 7> kTypes = {TENON_FLOAT32, TENON_INT32, TENON_INT64, TENON_BOOL,
                                               TENON_UINT8,   TENON_INT8,  TENON_INT16};
  const size_t column = std::ranges::find(kTypes, data.type) - kTypes.begin();
  if (column == kTypes.size()) return kernel.scale_rule == kIgnored && plugin::GetTypeTraits(data.type).bits >= 8;
  constexpr size_t kFirstQuantizedColumn = 4;
  const bool needs_scale =
      column >= kFirstQuantizedColumn && kernel.scale_rule != kSame && kernel.scale_rule != kIgnored;
  return needs_scale && !data.is_quantized() ? 0 : kernel.versions[column];
}

int SelectVersion(const Model& model, const Operator& op) {
  const Kernel* kernel = FindKernel(op.op);
  if (!kernel) return 1;
  const Tensor& data = model.tensors[op.inputs[kernel->data_input]];
  const bool reads_int4 = data.type == TENON_INT4 && (op.op == "DEQUANTIZE" || op.op == "EMBEDDING_LOOKUP");
  const int version = reads_int4 ? 1 : GetVersionForType(*kernel, data);
  if (version == 0) {
    ThrowUnsupported("LiteRT has no {} kernel for data of type {}", op.op, plugin::GetTypeName(data.type));
  }
  if (const int rank = std::max(data.rank(), model.tensors[op.outputs[0]].rank()); rank > kernel->max_rank) {
    ThrowUnsupported("the rank is {}, but LiteRT's {} kernel takes at most {}", rank, op.op, kernel->max_rank);
  }
  return std::max(version, GetFeatureVersion(model, op, data));
}

}  // namespace tenon::exporter
