"""A drop-in replacement for ai_edge_litert.intel_openvino_options. Tenon ignores these options."""

import enum
from dataclasses import dataclass, field

IntelOpenVinoGraphBackend = enum.IntEnum("IntelOpenVinoGraphBackend", "CPU GPU NPU", start=0)
IntelOpenVinoPerformanceMode = enum.IntEnum(
    "IntelOpenVinoPerformanceMode", "LATENCY THROUGHPUT CUMULATIVE_THROUGHPUT", start=0
)


@dataclass
class IntelOpenVinoOptions:
    GRAPH_BACKEND = IntelOpenVinoGraphBackend
    PERFORMANCE_MODE = IntelOpenVinoPerformanceMode

    graph_backend: IntelOpenVinoGraphBackend | None = None
    performance_mode: IntelOpenVinoPerformanceMode | None = None
    configs_map: dict[str, str] = field(default_factory=dict)
    enable_weight_sharing: bool | None = None
