"""Checks that cibuildwheel selects the wheels that docs/limits.md lists, and no others."""

import subprocess
import sys

PYTHONS = ["cp311", "cp312", "cp313", "cp314", "cp314t", "cp315", "cp315t"]
PLATFORMS = {  # cibuildwheel's name: the prefixes of the platform tags, and the runners' architectures
    "linux": (["manylinux", "musllinux"], ["x86_64", "aarch64"]),
    "macos": (["macosx"], ["x86_64", "arm64"]),
    "windows": (["win"], ["AMD64", "ARM64"]),
}

for platform, (tags, archs) in PLATFORMS.items():
    command = [
        "cibuildwheel",
        "--print-build-identifiers",
        "--platform",
        platform,
        "--archs",
        ",".join(archs),
    ]
    listed = set(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.split())
    intended = {f"{python}-{tag}_{arch.lower()}" for python in PYTHONS for tag in tags for arch in archs}
    if listed != intended:
        sys.exit(f"{platform}: missing {sorted(intended - listed)}, unexpected {sorted(listed - intended)}")
    print(f"{platform}: {len(listed)} wheels")
