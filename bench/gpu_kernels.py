"""Each kernel's time on a GPU, and the share of the card's bandwidth that it reaches."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

import torch
from torch.profiler import ProfilerActivity, profile

_FLOAT, _WIDE = 4, 8  # bytes


def denominator_traffic(rows: int, pdfs: int, states: int) -> dict[str, int]:
    """The bytes that each kernel must move through device memory for so many frames.

    The graph is left out, since it stays in the cache.
    """
    outputs = rows * pdfs * _FLOAT
    traffic = {"survey_frames": outputs}
    for name, size in (("float", _FLOAT), ("double", 2 * _FLOAT)):
        both = 2 * outputs + 2 * rows * states * size
        traffic |= {f"sweeps<{name}>": both, f"posteriors<{name}>": both}
    return traffic


def ctc_traffic(rows: int, pdfs: int, tokens: int) -> dict[str, int]:
    """The same for CTC, if each target has `tokens` tokens and repeats few of them."""
    slots, kept = rows * min(tokens + 1, pdfs) * _FLOAT, 2 * rows * (2 * tokens + 1) * _WIDE
    return {
        "gather_outputs": 2 * slots,
        "numerator_sweeps": 2 * slots + kept,
        "numerator_posteriors": kept + 2 * slots,
        "token_gradient": slots + rows * pdfs * _FLOAT,
    }


def short_name(symbol: str) -> str:
    """The name of one of our kernels, with its float type; "others" for any other work."""
    match = re.search(r"chaincore::cuda::[^:]*::(\w+)(?:<(float|double))?", symbol)
    if not match:
        return "others"
    return f"{match[1]}<{match[2]}>" if match[2] else match[1]


def kernel_seconds(work: Callable[[], object], repeat: int) -> dict[str, float]:
    """The time of each kernel in one call of `work`, which should use only one stream."""
    work()
    torch.cuda.synchronize()
    with profile(activities=[ProfilerActivity.CUDA]) as events:
        for _ in range(repeat):
            work()
        torch.cuda.synchronize()
    microseconds: Counter[str] = Counter()
    for event in events.key_averages():
        microseconds[short_name(event.key)] += event.self_device_time_total
    return {name: total / 1e6 / repeat for name, total in microseconds.most_common() if total}


def kernel_rows(
    seconds: dict[str, float], traffic: dict[str, int], bandwidth: float
) -> Iterator[list[str]]:
    """Each kernel's name, milliseconds, GB/s and share of `bandwidth`, in bytes a second."""
    for name, time in seconds.items():
        # Of a pass's two float types, the quicker one had nothing to do.
        is_idle = any(name.split("<")[0] == k.split("<")[0] and seconds[k] > time for k in seconds)
        rate = 0 if is_idle else traffic.get(name, 0) / time
        shares = [f"{rate / 1e9:.0f}", f"{rate / bandwidth:.0%}"] if rate else ["", ""]
        yield [name, f"{1e3 * time:.3f}", *shares]
