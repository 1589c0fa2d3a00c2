"""A drop-in replacement for ai_edge_litert.cpu_options."""

from dataclasses import dataclass

from tenon.cpu_kernel_mode import CpuKernelMode

__all__ = ["CpuKernelMode", "CpuOptions"]


@dataclass
class CpuOptions:
    """A `num_threads` of 0 means one thread. The last three fields tune LiteRT's delegates, and are ignored."""

    num_threads: int = 0
    kernel_mode: CpuKernelMode | None = None
    enable_ynnpack: bool = False
    xnnpack_flags: int | None = None
    xnnpack_weight_cache_path: str = ""
