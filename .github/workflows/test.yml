name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-latest, task: test}
          - {os: ubuntu-latest, task: lowest}
          - {os: ubuntu-latest, task: newest}
          - {os: ubuntu-latest, task: pins}
          - {os: macos-latest, task: test}
          - {os: windows-latest, task: test}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Install the libraries that OpenCV and Doom's sound link to
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes libgl1 libopenal1
      - run: python scripts/tasks.py ${{ matrix.task }}
