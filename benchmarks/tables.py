"""Timing a call, and printing a Markdown table."""

import time


def quickest(function, *arguments, repeats=5):
    """The least of several wall-clock times, in seconds."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = function(*arguments)
        times.append(time.perf_counter() - started)
        del result  # freeing it is no part of the call
    return min(times)


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
