name: Wheels

on:
  release:
    types: [published]
  workflow_dispatch:
  pull_request:
    paths: [setup.py, pyproject.toml, MANIFEST.in, crfcore/_kernels/simd.h, .github/workflows/wheels.yml]

permissions:
  contents: read

jobs:
  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: python -m pip install --upgrade pip
      - run: pip install --group package
      - run: python -m build --sdist
      - run: twine check --strict dist/*
      - name: Check that the tag names this version
        if: github.event_name == 'release'
        run: ls "dist/crfcore-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: actions/upload-artifact@v7
        with:
          name: dist-sdist
          path: dist/*.tar.gz

  # Built from the sdist, and each tested outside it; the settings are in pyproject.toml.
  wheels:
    name: ${{ matrix.target }}
    needs: sdist
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: manylinux_x86_64, os: ubuntu-24.04 }
          - { target: manylinux_aarch64, os: ubuntu-24.04-arm }
          - { target: musllinux_x86_64, os: ubuntu-24.04 }
          - { target: musllinux_aarch64, os: ubuntu-24.04-arm }
          - { target: macosx_x86_64, os: macos-15-intel }
          - { target: macosx_arm64, os: macos-15 }
          - { target: win_amd64, os: windows-2025 }
          - { target: win_arm64, os: windows-11-arm }
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v8
        with:
          name: dist-sdist
          path: dist
      - run: python -m pip install --upgrade pip
      - run: pip install --group wheels
      - run: cibuildwheel --output-dir wheelhouse dist/*.tar.gz
        env:
          CIBW_BUILD: "*-${{ matrix.target }}"
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.target }}
          path: wheelhouse/*.whl

  publish:
    if: github.event_name == 'release'
    needs: [sdist, wheels]
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write  # trusted publishing
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
