"""The limits that a container, Slurm or systemd sets on this process, through cgroups of version 1 or 2."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

MEMBERSHIP, MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class MemoryLimit(NamedTuple):
    total: int
    free: int


def memory_limits() -> Iterator[MemoryLimit]:
    """In bytes. Cached files count as free, since the kernel drops them before it kills a process."""
    for group in _groups("memory"):
        limit = _words(group / "memory.max") or _words(group / "memory.limit_in_bytes")
        if limit and limit[0].isdecimal():
            used = _words(group / "memory.current") or _words(group / "memory.usage_in_bytes") or ["0"]
            words = _words(group / "memory.stat")
            stat = dict(zip(words[::2], map(int, words[1::2]), strict=True))
            # Version 1 counts the groups below only in its totals.
            cached = sum(
                stat.get(f"total_{key}", stat.get(key, 0)) for key in ("active_file", "inactive_file")
            )
            yield MemoryLimit(int(limit[0]), max(0, int(limit[0]) - max(0, int(used[0]) - cached)))


def core_limits() -> Iterator[int]:
    for group in _groups("cpu"):
        share = _words(group / "cpu.max") or [
            *_words(group / "cpu.cfs_quota_us"),
            *_words(group / "cpu.cfs_period_us"),
        ]
        if len(share) == 2 and share[0].isdecimal():
            yield math.ceil(int(share[0]) / int(share[1]))


def _groups(controller: str) -> Iterator[Path]:
    """The process's group and all above it, since the limit of each binds it."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root, group = MOUNT / controller if controllers else MOUNT, Path(name.lstrip("/"))
            yield from (root / each for each in (group, *group.parents))


def _words(path: Path) -> list[str]:
    """A container may see only its own group, as the root, and a group need not have every controller."""
    try:
        return path.read_text().split()
    except OSError:
        return []
