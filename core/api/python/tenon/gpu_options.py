"""A drop-in replacement for ai_edge_litert.gpu_options."""

from dataclasses import dataclass


@dataclass
class GpuOptions:
    """These fields tune LiteRT's GPU delegate, and are ignored. A GPU computes in float32 unless `precision` is set."""

    enforce_f32: bool = False
    constant_tensor_sharing: bool = False
    infinite_float_capping: bool = False
    benchmark_mode: bool = False
    allow_src_quantized_fc_conv_ops: bool = False
    hint_waiting_for_completion: bool = False
