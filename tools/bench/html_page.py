"""Measures the HTML report of a large made-up recording, and prints a figure a line.

Each action is timed up to the next frame on the screen: as elapsed time, and as the CPU time of the
page's main thread, which holds better on a busy machine. Times are medians.
"""

import argparse
import random
import statistics
import struct
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from headless import chromium
from selenium.webdriver.chrome.webdriver import WebDriver
from versus_perf import branch_data as perf

FUNCTIONS = 20_000
THREADS = 8
MAX_DEPTH = 60
ROUNDS = 3
RECORD_ATTR = 64
SAMPLE_TYPE = 0x1 | 0x2 | 0x4 | 0x20 | 0x100  # IP, TID, TIME, CALLCHAIN and PERIOD

TIMED = """const done = arguments[0], start = performance.now();
    const part = id => document.getElementById(id);
    const set = (id, value, event) => {
        part(id).value = value;
        part(id).dispatchEvent(new Event(event));
    };
    const clickFrame = depth => {
        const { left, top } = part("flame").getBoundingClientRect();
        part("flame").dispatchEvent(
            new MouseEvent("click", { clientX: left + 2, clientY: top + 19 * depth + 9 }));
    };
    const finish = since => requestAnimationFrame(
        () => setTimeout(() => done(performance.now() - since)));
"""
OPEN = "(function wait() { document.body.ariaBusy ? setTimeout(wait) : finish(0); })()"
ACTIONS = {
    "zoom": "clickFrame(14)",
    "zoom_out": "part('reset-zoom').click()",
    "search": "set('search', '0x1a', 'input')",
    "range": "set('from', part('from').step, 'change')",
    "bottom_up": "part('bottom-up').click()",
    "functions": "part('tabs').children[1].click()",
}


def make_stacks(count: int, chance: random.Random) -> list[tuple[int, ...]]:
    """Each leaves an earlier one near its leaf, as real stacks do. Outermost frame first."""
    def frames(how_many: int) -> tuple[int, ...]:
        return tuple(perf.BASE + 16 * chance.randrange(1, FUNCTIONS) for _ in range(how_many))

    stacks = [frames(12)]
    seen = set(stacks)
    while len(stacks) < count:
        earlier = chance.choice(stacks)
        stack = earlier[:max(4, len(earlier) - chance.randint(0, 4))] + frames(chance.randint(1, 7))
        if len(stack) <= MAX_DEPTH and stack not in seen:
            seen.add(stack)
            stacks.append(stack)
    return stacks


def records(stack_count: int, sample_count: int, has_fixed_period: bool) -> Iterator[bytes]:
    chance = random.Random(1)
    chains = [struct.pack(f"<{len(stack) + 2}Q", len(stack) + 1, perf.CONTEXT_USER, *stack[::-1])
              for stack in make_stacks(stack_count, chance)]
    chosen = chains + chance.choices(chains, k=sample_count - stack_count)
    chance.shuffle(chosen)

    attr = struct.pack("<IIQQQQQ", 0, perf.ATTR_SIZE, 0, 1, SAMPLE_TYPE, 0, perf.ATTR_FLAGS)
    yield perf.record(RECORD_ATTR, attr.ljust(perf.ATTR_SIZE, b"\0"))
    yield perf.named_record(perf.RECORD_COMM, b"", "made-up")
    mapping = struct.pack("<QQQ24xII", perf.BASE, 16 * FUNCTIONS, 0, 5, 2)
    yield perf.named_record(perf.RECORD_MMAP2, mapping, "/made-up")
    for number, chain in enumerate(chosen):
        period = 3_000_000 if has_fixed_period else chance.randint(2_000_000, 4_000_000)
        fields = struct.pack("<IIQQ", perf.PID, perf.PID + number % THREADS,
                             (number + 1) * 1_000_000 // THREADS, period)
        yield perf.record(perf.RECORD_SAMPLE, chain[16:24] + fields + chain)
        if number % perf.SAMPLES_PER_ROUND == 0:
            yield perf.record(perf.RECORD_FINISHED_ROUND, b"")


def write_recording(path: Path, stacks: int, samples: int, has_fixed_period: bool) -> None:
    """A perf.data stream in which every one of so many distinct stacks is sampled."""
    with path.open("wb") as out:
        out.write(struct.pack("<8sQ", b"PERFILE2", 16))
        out.writelines(records(stacks, samples, has_fixed_period))


def thread_ms(driver: WebDriver) -> float:
    metrics = driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return 1000 * next(float(each["value"]) for each in metrics if each["name"] == "ThreadTime")


def time_actions(driver: WebDriver, page: Path) -> Iterator[tuple[str, float]]:
    driver.execute_cdp_cmd("Performance.enable", {})
    driver.get(page.as_uri())
    before = 0.0
    scripts = {"open": OPEN} | {name: f"{code}; finish(start)" for name, code in ACTIONS.items()}
    for name, script in scripts.items():
        yield f"{name}_ms", driver.execute_async_script(TIMED + script)
        after = thread_ms(driver)
        yield f"{name}_cpu_ms", after - before
        before = after


def measure(bpfprof: Path, stacks: int, samples: int, has_fixed_period: bool) -> dict[str, float]:
    runs = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="bpfprof-page-") as scratch:
        recording, page = Path(scratch, "perf.data"), Path(scratch, "report.html")
        write_recording(recording, stacks, samples, has_fixed_period)
        subprocess.run([bpfprof, "-q", "-i", recording, "-o", page], check=True)
        for _ in range(ROUNDS):
            with chromium() as driver:
                for name, value in time_actions(driver, page):
                    runs[name].append(value)
        return {"page_bytes": page.stat().st_size,
                **{name: statistics.median(values) for name, values in runs.items()}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bpfprof", type=Path)
    parser.add_argument("--stacks", type=int, default=100_000)
    parser.add_argument("--samples", type=int, default=1_000_000)
    parser.add_argument("--varying-period", action="store_true", help="as cycles has")
    given = parser.parse_args()
    if not 0 < given.stacks <= given.samples:
        parser.error("there must be at least one stack, and a sample for each")
    figures = measure(given.bpfprof.resolve(), given.stacks, given.samples,
                      not given.varying_period)
    for name, value in figures.items():
        print(f"{name} {value:.0f}")


if __name__ == "__main__":
    main()
