# Copy this to .github/workflows/cutoff.yml in your repository, and commit the baseline that it names.
# Set the repository variable CUTOFF_TESTS to the source that you install from: git+URL@COMMIT.
name: cutoff
on:
  pull_request:
  # Only the default branch's caches are seen by every pull request.
  push:
    branches: [main]
  # GitHub drops a cache that nothing has read for a week.
  schedule:
    - cron: "17 3 * * 1,4"
permissions:
  contents: read
env:
  SOURCE: ${{ vars.CUTOFF_TESTS }}
  # Replace this with the model that you release.
  MODEL: HuggingFaceTB/SmolLM2-1.7B-Instruct-GGUF:Q4_K_M
  # The next runner may have another CPU, so the cached build must not be tuned to this one.
  CMAKE_ARGS: -DGGML_NATIVE=OFF -DGGML_AVX2=ON -DGGML_FMA=ON -DGGML_F16C=ON
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        id: python
        with:
          python-version: "3.11"
      - name: Restore the build
        id: build
        uses: actions/cache/restore@v4
        with:
          path: .cutoff-env
          key: build-${{ steps.python.outputs.python-version }}-${{ env.SOURCE }}-${{ env.CMAKE_ARGS }}
      - name: Install
        if: steps.build.outputs.cache-hit != 'true'
        run: |
          python -m venv .cutoff-env
          .cutoff-env/bin/pip install --no-cache-dir "cutoff-tests[gguf] @ $SOURCE"
      - name: Save the build
        if: steps.build.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: .cutoff-env
          key: ${{ steps.build.outputs.cache-primary-key }}
      - name: Restore the replies
        uses: actions/cache/restore@v4
        with:
          path: .replies
          key: replies-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: replies-
      - name: Gate
        env:
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
        run: >-
          .cutoff-env/bin/cutoff run --model "$MODEL" --cache-dir .replies
          --baseline baselines/release.jsonl --until-sure --out runs/ci --junitxml runs/junit.xml
      - name: Save the replies, also after a failure
        if: always()
        uses: actions/cache/save@v4
        with:
          path: .replies
          key: replies-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Show the summary
        if: always()
        run: cat runs/ci/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: cutoff-run
          path: runs
