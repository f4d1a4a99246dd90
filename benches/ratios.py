"""The benchmark summary table: gigr's ratio to each baseline, and metrics without a baseline."""

import os
import platform
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rich.table
from clock import get_initialized_cuda
from rich import box
from rich.console import Console
from rich.text import Text

GIGR = "gigr"
TENFOLD_INPUT = "10x input"  # The implementation name for gigr on ten times the input.
MAX_TENFOLD_RATIO = 12  # The default limit on the cost of `TENFOLD_INPUT` divided by `GIGR`'s.


class Row(NamedTuple):
    """The formatted cells of one table row."""

    workload: str
    gigr_value: str
    baseline: str = ""
    baseline_value: str = ""
    ratio: str = ""
    target: str = ""
    status: str = ""


class ResultsTable:
    """Collects measurements and compares them with their targets.

    Only superlinear scaling fails the session, because other targets depend on the machine.
    """

    def __init__(self):
        self.measurements = defaultdict(dict)  # By workload and implementation, a value per round.
        self.units, self.targets, self.bounds = {}, {}, {}
        self.missing_packages = set()

    def add_times(self, workload, implementation, seconds, targets):
        """Record the `seconds` per round of `implementation` on `workload`, and return the median.

        `targets` maps baseline names to target ratios.
        """
        self.measurements[workload][implementation] = seconds
        self.targets[workload] = self.targets.get(workload, {}) | targets
        return float(np.median(seconds))

    def get_fastest_variant_time(self, workload, implementation):
        """Return the lowest median on `workload` of the variants of `implementation`'s baseline.

        Return None if no variant has been timed.
        """
        baseline = implementation.partition(",")[0]
        medians = (
            np.median(times)
            for name, times in self.measurements[workload].items()
            if name.startswith(f"{baseline},")
        )
        return min(medians, default=None)

    def add_metric(
        self, workload, value, unit="", implementation=GIGR, min_value=None, max_value=None
    ):
        """Record one `value` in `unit` for `implementation` on `workload`.

        `min_value` or `max_value` is the target for gigr's value.
        """
        self.measurements[workload][implementation], self.units[workload] = [value], unit
        self.set_bounds(workload, min_value, max_value)

    def set_bounds(self, workload, min_value=None, max_value=None):
        """Set `min_value` or `max_value` as the target for gigr's value on `workload`."""
        self.bounds[workload] = min_value, max_value

    def iter_rows(self):
        """Yield a `Row` per workload and baseline, and one for gigr's absolute value if needed."""
        for workload, values in self.measurements.items():
            if GIGR not in values:
                continue
            gigr_values, variants_by_baseline = values[GIGR], defaultdict(list)
            for name in sorted(values.keys() - {GIGR}, key=lambda name: np.median(values[name])):
                variants_by_baseline[name.partition(",")[0]].append(name)
            gigr_cell = self._format_values(workload, gigr_values)
            bounds = self.bounds.get(workload, (None, None))
            if not variants_by_baseline or any(bounds):
                target_cells = _check_target(np.median(gigr_values), *bounds)
                yield Row(workload, gigr_cell, "", "", "", *target_cells)
            for baseline, (variant, *_) in sorted(variants_by_baseline.items()):
                # Noise only adds time, so the minimum is the best estimator for a scaling ratio.
                aggregate = np.min if baseline == TENFOLD_INPUT else np.median
                ratio = aggregate(values[variant]) / aggregate(gigr_values)
                target = self.targets.get(workload, {}).get(baseline)
                if baseline == TENFOLD_INPUT:
                    target_cells = _check_target(ratio, None, target or MAX_TENFOLD_RATIO)
                else:
                    target_cells = _check_target(ratio, target, None)
                variant_cell = self._format_values(workload, values[variant])
                yield Row(
                    workload, gigr_cell, variant, variant_cell, f"{ratio:.2f}x", *target_cells
                )

    def find_superlinear_workloads(self):
        """Return the workloads whose `TENFOLD_INPUT` ratio exceeds its limit."""
        return [
            row.workload
            for row in self.iter_rows()
            if row.baseline == TENFOLD_INPUT and row.status != "met"
        ]

    def render_text(self):
        """Return the Markdown table, followed by missing packages and scaling failures."""
        lines = []
        if rows := list(self.iter_rows()):
            table = rich.table.Table(*Row._fields, box=box.MARKDOWN)
            for row in rows:
                table.add_row(*map(Text, row))
            console = Console(width=250, color_system=None)
            with console.capture() as capture:
                console.print(table)
            note = "Times are medians, with the 20th to 80th percentile in brackets."
            lines += [self.describe_machine(), note, capture.get().strip()]
        if self.missing_packages:
            lines.append(f"Skipped, not installed: {', '.join(sorted(self.missing_packages))}")
        for workload in self.find_superlinear_workloads():
            lines.append(f"FAILED, superlinear scaling: {workload}")
        return "\n".join(lines)

    def _format_values(self, workload, values):
        if workload in self.units:
            return f"{_format_number(values[0])} {self.units[workload]}"
        units = ((1, "s"), (1e-3, "ms"), (1e-6, "us"))
        scale, unit = next((pair for pair in units if np.median(values) >= pair[0]), (1e-9, "ns"))
        low, median, high = map(_format_number, np.quantile(values, (0.2, 0.5, 0.8)) / scale)
        return f"{median} {unit} ({low}-{high})"

    @staticmethod
    def describe_machine():
        """Return one line with the CPU, GPU, operating system and loaded library versions."""
        cpuinfo = Path("/proc/cpuinfo")
        lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
        models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
        core_count = (
            len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        )
        fields = [models[0] if models else platform.machine(), f"{core_count} cores"]
        if cuda := get_initialized_cuda():
            fields.append(cuda.get_device_name())
        fields += [platform.system(), f"Python {platform.python_version()}"]
        modules = [sys.modules.get(name) for name in ("torch", "triton", "transformers")]
        fields += [f"{module.__name__} {module.__version__}" for module in modules if module]
        return ", ".join(fields)


def _format_number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _check_target(value, min_value, max_value):
    """Return the `target` and `status` cells for `value`, given `min_value` or `max_value`."""
    if min_value is not None:
        return f">= {min_value:g}", "met" if value >= min_value else "MISSED"
    if max_value is not None:
        return f"<= {max_value:g}", "met" if value <= max_value else "MISSED"
    return "", ""
