name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  pumice:
    # A job for each Python, since each compiles every adapter.
    strategy:
      fail-fast: false
      matrix:
        python: [cp310, cp311, cp312, cp313, cp314]
    uses: ./.github/workflows/wheels.yml
    with:
      project: .
      python: ${{ matrix.python }}
      name: pumice-${{ matrix.python }}
      test: pumice doctor

  runtime:
    # The one wheel serves every Python.
    uses: ./.github/workflows/wheels.yml
    with:
      project: runtime
      python: cp312
      name: runtime
      test: pumice-run --devices && python {project}/tools/packaging/check_runtime.py

  draft:
    if: github.ref_type == 'tag'
    needs: [pumice, runtime]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/*.whl --draft --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
