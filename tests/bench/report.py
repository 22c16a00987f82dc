"""A run's results, printed and saved as they come, so a run that is cut short keeps them."""

import json
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rooftune.v1 import tuning_pb2

_NAME_WIDTH = 52
_CELL_WIDTH = 11


def duration(seconds: float) -> str:
    """Such as "181.2 us"."""
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def print_row(name: str, *cells: str, note: str = "") -> None:
    line = name.ljust(_NAME_WIDTH) + "".join(cell.rjust(_CELL_WIDTH) for cell in cells)
    print(f"{line}  {note}".rstrip(), flush=True)


def geometric_means(ratios: Iterable[tuple[str, float]]) -> dict[str, dict[str, float]]:
    """The mean, least and count of the ratios under each label."""
    groups: dict[str, list[float]] = {}
    for label, ratio in ratios:
        groups.setdefault(label, []).append(ratio)
    return {
        label: {"mean": statistics.geometric_mean(group), "least": min(group), "count": len(group)}
        for label, group in groups.items()
    }


class Report:
    """Rewrites its JSON file, if it has one, after every change."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._content: dict[str, Any] = {"rows": [], "skipped": [], "failures": []}

    @property
    def rows(self) -> list[dict[str, Any]]:
        return list(self._content["rows"])

    @property
    def failed(self) -> bool:
        return bool(self._content["failures"])

    def set_device(self, device: tuning_pb2.Device) -> None:
        identity = device.info.identity
        description = f"{identity.model}, {identity.compute_units} units, {identity.driver}"
        print(description)
        self.set(device=description)

    def set(self, **figures: Any) -> None:
        self._content.update(figures)
        if self._path is not None:
            self._path.write_text(json.dumps(self._content, indent=1) + "\n")

    def add(self, **row: Any) -> None:
        self._append("rows", row)

    def skip(self, what: str, reason: str) -> None:
        print_row(what, note=f"skipped: {reason}")
        self._append("skipped", {"what": what, "reason": reason})

    def fail(self, what: str, reason: str) -> None:
        print_row(what, note=f"FAILED: {reason}")
        self._append("failures", {"what": what, "reason": reason})

    def summarize(self, title: str, ratios: Iterable[tuple[str, float]]) -> None:
        """Prints and saves geometric means."""
        means = geometric_means(ratios)
        print()
        print_row(title, "geomean", "least", "problems")
        for label, group in means.items():
            print_row(label, f"{group['mean']:.2f}x", f"{group['least']:.2f}x", str(group["count"]))
        self.set(geometric_means=means)

    def _append(self, name: str, entry: dict[str, Any]) -> None:
        self.set(**{name: [*self._content[name], entry]})
