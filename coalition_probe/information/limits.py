"""What is too large to analyse, said before the work starts."""

from pathlib import Path

import psutil

from coalition_probe.capture.recording import Recording

MAX_AGENTS = 4_096
MAX_UNITS = 262_144
MAX_SAMPLES = 50_000_000

GIB = 2**30
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_size(recording: Recording) -> None:
    """Refuse a recording with more agents, units or samples than the stated limits."""
    widest = max(recording, key=lambda agent: recording[agent].shape[1])
    for what, size, limit in [
        ("agents", len(recording), MAX_AGENTS),
        (f"units in {widest!r}", recording[widest].shape[1], MAX_UNITS),
        ("samples", recording.samples, MAX_SAMPLES),
    ]:
        if size > limit:
            raise ValueError(
                f"{size:,} {what} is more than the limit of {limit:,}. "
                "One array must have the shape (samples, agents, units)"
            )


def check_memory(needed: float) -> None:
    """Refuse a job that needs more bytes than this process can still take."""
    if needed < GIB / 16:
        return
    free = free_memory()
    if needed > free:
        raise MemoryError(
            f"this analysis needs about {needed / GIB:.1f} GiB beyond the data, and "
            f"{max(free, 0) / GIB:.1f} GiB is free. Analyse fewer samples or agents"
        )


def free_memory() -> int:
    """Bytes left under the tightest of the machine's, the process's and the container's caps."""
    process = psutil.Process()
    used = process.memory_info()
    free = [psutil.virtual_memory().available]
    if psutil.LINUX:
        for limit, taken in [(psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)]:
            if (cap := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                free.append(cap - taken)
        if CONTAINER_LIMIT.exists() and (text := CONTAINER_LIMIT.read_text().strip()) != "max":
            free.append(int(text) - used.rss)
    return min(free)
