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
      - run: .ci/run
