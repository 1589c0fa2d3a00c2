"""Formats benchmark results as a Markdown table and as a chart."""

import platform
import re
from pathlib import Path
from statistics import geometric_mean

from compare_runtimes import Metrics
from model_inputs import DYNAMIC, EXPORTED, STATIC

Results = dict[str, dict[str, Metrics]]  # By model, then by runtime.

# In the order of a table's columns. A table has those that its models have.
METRICS = ("varying", "steady", "decode", "prefill", "first", "MB")
GROUPS = {"dynamic": set(DYNAMIC), "static": set(STATIC), "PyTorch": set(EXPORTED)}
COLUMNS = [
    *(("litert", "LiteRT", metric) for metric in METRICS),
    *(("openvino", "OpenVINO", metric) for metric in ("varying", "steady")),
]


def describe_processor() -> str:
    info = Path("/proc/cpuinfo").read_text()
    names = re.findall(r"model name\s*: (.*)", info) or [platform.machine()]
    features = [flag for flag in ("avx2", "avx512f", "avx512_vnni", "avx512_bf16", "amx_bf16") if f" {flag} " in info]
    return f"{names[0]} ({', '.join(features)})"


def compute_ratio(runtimes: dict[str, Metrics], baseline: str, metric: str) -> float | None:
    baseline_value = runtimes.get(baseline, {}).get(metric)
    return None if baseline_value is None else baseline_value / max(runtimes["tenon"][metric], 1e-3)


def format_value(value: float | None) -> str:
    return "" if not value else f"{value:.3g}" if value < 100 else f"{value:.0f}"


def format_table(results: Results) -> str:
    columns = [
        column for column in COLUMNS if any(compute_ratio(each, column[0], column[2]) for each in results.values())
    ]
    metrics = [metric for metric in METRICS if any(metric in each["tenon"] for each in results.values())]
    headings = [*(f"`{metric}`" for metric in metrics), *(f"`{metric}` over {title}" for _, title, metric in columns)]
    rows = [["Model", *headings], ["---"] * (len(headings) + 1)]
    for name, runtimes in results.items():
        values = [runtimes["tenon"].get(metric) for metric in metrics]
        speedups = [compute_ratio(runtimes, baseline, metric) for baseline, _, metric in columns]
        rows.append([name, *(format_value(v) for v in values), *(f"{s:.2f}x" if s else "" for s in speedups)])
    for group, names in (GROUPS | {"all": set(results)}).items():
        members = [runtimes for name, runtimes in results.items() if name in names]
        ratios = [
            [speedup for each in members if (speedup := compute_ratio(each, baseline, metric))]
            for baseline, _, metric in columns
        ]
        if members:
            means = [f"**{geometric_mean(r):.2f}x**" if r else "" for r in ratios]
            rows.append([f"Geometric mean, {group}", *[""] * len(metrics), *means])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def draw_chart(results_by_threads: dict[int, Results]) -> str:
    """Bars of the speed over LiteRT's: `varying` for a dynamic model, `steady` for a static one, or `decode`."""
    left, unit, bar, colours = 140, 110, 12, ["#2b6cb0", "#dd6b20", "#2f855a", "#805ad5"]
    group = bar * len(results_by_threads) + 8
    parts, right, bottom = [], left + 4 * unit, 30
    for series, (threads, results) in enumerate(results_by_threads.items()):
        fill = f'fill="{colours[series % len(colours)]}"'
        parts.append(f'<text x="{left + 210 + 80 * series}" y="16" {fill}>threads: {threads}</text>')
        for row, (name, runtimes) in enumerate(results.items()):
            metric = next(metric for metric in METRICS if metric in runtimes["tenon"])
            speed = compute_ratio(runtimes, "litert", metric) or 0
            top, end = 30 + row * group + series * bar, left + round(speed * unit)
            parts.append(f'<rect x="{left}" y="{top}" width="{end - left}" height="{bar - 1}" {fill}/>')
            parts.append(f'<text x="{end + 4}" y="{top + 10}">{speed:.2f}x</text>')
            if series == 0:
                parts.append(f'<text x="{left - 8}" y="{top + group // 2}" text-anchor="end">{name}</text>')
            right, bottom = max(right, end + 50), max(bottom, top + group)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{right}" height="{bottom}" style="font: 11px sans-serif">',
            '<rect width="100%" height="100%" fill="white"/>',
            f'<text x="{left}" y="16">Speed, where LiteRT is the dashed line</text>',
            *parts,
            f'<path d="M{left + unit} 24V{bottom}" stroke="black" stroke-dasharray="3"/>',
            "</svg>\n",
        ]
    )
