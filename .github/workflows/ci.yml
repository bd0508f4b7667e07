name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: ~/.cache/local-llm
          key: local-llm-${{ hashFiles('tools/local-llm', 'tools/smollm2_to_gguf.py') }}
      - run: .ci/run
      - name: Put the coverage in the job's summary
        run: .venv/bin/coverage report --format markdown >> "$GITHUB_STEP_SUMMARY"
