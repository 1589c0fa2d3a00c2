// The single-operator cases. Types come from each operator's definition, unless a row lists its own.
#include "tools/conform/graphs/graph_text.h"

namespace tenon::conform {
namespace {

// Macros, because only string literals are concatenated at compile time.
#define ACTIVATION " fused_activation_function={RELU|RELU6|RELU_N1_TO_1}"
#define RARE_ACTIVATION " fused_activation_function={TANH|SIGN_BIT}"
#define UNIT_STRIDES " stride_h=1 stride_w=1"
#define STRIDES \
  " {1x1:stride_h=1 stride_w=1|2x2:stride_h=2 stride_w=2|2x1:stride_h=2 stride_w=1|1x3:stride_h=1 stride_w=3}"
#define DILATIONS " {2x1:dilation_h_factor=2 dilation_w_factor=1|1x3:dilation_h_factor=1 dilation_w_factor=3}"
#define PADDING " padding={SAME|VALID}"
#define SMOOTH "{ABS|NEG|SQUARE|RELU|RELU6|RELU_0_TO_1|RELU_N1_TO_1|ELU|GELU|HARD_SWISH|LOGISTIC|TANH|SIN|COS}"
#define BINARY "{ADD|SUB|MUL|MAXIMUM|MINIMUM|SQUARED_DIFFERENCE}"
#define COMPARISON "{EQUAL|NOT_EQUAL|LESS|LESS_EQUAL|GREATER|GREATER_EQUAL}"
#define POOL "{AVERAGE_POOL_2D|MAX_POOL_2D|L2_POOL_2D}"
#define REDUCTION "{MEAN|SUM|REDUCE_MAX|REDUCE_MIN}"
#define RESIZE "{RESIZE_BILINEAR|RESIZE_NEAREST_NEIGHBOR}"
#define LSTM_WEIGHTS " w[6,5] w[6,5] w[6,5] w[6,5] w[6,6] w[6,6] w[6,6] w[6,6] - - - b[6] b[6] b[6] b[6] - -"

constexpr bool kExtreme = true;
constexpr std::string_view kFloat = "float";
constexpr std::string_view kUnquantized = "float int32 int64";
constexpr std::string_view kCommon = "float32 int8";

// clang-format off
constexpr Row kRows[] = {
    // Convolutions
    {"window",     "CONV_2D x[n,h+2,w+2,5] w[7,3,2,5] b[7]" STRIDES PADDING},
    {"pointwise",  "CONV_2D x[n,h,w,19] w[35,1,1,19] b[35] padding=VALID" STRIDES, kWeighted},
    {"square",     "CONV_2D x[n,h+2,w+2,{3:3] w[16,3,3,3] b[16]|16:16] w[33,3,3,16] b[33]|1:1] w[1,5,5,1] b[1]} padding=SAME {1x1:stride_h=1 stride_w=1|2x2:stride_h=2 stride_w=2}", kWeighted},
    {"deep",       "CONV_2D x[n,h,3,67] w[70,3,3,67] b[70] padding=SAME" UNIT_STRIDES, kWeighted},
    {"dilated",    "CONV_2D x[n,h+4,w+6,4] w[6,3,3,4] b[6]" UNIT_STRIDES DILATIONS PADDING, kWeighted},
    {"dilated-strided", "CONV_2D x[n,h+4,w+6,4] w[6,3,2,4] b[6] stride_h=2 stride_w=3 padding=SAME" DILATIONS, kCommon},
    {"explicit",   "CONV_2D x[n,h+1,w+2,4] w[6,3,3,4] b[6] padding=EXPLICIT explicit_padding={even:(1,1,1,1)|before:(2,0,1,0)|after:(0,1,0,2)}" STRIDES, kWeighted},
    {"large",      "CONV_2D x[n,h,w,{130|257}] w[259,{1|3},$2,$1] b[259] padding=SAME" UNIT_STRIDES, kCommon, kExtreme},
    {"grouped",    "CONV_2D x[n,h,w,6] {2:w[10,3,3,3] b[10]|6:w[6,3,3,1] b[6]} padding=SAME" UNIT_STRIDES, kWeighted},
    {"fused",      "CONV_2D x[n,h,w,4] {3x3:w[9,3,3,4]|1x1:w[9,1,1,4]} b[9] padding=SAME" UNIT_STRIDES ACTIVATION, kWeighted},
    {"fused",      "CONV_2D x[n,h,w,4] w[9,3,3,4] b[9] padding=SAME" UNIT_STRIDES " fused_activation_function=TANH", kCommon},
    {"operands",   "CONV_2D x[n,h,w,4] {no-bias:w[5,3,3,4] -|short:w[5,3,3,4]|live-bias:w[5,3,3,4] a[5]|live-filter:v[5,3,3,4] b[5]} padding=SAME" UNIT_STRIDES, "float32 int8 uint8"},
    {"window",     "DEPTHWISE_CONV_2D x[n,h+2,w+2,6] w[1,3,2,6] b[6] depth_multiplier=1" STRIDES PADDING},
    {"square",     "DEPTHWISE_CONV_2D x[n,h,w,35] {3x3:w[1,3,3,35]|5x5:w[1,5,5,35]|7x7:w[1,7,7,35]|1x1:w[1,1,1,35]} b[35] depth_multiplier=1 padding=SAME {1x1:stride_h=1 stride_w=1|2x2:stride_h=2 stride_w=2}", kWeighted},
    {"explicit",   "DEPTHWISE_CONV_2D x[n,h+1,w+2,6] w[1,3,3,6] b[6] depth_multiplier=1 padding=EXPLICIT explicit_padding={even:(1,1,1,1)|before:(2,0,1,0)|after:(0,1,0,2)}" STRIDES, kWeighted},
    {"large",      "DEPTHWISE_CONV_2D x[n,h,w,1031] w[1,3,3,1031] b[1031] depth_multiplier=1 padding=SAME" UNIT_STRIDES, kWeighted, kExtreme},
    {"multiplier", "DEPTHWISE_CONV_2D {3:x[n,h,w,4] depth_multiplier=3|12:x[n,h,w,1] depth_multiplier=12|misstated:x[n,h,w,6] depth_multiplier=1} w[1,3,3,12] b[12] padding=SAME" UNIT_STRIDES, kWeighted},
    {"dilated",    "DEPTHWISE_CONV_2D x[n,h+4,w+6,5] w[1,3,3,5] b[5] depth_multiplier=1" UNIT_STRIDES DILATIONS PADDING, kWeighted},
    {"fused",      "DEPTHWISE_CONV_2D x[n,h,w,9] w[1,3,3,9] b[9] depth_multiplier=1 padding=SAME" UNIT_STRIDES ACTIVATION, kWeighted},
    {"fused",      "DEPTHWISE_CONV_2D x[n,h,w,9] w[1,3,3,9] b[9] depth_multiplier=1 padding=SAME" UNIT_STRIDES " fused_activation_function=TANH", kCommon},
    {"operands",   "DEPTHWISE_CONV_2D x[n,h,w,5] {no-bias:w[1,3,3,5] -|live-bias:w[1,3,3,5] a[5]|live-filter:v[1,3,3,5] b[5]} depth_multiplier=1 padding=SAME" UNIT_STRIDES, kCommon},
    {"doubles",    "TRANSPOSE_CONV (n,2*h,2*w,5) {3x3:w[5,3,3,4]|2x2:w[5,2,2,4]|4x3:w[5,4,3,4]|1x1:w[5,1,1,4]} x[n,h,w,4] b[5] padding=SAME stride_h=2 stride_w=2", kWeighted},
    {"window",     "TRANSPOSE_CONV {valid:(n,2*h+1,3*w,7) padding=VALID|valid-extended:(n,2*h+2,3*w+2,7) padding=VALID} w[7,3,3,3] x[n,h,w,3] b[7] stride_h=2 stride_w=3"},
    {"odd",        "TRANSPOSE_CONV (n,2*h+1,3*w+1,7) w[7,3,3,3] x[n,h+1,w+1,3] b[7] padding=SAME stride_h=2 stride_w=3", kWeighted},
    {"fused",      "TRANSPOSE_CONV (n,h,w,9) w[9,3,3,4] x[n,h,w,4] b[9] padding=SAME" UNIT_STRIDES ACTIVATION, kWeighted},
    {"operands",   "TRANSPOSE_CONV (n,2*h,w,5) {no-bias:w[5,3,3,4]|live-filter:v[5,3,3,4]} x[n,h,w,4] padding=SAME stride_h=2 stride_w=1", kCommon},
    {"window",     "Convolution2DTransposeBias x[n,h,w,4] w[5,2,3,4] b[5] custom_options={same:(1,2,2)|valid:(2,3,2)}", kFloat32Only},
    {"window",     "CONV_3D x[n,3,h+1,w+2,3] w[2,2,3,3,5] b[5] stride_d=1" STRIDES PADDING, kFloat32Only},
    {"fused",      "CONV_3D x[n,5,h,w,3] w[2,2,2,3,5] b[5] stride_d=2 padding=SAME dilation_h_factor=2" UNIT_STRIDES ACTIVATION, kFloat32Only},
    {"doubles",    "CONV_3D_TRANSPOSE (n,4,2*h,w,3) w[2,3,3,3,4] x[n,2,h,w,4] b[3] stride_d=2 stride_h=2 stride_w=1 padding=SAME", kFloat32Only},

    // Matrix products
    {"rows",       "FULLY_CONNECTED {small:x[n,16] w[8,16] b[8]|odd:x[h,37] w[19,37] b[19]|wide:x[w,300] w[130,300] b[130]|one:x[w,6] w[1,6] b[1]}"},
    {"ranks",      "FULLY_CONNECTED x[n,h,w,12] w[21,12] b[21] keep_num_dims={0|1}"},
    {"deep",       "FULLY_CONNECTED x[n,{1031|4096}] w[9,$1] b[9]", kWeighted, kExtreme},
    {"tall",       "FULLY_CONNECTED x[n,8] w[1031,8] b[1031]", kWeighted, kExtreme},
    {"values",     "FULLY_CONNECTED x[h,32]~{zeros:0..0|positive:2..9|negative:-9..-2|large:-3000..3000} w[9,32] b[9]", "float32 dynamic-per-channel", kExtreme},
    {"large",      "FULLY_CONNECTED x[n,1100] w[1000,1100] b[1000]", "float32 per-channel", kExtreme},
    {"rounding",   "FULLY_CONNECTED x[h,20] w[9,20] b[9] asymmetric_quantize_inputs=1", "dynamic-range dynamic-per-channel"},
    {"wider",      "FULLY_CONNECTED x[h,20] w[9,20] b[9] ->int16", "int8"},
    {"flattens",   "FULLY_CONNECTED x[n,h,3,4] w[5,12] b[5]", kWeighted},
    {"blocks",     "FULLY_CONNECTED x[n,h,{64:64] w[24,64] b[24]|160:160] w[7,160] -} keep_num_dims=1", "blockwise dynamic-int4"},
    {"blocks",     "FULLY_CONNECTED x[w,64] w[17,64] b[17]" ACTIVATION, "blockwise dynamic-int4"},
    {"fused",      "FULLY_CONNECTED x[h,20] w[33,20] b[33]" ACTIVATION, kWeighted},
    {"fused",      "FULLY_CONNECTED x[h,20] w[33,20] b[33] fused_activation_function=TANH", kCommon},
    {"operands",   "FULLY_CONNECTED x[h,10] {no-bias:w[7,10] -|short:w[7,10]|live-bias:w[7,10] a[7]|live-weights:v[7,10] b[7]|resized-weights:v[w,10] -}", "float32 int8 uint8"},
    {"live",       "BATCH_MATMUL {plain:x[n,h,9] v[n,9,w]|adj-x:x[n,9,h] v[n,9,w] adj_x=1|adj-y:x[n,h,9] v[n,w,9] adj_y=1|adj-both:x[n,9,h] v[n,w,9] adj_x=1 adj_y=1}"},
    {"inner",      "BATCH_MATMUL x[n,h,w] v[n,w,19]", kCommon},
    {"broadcast",  "BATCH_MATMUL {left:x[h,8] v[n,8,w]|right:x[n,3,h,8] v[8,w]|both:x[n,1,h,8] v[1,3,8,w]|resized:x[N,h,8] v[n,8,w]|rank5:x[2,n,3,h,8] v[2,1,3,8,5]}", kCommon},
    {"constant",   "BATCH_MATMUL x[n,3,h,34] {plain:w[34,21]|adj-y:w[21,34] adj_y=1|batched:w[3,34,6]}", "float32 int8 dynamic-range"},

    // Pools and resizes
    {"window",     POOL " x[n,h+2,w+1,5] filter_height=3 filter_width=2" STRIDES PADDING},
    {"square",     POOL " x[n,h+1,w+1,35] {2x2:filter_height=2 filter_width=2|3x3:filter_height=3 filter_width=3|1x1:filter_height=1 filter_width=1|7x7:filter_height=7 filter_width=7} stride_h=2 stride_w=2 padding=SAME", kCommon},
    {"global",     POOL " x[n,5,6,19] filter_height=5 filter_width=6 padding=VALID" UNIT_STRIDES, kCommon},
    {"fused",      POOL " x[n,h,w,9]~-14..14 filter_height=2 filter_width=2 padding=SAME" UNIT_STRIDES ACTIVATION, kCommon},
    {"rescaled",   POOL " x[n,h,w,5] filter_height=2 filter_width=2 padding=SAME" UNIT_STRIDES " ->rescaled", "int8", kExtreme},
    {"rescaled",   RESIZE " x[n,h,w,5] (2*h,2*w) ->rescaled", "int8", kExtreme},
    {"negative",   "MAX_POOL_2D x[n,h,w,4]~-8..-1 filter_height=3 filter_width=3 padding=SAME" UNIT_STRIDES, kCommon},
    {"indices",    "MaxPoolingWithArgmax2D x[n,2*h,2*w,3] custom_options=(1,2,2,2,2,0) ->same,float32", kFloat32Only},
    {"indices",    "MaxUnpooling2D x[n,h,w,3] x[n,h,w,3]~0..0 custom_options=(1,2,2,2,2,0)", kFloat32Only},
    {"to",         RESIZE " x[n,h,w,5] {double:(2*h,2*w)|fixed:(11,13)|small:(3,2)|swapped:(w,h)} {plain:align_corners=0|corners:align_corners=1|centers:half_pixel_centers=1}", "float32 int8 uint8"},
    {"channels",   RESIZE " x[n,h,w,{35|1}] (2*h,3*w) half_pixel_centers=1"},

    // Elementwise
    {"any",        SMOOTH " x[n,h,w,5]"},
    {"shapes",     SMOOTH " {vector:x[w]|scalar:x[]|rank8:x[n,1,2,h,1,1,3,w]}", kFloat32Only},
    {"extremes",   "{LOGISTIC|TANH|ELU|GELU|HARD_SWISH} x[n,h,w]~-120..120", kFloat32Only, kExtreme},
    {"vast",       "{LOGISTIC|TANH|ELU|GELU|RELU6} x[n,h,w]~-1e30..1e30", kFloat32Only, kExtreme},
    {"magnitudes", "{SQRT|RSQRT|LOG} x[n,h,w]~{tiny:1e-30..1e-28|vast:1e30..1e32}", kFloat32Only, kExtreme},
    {"zeros",      SMOOTH " x[n,h,w]~0..0", kFloat32Only, kExtreme},
    {"steps",      "{FLOOR|CEIL|ROUND|SIGN} x[n,h,w,5]", kFloat},
    {"ties",       "ROUND x[n,h,w]~{down:-2.5..-2.5|up:3.5..3.5}", kFloat32Only, kExtreme},
    {"positive",   "{SQRT|RSQRT|LOG} x[n,h,w,5]~0.25..9"},
    {"any",        "EXP x[n,h,w,5]~-4..2"},
    {"tanh",       "GELU x[n,h,w,5] approximate=1"},
    {"slope",      "LEAKY_RELU x[n,h,w,5] alpha={0.2|1.5|-0.5}"},
    {"any",        "LOGICAL_NOT x[n,h,w,5]"},
    {"any",        "FAKE_QUANT x[n,h,w,5] min=-4.0 max=3.96875 num_bits=8 narrow_range=0", kFloat32Only},
    {"any",        "BUCKETIZE x[n,h,w] boundaries=(-2.0,0.5,3.0) ->int32", "float32 int32"},
    {"any",        "NumericVerify x[n,h,w] x[n,h,w]:float32 tolerance=5.0 log_if_failed=0 ->float32", "float16 int8 uint8 int16"},
    {"any",        "{REAL|IMAG|COMPLEX_ABS} x[n,h,w]:complex64 ->float32", kFloat32Only},
    {"same",       BINARY " x[n,h,w,5] x[n,h,w,5]"},
    {"broadcast",  BINARY " {resized:x[n,H,w] x[N,h,W]|channels:x[n,h,w,19] c[19]|scalar:x[n,h,w] c[]|scalar-left:c[] x[n,h,w]|channels-left:c[7] x[n,h,7]|rows:x[n,h,w,3] x[n,1,1,3]|columns:x[n,h,w] x[n,h,1]|outer:x[n,1,w,1] x[h,1,3]|live-scalar:x[1] x[h,w]|twice:x[n,h,w] @0}", "float32 int8 uint8 int32"},
    {"large",      "{ADD|SUB|MUL} x[n,h,w]~-46000..46000 x[n,h,w]~-46000..46000", "int32", kExtreme},
    {"huge",       "{ADD|SUB} x[n,h,w]~-1e9..1e9 x[n,h,w]", "int32 int64", kExtreme},
    {"scales",     BINARY " x[n,h,w,5] x[n,h,w,5]~{small:-0.02..0.01|large:-90..700} ->rescaled", "int8 uint8", kExtreme},
    {"ranks",      BINARY " {0:x[] x[]|5:x[n,2,h,1,w] x[2,1,3,w]|6:x[n,1,h,2,1,w] x[2,h,1,3,1]|7:x[2,1,n,1,h,1,w] x[2,1,2,1,2,1]}", kFloat32Only},
    {"fused",      "{ADD|SUB|MUL} x[n,h,w,5] {same:x[n,h,w,5]|channels:c[5]}" ACTIVATION, "float32 int8 uint8 int32"},
    {"fused",      "{ADD|SUB|MUL} x[n,h,w,5] x[n,h,w,5]" RARE_ACTIVATION, kFloat32Only},
    {"operands",   "DIV {same:x[n,h,w,5] x[n,h,w,5]~1..5|resized:x[n,H,w] x[N,h,W]~-5..-1|channels:x[n,h,7] c[7]~1..5|scalar:x[n,h,w] c[]~2..5|scalar-left:c[] x[n,h,w]~1..5}"},
    {"fused",      "DIV x[n,h,w,5] x[n,h,w,5]~0.5..2" ACTIVATION, kFloat32Only},
    {"operands",   "{FLOOR_DIV|FLOOR_MOD} x[n,H,w] x[N,h,W]~{positive:2..7|negative:-7..-2}", "int32 int64"},
    {"whole",      "{FLOOR_DIV|FLOOR_MOD} x[n,h,w] c[]~{positive:2..2|negative:-4..-4}", kFloat32Only},
    {"operands",   "POW {same:x[n,h,w]~1..3 x[n,h,w]~0..3|resized:x[n,H,w]~1..3 x[N,h,W]~0..2|square:x[n,h,w] c[]~2..2|cube:x[n,h,w]~-2..2 c[]~3..3}", "float int32"},
    {"operands",   "ATAN2 x[n,h,w] x[n,h,w]", kFloat32Only},
    {"slopes",     "PRELU x[n,h,w,7] {channels:c[7]|nested:c[1,1,7]|scalar:c[1]|live:x[h,w,7]}~-0.5..1.5"},
    {"operands",   COMPARISON " {same:x[n,h,w,5] x[n,h,w,5]|resized:x[n,H,w] x[N,h,W]|scalar:x[n,h,w] c[]|twice:x[n,h,w] @0} ->bool", kUnquantized},
    {"operands",   "{LOGICAL_AND|LOGICAL_OR|STABLEHLO_ADD|STABLEHLO_MULTIPLY|STABLEHLO_MAXIMUM|STABLEHLO_MINIMUM} x[n,h,w] x[n,h,w]"},
    {"operands",   "{BITWISE_XOR|STABLEHLO_AND} x[n,h,w] x[n,h,w]", "int32 int64"},
    {"operands",   "{RIGHT_SHIFT|STABLEHLO_SHIFT_LEFT} x[n,h,w] x[n,h,w]~0..9", "int32"},
    {"terms",      "ADD_N x[n,h,w] x[n,h,w] {2:|4:x[n,h,w] x[n,h,w]}", "float int32"},
    {"same",       "{SELECT|SELECT_V2} x[n,h,w]:bool x[n,h,w] x[n,h,w]"},
    {"rows",       "SELECT x[n]:bool x[n,h,w] x[n,h,w]", kCommon},
    {"broadcast",  "SELECT_V2 {resized:x[N,h,w]:bool x[n,H,w] x[n,h,W]|scalar:x[h,w]:bool x[n,h,w] c[]}", kCommon},
    {"to",         "QUANTIZE x[n,h,w,5] ->{int8|uint8|int16}", "float32 int8 uint8 int16"},
    {"saturates",  "QUANTIZE x[n,h,w,5]~-900..900 ->{int8|uint8}", kFloat32Only},
    {"any",        "DEQUANTIZE x[n,h,w,5] ->float32", "float16 int8 uint8 int16"},
    {"to",         "CAST x[n,h,w,5] ->{float32|float16|int32|int64|bool|i8|i16}", "float32 float16 int32 int64 bool"},
    {"from",       "CAST x[n,h,w,5]:{u8|i8|i16} ->same", "float32 int32"},
    {"to",         "BITCAST x[n,h,w] ->{u32|u8}", "float32 int32"},

    // Reductions and normalizations
    {"axes",       REDUCTION " x[n,h,w,5] {spatial:(1,2)|last:(-1)|first:(0)|apart:(3,1)|all:(0,1,2,3)} keep_dims={0|1}", "float32 int8"},
    {"types",      REDUCTION " x[n,h,w,19] (1,2) keep_dims=1"},
    {"odd-axes",   REDUCTION " x[n,h,w] {scalar:2|repeated:(1,-2)|none:()|late:?(1)} keep_dims=1", kFloat32Only},
    {"axes",       "{REDUCE_ANY|REDUCE_ALL} x[n,2,w,3] {last:(-1)|apart:(3,1)} keep_dims={0|1}"},
    {"negative",   "REDUCE_MAX x[n,h,w]~-8..-1 (2)", kCommon},
    {"positive",   "REDUCE_MIN x[n,h,w]~1..8 (2)", kCommon},
    {"axes",       "REDUCE_PROD x[n,3,w,4]~-2..2 {last:(3)|middle:(1)} keep_dims={0|1}", "float32 int32"},
    {"axis",       "{ARG_MAX|ARG_MIN} x[n,h+1,w+1,5] {last:-1|middle:1|inner:(2)} {int32:output_type=INT32 ->int32|int64:output_type=INT64 ->int64}", "float32 int8 uint8 int32"},
    {"axis",       "CUMSUM x[n,h,w] {last:-1|middle:1} exclusive={0|1} reverse={0|1}", "float32 int32"},
    {"rows",       "SOFTMAX {channels:x[n,h,w,5]|resized:x[n,h,w]|long:x[n,1031]|vector:x[w]} beta=1.0"},
    {"masked",     "SOFTMAX x[n,h,11]~-1e9..0 beta=1.0", kFloat32Only, kExtreme},
    {"wider",      "SOFTMAX x[n,h,11] beta=1.0 ->int16", "int8"},
    {"beta",       "SOFTMAX x[n,h,11] beta={0.5|2.0}", kCommon},
    {"extremes",   "{SOFTMAX|LOG_SOFTMAX} x[n,h,11]~{high:95..105|low:-120..-110} beta=1.0", kFloat32Only, kExtreme},
    {"rows",       "{LOG_SOFTMAX|L2_NORMALIZATION} {channels:x[n,h,w,5]|resized:x[n,h,w]}"},
    {"any",        "LOCAL_RESPONSE_NORMALIZATION x[n,h,w,11] radius=2 bias=1.5 alpha=0.1 beta={0.5|0.75}", kFloat32Only},
    {"any",        "INSTANCE_NORM x[n,h+2,w+2,5] c[5]~0.5..2 c[5] epsilon={0.001|0.5} fused_activation_function={NONE|RELU}", kFloat32Only},
    {"any",        "RMS_NORM x[n,h,{19:19] c[19]|64:64] c[64]} epsilon={0.00001|0.5}", kFloat32Only},
    {"mode",       "ROPE x[n,h,w,8] x[1,1,w,8]~-1..1 x[1,1,w,8]~-1..1 mode={GPT_NEOX|GPT_J}", kFloat32Only},
    {"any",        "{UNSORTED_SEGMENT_SUM|UNSORTED_SEGMENT_MAX|UNSORTED_SEGMENT_MIN|UNSORTED_SEGMENT_PROD} x[6,w]~-2..2 x[6]:int32~0..2 3", "float32 int32"},
    {"any",        "SEGMENT_SUM x[5,h,w] (0,0,1,2,2)", "float32 int32"},
    {"any",        "TOPK_V2 x[n,h,w+3] {3|late:w} ->same,int32", "float32 int8 int32"},
    {"any",        "REDUCE_WINDOW x[n,h+2,w+2] c[] (1,2,3):int64 (1,2,1):int64 (1,1,1):int64 reduce_function={ADD|MAXIMUM}", kFloat32Only},

    // Layout
    {"to",         "RESHAPE x[n,h,w,6] {inferred:(-1,3)|late:(n,w,h,6)|flat:(-1)|higher:(n,h,w,2,3)}"},
    {"attribute",  "RESHAPE x[n,h,6] new_shape=(-1,2,3)", kFloat32Only},
    {"axes",       "SQUEEZE x[n,1,h,w,1] squeeze_dims={both:(1,4)|last:(-1)}"},
    {"axis",       "EXPAND_DIMS x[n,h,w] {0|2|-1}"},
    {"any",        "DENSIFY x[n,h,w]", kCommon},
    {"order",      "TRANSPOSE x[n,h,w,5] {to-planes:(0,3,1,2)|from-planes:(0,2,3,1)|middle:(0,2,1,3)|reversed:(3,2,1,0)|same:(0,1,2,3)|late:?(1,0,3,2)}"},
    {"ranks",      "TRANSPOSE {2:x[3*h,2*w] (1,0)|3:x[n,h,w] (-1,0,1)|5:x[n,2,h,3,w] (4,2,0,3,1)|7:x[n,2,h,2,w,1,3] (6,0,5,1,4,3,2)}", kCommon},
    {"axis",       "CONCATENATION {channels:x[n,h,w,5] x[n,h,w,3] axis=3|last:x[n,h,w] x[n,h,4] axis=-1|first:x[n,w] x[h,w] axis=0|middle:x[n,h,3] x[n,w,3] x[n,2,3] axis=1}"},
    {"operands",   "CONCATENATION {one:x[h,w]|twice:x[h,w] @0|constant:x[2,w] c[2,3]|six:x[h,1] x[h,w] x[h,2] x[h,n] x[h,3] x[h,5]} axis=1", kCommon},
    {"rescaled",   "CONCATENATION x[n,h,w] x[n,h,3]~-2..3 axis=2 ->rescaled", "int8 uint8"},
    {"axis",       "PACK x[h,w] x[h,w] x[h,w] values_count=3 axis={0|1|-1}"},
    {"axis",       "UNPACK {first:x[3,h,w] axis=0|middle:x[h,3,w] axis=1|last:x[h,w,3] axis=-1} num=3 ->same,same,same"},
    {"axis",       "SPLIT {last:-1 x[n,h,w,6]|middle:1 x[n,3*h,w]|first:0 x[3*n,w]} num_splits=3 ->same,same,same"},
    {"sizes",      "SPLIT_V {given:x[n,h,9] (2,3,4) 2|inferred:x[n,h+3,w] (1,-1,2) 1|late:x[n,w+3] (2,w,1) -1} num_splits=3 ->same,same,same"},
    {"amounts",    "PAD x[n,h,w,5] {spatial:(0,0/1,2/3,0/0,0)|all:(1,0/0,1/2,1/1,2)|late:(0,0/n,1/0,h/0,0)|none:(0,0/0,0/0,0/0,0)|int64:(0,0/1,1/1,1/0,3):int64}"},
    {"moving",     "PAD x[w,3] (n,h/0,0)", kCommon},
    {"moving",     "SLICE x[h+3,w,5] (0,0,n) (-1,-1,1)", kCommon},
    {"value",      "PADV2 x[n,h,w] (0,1/2,0/1,3) {constant:c[]|live:x[]}"},
    {"mode",       "MIRROR_PAD x[n,h+2,w+3,3] (0,0/2,1/0,3/1,1) mode={REFLECT|SYMMETRIC}"},
    {"rescaled",   "PAD x[n,h,w] (0,0/1,2/2,0) ->rescaled", "int8", kExtreme},
    {"rescaled",   "TRANSPOSE x[n,h,w] (2,0,1) ->rescaled", "int8", kExtreme},
    {"rescaled",   "SLICE x[n,h+1,w] (0,1,0) (-1,-1,-1) ->rescaled", "int8", kExtreme},
    {"edges",      "STABLEHLO_PAD x[h+1,w] c[] edge_padding_low=(1,2) edge_padding_high=(-1,1) interior_padding=(0,1)", kFloat32Only},
    {"bounds",     "SLICE x[n,h+2,w+3,5] {to-end:(0,1,2,1) (-1,-1,-1,3)|fixed:(0,1,0,0) (-1,2,3,5)|late:(0,h,1,0) (n,2,w,5)|int64:(0,0,1,2):int64 (-1,1,-1,2):int64}"},
    {"bounds",     "STRIDED_SLICE x[n,h+2,w+3,6] {masks:(0,1,0,1) (0,0,-1,5) (1,1,1,1) begin_mask=5 end_mask=3|steps:(0,0,1,0) (99,99,99,99) (1,2,3,2)|backwards:(0,-1,-2,5) (0,0,0,0) (1,-1,-2,-1) end_mask=11|shrinks:(0,-1,0,2) (0,0,0,3) (1,1,1,1) end_mask=5 shrink_axis_mask=10|late:(0,h,1,0) (n,h+2,w+1,6) (1,1,1,1)|ellipsis:(0,0,1) (0,0,4) (1,1,1) ellipsis_mask=1 new_axis_mask=2|offset:(0,1,1,2) (1,2,3,3) (1,1,1,1) offset=1 end_mask=1}", "float32 int8 int32"},
    {"times",      "TILE x[h,w,3] {fixed:(2,1,3)|late:(1,n,2)}"},
    {"shape",      "BROADCAST_TO {rows:x[h,1] (n,h,w)|resized:x[N,h,W] (n,h,w)}"},
    {"axes",       "REVERSE_V2 x[n,h,w] {last:(-1)|two:(0,1)}"},
    {"lengths",    "REVERSE_SEQUENCE x[n,h+3,w] x[n]:int32~0..3 seq_dim=1 batch_dim=0", kCommon},
    {"block",      "DEPTH_TO_SPACE x[n,h,w,36] block_size={2|3}"},
    {"block",      "SPACE_TO_DEPTH {2:x[n,2*h,2*w,5] block_size=2|3:x[n,3*h,3*w,2] block_size=3}"},
    {"block",      "SPACE_TO_BATCH_ND x[n,2*h+1,3*w,2] (2,3) (1,0/2,1)"},
    {"block",      "BATCH_TO_SPACE_ND x[6*n,h+1,w+1,2] (2,3) (1,0/0,2)"},
    {"any",        "DILATE x[n,h,w] (1,2,3) c[]", kCommon},
    {"any",        "MATRIX_DIAG x[n,w]", kCommon},
    {"any",        "MATRIX_SET_DIAG x[n,w,w] x[n,w]", kCommon},

    // Indices, and what is made from sizes
    {"axis",       "GATHER {rows:x[h+3,w] x[n,2]:int32~0..2 axis=0|last:x[n,h,5] x[w]:int32~0..4 axis=-1|table:c[50,19] x[n,w]:int32~0..49 axis=0|constant:x[n,h+4,w] (3,0,3) axis=1|scalar:x[n,3,w] 2 axis=1|int64:x[6,h] x[w]:int64~0..5 axis=0|batched:x[n,h,4,3] x[n,w]:int32~0..3 axis=2 batch_dims=1}"},
    {"depth",      "GATHER_ND x[4,h+4,w] x[n,{1|2}]:int32~0..3"},
    {"any",        "EMBEDDING_LOOKUP x[w]:int32~0..29 {constant:c[30,19]|live:x[30,h]}", kCommon},
    {"weights",    "EMBEDDING_LOOKUP x[w]:int32~0..29 w[30,32]", "dynamic-range dynamic-per-channel dynamic-int4 blockwise"},
    {"combiner",   "EMBEDDING_LOOKUP_SPARSE x[5]:int32~0..9 (0,0/0,2/1,1/3,0/3,1) (4,3) x[5]~0.5..2 x[10,w] combiner={SUM|MEAN|SQRTN}", kFloat32Only},
    {"bits",       "LSH_PROJECTION c[3,4] x[h,5]:int32 {unweighted:-|weighted:x[h]~0.5..2} type={SPARSE|DENSE} ->int32", kFloat32Only},
    {"any",        "SCATTER_ND x[h,1]:int32~0..4 x[h,w] (5,w)", "float32 int32"},
    {"any",        "SPARSE_TO_DENSE (0,1/2,0) (h+3,w+2) x[2] x[]", "float32 int32"},
    {"start",      "DYNAMIC_UPDATE_SLICE x[n,h+3,w] x[n,2,w] x[3]:int32~-1..9", "float32 int8 int32"},
    {"axis",       "ONE_HOT x[h,w]:int32~-1..5 5 c[] c[] axis={-1|0}", "float32 int32"},
    {"any",        "tenon.set_item x[3,h,w] x[1,h,w] x[]:int32~0..2", kCommon},
    {"any",        "HASHTABLE_LOOKUP x[w]:int32~0..9 (1,4,7) x[3,h] ->same,u8", kFloat32Only},
    {"rows",       "STABLEHLO_GATHER x[5,7] x[w,1]:int32~0..4 offset_dims=(1) collapsed_slice_dims=(0) start_index_map=(0) index_vector_dim=1 slice_sizes=(1,7)", kFloat32Only},
    {"any",        "WHERE x[n,h,w] ->int64", "bool"},
    {"any",        "UNIQUE x[3*w]~0..9 idx_out_type=INT32 ->same,int32", "int32"},
    {"any",        "FILL (n,h,w) x[]", kUnquantized},

    {"any",        "ZEROS_LIKE x[n,h,w]", kFloat},
    {"steps",      "RANGE {up:x[]~-3..0 x[]~5..40 x[]~1..3|down:x[]~5..40 x[]~-3..0 x[]~-3..-1}"},
    {"shapes",     "BROADCAST_ARGS {longer-left:x[4]~1..1 x[2]~0..9|longer-right:x[2]~1..1 x[4]~0..9|ones-right:x[3]~0..9 x[3]~1..1|same:x[3]~0..9 @0}"},
    {"one-word",   "STABLEHLO_RNG_BIT_GENERATOR x[2]:u64 algorithm={PHILOX|THREEFRY} ->u64,same", "int32 int64"},
    // Recurrent cells, whose state is an input and an output
    {"any",        "RNN x[n,5] w[6,5] w[6,6] b[6] x[n,6]~-1..1 fused_activation_function={TANH|RELU}", kFloat32Only},
    {"any",        "UNIDIRECTIONAL_SEQUENCE_RNN {batch-major:x[n,3,5]~-1..1 time_major=0|time-major:x[3,n,5]~-1..1 time_major=1} w[6,5] w[6,6] b[6] x[n,6]~-1..1 fused_activation_function=TANH", kFloat32Only},
    {"any",        "BIDIRECTIONAL_SEQUENCE_RNN x[n,3,5]~-1..1 w[6,5] w[6,6] b[6] x[n,6]~-1..1 w[6,5] w[6,6] b[6] x[n,6]~-1..1 - - - merge_outputs=1 fused_activation_function=TANH", kFloat32Only},
    {"any",        "LSTM x[n,5]~-1..1" LSTM_WEIGHTS " x[n,6]~-1..1 x[n,6]~-1..1 fused_activation_function=TANH cell_clip={0.0|0.5}", kFloat32Only},
    {"any",        "UNIDIRECTIONAL_SEQUENCE_LSTM {batch-major:x[n,w,5]~-1..1 time_major=0|time-major:x[w,n,5]~-1..1 time_major=1}" LSTM_WEIGHTS " x[n,6]~-1..1 x[n,6]~-1..1 fused_activation_function=TANH", kFloat32Only},
    {"any",        "BIDIRECTIONAL_SEQUENCE_LSTM x[n,3,5]~-1..1" LSTM_WEIGHTS LSTM_WEIGHTS " x[n,6]~-1..1 x[n,6]~-1..1 x[n,6]~-1..1 x[n,6]~-1..1 - - - - - - - - - merge_outputs=1 fused_activation_function=TANH", kFloat32Only},
    {"any",        "BASIC_LSTM x[n,5]~-1..1 x[n,6]~-1..1 w[24,11] b[24] x[n,6]~-1..1 ->same,same,same,same", kFloat32Only},
    {"any",        "GRU x[3,n,5]~-1..1 w[18,5] c[18]~-1..1 w[18,6] c[18]~-1..1 x[n,6]~-1..1 time_major=1 return_sequences={0|1} fused_activation_function=TANH", kFloat32Only},
    {"any",        "SVDF x[n,5] w[8,5] w[8,3] b[4] x[n,24] rank=2 fused_activation_function=RELU", kFloat32Only},

    // Signals and detections
    {"any",        "RFFT2D x[n,h,w] (4,8) ->complex64", kFloat32Only},
    {"heads",      "odml.scaled_dot_product_attention x[n,h,4,8] {multi-head:x[n,w,4,8] x[n,w,4,8]|grouped:x[n,w,2,8] x[n,w,2,8] x[1,1,h,w]}", kFloat32Only},
    {"any",        "odml.update_external_kv_cache x[1,6,h,w] x[1,6,h,w] x[2]:int32~0..5 x[1,2,h,w] x[1,2,h,w] ->same,same", kFloat32Only},
    {"any",        "aeq.hadamard_rotation x[n,h,32] hadamard_size={8|32}", kFloat32Only},
    {"any",        "AudioSpectrogram x[8*w+16,2]~-1..1 window_size=16 stride=8 magnitude_squared=1", kFloat32Only},
    {"any",        "Mfcc x[n,h,33]~0.5..9 16000 lower_frequency_limit=20 upper_frequency_limit=4000 filterbank_channel_count=8 dct_coefficient_count=5", kFloat32Only},
    {"anchors",    "TFLite_Detection_PostProcess {live:x[1,w+4,4] x[1,w+4,4]~0..1 x[w+4,4]|constant:x[1,20,4] x[1,20,4]~0..1 c[20,4]}~0.2..0.8 {fast:use_regular_nms=0|regular:use_regular_nms=1} num_classes=3 max_detections=4 max_classes_per_detection=1 nms_score_threshold=0.3 nms_iou_threshold=0.3 y_scale=10.0 x_scale=9.0 h_scale=6.0 w_scale=7.0 ->same,same,same,same", kFloat32Only},
    {"any",        "NON_MAX_SUPPRESSION_V4 x[w+4,4] x[w+4]~0..1 4 c[]~0.3..0.3 c[]~0.2..0.2 ->int32,int32", kFloat32Only},
    {"any",        "NON_MAX_SUPPRESSION_V5 x[w+4,4] x[w+4]~0..1 4 c[]~0.3..0.3 c[]~0.2..0.2 c[]~0..0 ->int32,same,int32", kFloat32Only},
};

#define CHANNELS "{1|2|3|4|5|7|8|9|12|15|16|17|24|31|32|33|48|63|64|65|96|129}"
#define SIDE "{1|2|3|3|4|5|7}"
#define ANY_WINDOW " stride_h={1|1|2|2|3|4} stride_w={1|1|2|2|3|4}" PADDING ANY_ACTIVATION
#define ANY_DILATION " dilation_h_factor={1|1|2|3} dilation_w_factor={1|1|2|3}"
#define ANY_ACTIVATION " fused_activation_function={NONE|NONE|RELU|RELU6|RELU_N1_TO_1}"
#define AMOUNT "{0|0|1|2|5}"

constexpr Row kRandomizedRows[] = {
    {"CONV_2D",           "CONV_2D x[n,h+18,w+18,{1|2|3|4|8|13|16}] w[" CHANNELS "," SIDE "," SIDE ",$1] b[$2]" ANY_WINDOW ANY_DILATION, kWeighted},
    {"CONV_2D",           "CONV_2D x[n,h+2,w+2," CHANNELS "] w[" CHANNELS ",{1|3},$3,$1] b[$2] stride_h={1|1|2} stride_w=$4" PADDING ANY_ACTIVATION, kWeighted},
    {"DEPTHWISE_CONV_2D", "DEPTHWISE_CONV_2D x[n,h+18,w+18," CHANNELS "] w[1," SIDE "," SIDE ",$1] b[$1] depth_multiplier=1" ANY_WINDOW ANY_DILATION, kWeighted},
    {"TRANSPOSE_CONV",    "TRANSPOSE_CONV (n,{1|2|3|4}*h,{1|2|3|4}*w," CHANNELS ") w[$3," SIDE "," SIDE ",{1|3|8|17}] x[n,h,w,$6] b[$3] padding=SAME stride_h=$1 stride_w=$2" ANY_ACTIVATION, kWeighted},
    {"FULLY_CONNECTED",   "FULLY_CONNECTED x[n,w," CHANNELS "] w[" CHANNELS ",$1] b[$2] keep_num_dims={0|1}" ANY_ACTIVATION, kWeighted},
    {"BATCH_MATMUL",      "BATCH_MATMUL x[n,h," CHANNELS "] {v|w}[$1," CHANNELS "]", kCommon},
    {"AVERAGE_POOL_2D",   "AVERAGE_POOL_2D x[n,h+6,w+6," CHANNELS "] filter_height=" SIDE " filter_width=" SIDE ANY_WINDOW, kCommon},
    {"MAX_POOL_2D",       "MAX_POOL_2D x[n,h+6,w+6," CHANNELS "] filter_height=" SIDE " filter_width=" SIDE ANY_WINDOW, kCommon},
    {"ADD",               "ADD x[{n|1},{h|1},{w|1}," CHANNELS "] x[{n|1},{h|1},{w|1},{$4|1}]" ANY_ACTIVATION, kCommon},
    {"MUL",               "MUL x[{n|1},{h|1},{w|1}," CHANNELS "] x[{h|1},{w|1},{$4|1}]" ANY_ACTIVATION, kCommon},
    {"MEAN",              "MEAN x[n,h,w," CHANNELS "] ({0|1|2|3},{0|1|2|3}) keep_dims={0|1}", kCommon},
    {"SOFTMAX",           "SOFTMAX x[n,h," CHANNELS "] beta=1.0", kCommon},
    {"PAD",               "PAD x[n,h,w," CHANNELS "] (0," AMOUNT "/" AMOUNT "," AMOUNT "/" AMOUNT "," AMOUNT "/" AMOUNT "," AMOUNT ")", kCommon},
    {"CONCATENATION",     "CONCATENATION x[n,h,w," CHANNELS "] x[n,h,w," CHANNELS "] axis=3", kCommon},
    {"RESIZE_BILINEAR",   "RESIZE_BILINEAR x[n,h,w," CHANNELS "] ({1|2|5|9|16},{1|3|7|12|20}) {align_corners=0|align_corners=1|half_pixel_centers=1}", kCommon},
};

constexpr Row kInvalidIndexRows[] = {
    {"rows",       "GATHER {live:x[5,w]|constant:c[5,19]} x[h]:{int32|int64}~0..4 axis=0", kCommon},
    {"rows",       "GATHER_ND x[3,5,w] x[h,2]:int32~0..2", kCommon},
    {"rows",       "EMBEDDING_LOOKUP x[h]:int32~0..4 c[5,19]", kCommon},
    {"rows",       "tenon.set_item x[5,w] x[1,w] x[]:int32~0..4", kFloat32Only},
    {"rows",       "SCATTER_ND x[h,1]:int32~0..4 x[h,4] (5,4)", kFloat32Only},
};
// clang-format on

}  // namespace

std::span<const Row> GetOperatorRows() { return kRows; }
std::span<const Row> GetRandomizedRows() { return kRandomizedRows; }
std::span<const Row> GetInvalidIndexRows() { return kInvalidIndexRows; }

}  // namespace tenon::conform
