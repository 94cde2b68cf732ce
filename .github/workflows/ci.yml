name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          # The last is the default. The packaging tests use both.
          python-version: |
            3.15
            3.11
          cache: pip
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: 21
      # For the tests on Arm and on Windows.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends wine64
      - run: .ci/run
