name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}, ${{ matrix.dependencies }} dependencies
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash  # on Windows, this puts Git's bash before WSL's for the manual's commands
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15, windows-2025]
        dependencies: [oldest, newest]
        include:
          - { dependencies: oldest, python: "3.11", resolution: lowest-direct }
          - { dependencies: newest, python: "3.14", resolution: highest }
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: pip install uv
      - run: uv pip install --system --torch-backend cpu -e ".[torch,plot,dask,test]"
        env:
          UV_RESOLUTION: ${{ matrix.resolution }}
      - run: python -m pytest -n 2 --dist loadfile

  # The linters, the comparisons with the peers, the site, and the checks of the sdist and the wheel.
  everything:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install actionlint
        run: |
          go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
          echo "$(go env GOPATH)/bin" >> "$GITHUB_PATH"
      - run: bash .ci/run install
        env:
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu  # PyPI's CUDA build would crowd the disk
      - run: bash .ci/run lint package workflows
      # Not through .ci/run, where a skip is a failure: the corpora are not here.
      - run: .ci/venv/bin/pip install -e .
      - run: bash .ci/run docs
      - run: .ci/venv/bin/python -m pytest -n 2 --dist loadfile
      - run: .ci/venv/bin/python -m pytest -n 2 --dist loadfile
        env:
          CRFCORE_BACKEND: baseline
