"""Timing a call, and printing a Markdown table."""

import time


def quickest(function, *arguments, repeats=5):
    """The least of several wall-clock times, in seconds. Each includes freeing the result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - started)
    return min(times)


def in_turn(first, second, repeats=5, streak=1):
    """`quickest` for two calls. Streaks of each alternate, so that a slow spell of the machine meets both."""
    rounds = [(quickest(first, repeats=streak), quickest(second, repeats=streak)) for _ in range(repeats)]
    return tuple(map(min, zip(*rounds, strict=True)))


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
