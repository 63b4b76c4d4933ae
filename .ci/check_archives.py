"""Checks an sdist and a Linux wheel against the checkout: python .ci/check_archives.py SDIST WHEEL"""

import json
import subprocess
import sys
import tarfile
import zipfile


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def problems(sdist, wheel):
    tracked = set(output("git", "ls-files").splitlines())
    with tarfile.open(sdist) as archive:
        in_sdist = {member.name.partition("/")[2] for member in archive if member.isfile()}
    with zipfile.ZipFile(wheel) as archive:
        in_wheel = {name for name in archive.namelist() if ".dist-info/" not in name and name[-1] != "/"}

    yield from (f"the sdist lacks {name}" for name in tracked - in_sdist if not name.startswith("."))
    yield from (f"the sdist holds {name}" for name in in_sdist if name.endswith((".c", ".so", ".pyc")))

    wanted = {name for name in tracked if name.startswith("crfcore/")}
    wanted = {name for name in wanted if not name.endswith((".pyx", ".pxd", ".pxi", ".h"))}
    yield from (f"the wheel lacks {name}" for name in wanted - in_wheel)
    yield from (f"the wheel holds {name}" for name in in_wheel - wanted if not name.endswith(".so"))

    audit = json.loads(output("auditwheel", "show", "--json", wheel))
    print(f"auditwheel: {audit['overall_tag']}, outside libraries: {audit['external_libs'] or 'none'}")
    yield from (f"the wheel needs {library}" for library in audit["external_libs"])


if __name__ == "__main__":
    sys.exit("\n".join(sorted(problems(*sys.argv[1:]))) or None)
