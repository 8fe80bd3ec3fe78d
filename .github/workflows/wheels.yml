name: Wheels

on:
  workflow_call:
    inputs:
      project:
        description: The folder of its pyproject.toml
        type: string
        required: true
      python:
        description: As cibuildwheel names it
        type: string
        required: true
      name:
        description: Of the artifacts
        type: string
        required: true
      test:
        description: Runs in a new venv that has the wheel
        type: string
        required: true

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2025, macos-15]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Unpack each PyTorch
        if: inputs.project == '.'
        run: |
          folders=$(python tools/packaging/torch_releases.py "$RUNNER_TEMP/torch")
          echo "PUMICE_TORCH_DIR=$folders" >>"$GITHUB_ENV"
        env:
          PIP_NO_CACHE_DIR: "1"

      # These runners have no GPU. A Mac's has a virtual one, on which the bundled driver is tested.
      - name: Install lavapipe
        if: runner.os != 'macOS'
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-root-path: ${{ runner.temp }}/mamba
          environment-name: lavapipe
          create-args: mesa-lavapipe=26 libvulkan-loader
          init-shell: none

      # The loader ignores its variables in an administrator's process.
      - name: Register lavapipe
        if: runner.os == 'Windows'
        shell: pwsh
        run: |
          $manifest = Get-ChildItem "$env:RUNNER_TEMP\mamba\envs\lavapipe" -Recurse -Filter lvp_icd*.json | Select-Object -First 1
          reg add HKLM\SOFTWARE\Khronos\Vulkan\Drivers /v $manifest.FullName /t REG_DWORD /d 0 /f

      - name: Download MoltenVK
        if: runner.os == 'macOS'
        working-directory: ${{ runner.temp }}
        run: |
          curl --fail --location --remote-name "https://github.com/KhronosGroup/MoltenVK/releases/download/v$VERSION/MoltenVK-macos.tar"
          echo "$SHA256  MoltenVK-macos.tar" | shasum --algorithm 256 --check
          tar xf MoltenVK-macos.tar
          echo "PUMICE_MOLTENVK=$PWD/MoltenVK" >>"$GITHUB_ENV"
        env:
          VERSION: 1.4.2
          SHA256: f95765a6229cb7b915990a2890ce12ebe36a730b021545d3d52ae69ce4c4024e

      - name: Build and test
        run: |
          python -m pip install cibuildwheel==4.4.0
          python -m cibuildwheel "$PROJECT" --config-file tools/packaging/cibuildwheel.toml --output-dir dist
        env:
          PROJECT: ${{ inputs.project }}
          LAVAPIPE: ${{ runner.temp }}/mamba/envs/lavapipe
          CIBW_BUILD: ${{ inputs.python }}-*
          CIBW_TEST_COMMAND: ${{ inputs.test }}
          # So that PyTorch and lavapipe have the same paths in Linux's container.
          CIBW_CONTAINER_ENGINE_LINUX: "docker; create_args: --volume=${{ runner.temp }}:${{ runner.temp }}"

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ inputs.name }}-${{ matrix.os }}
          path: dist/*.whl
          if-no-files-found: error
