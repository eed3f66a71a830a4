#!/usr/bin/env bash
# Usage: bench/gpu.sh [DEN_FST...]
#
# Everything that only a GPU can settle: builds in place, tests, runs compute-sanitizer, and times
# the losses and their kernels. It needs no network; docs/cuda.md lists what it does need.
# Each step has a time limit, and a log in build/gpu that is shown if the step fails.
set -uo pipefail

graphs=()
for graph in "$@"; do
  path=$(realpath -e -- "$graph") || exit
  graphs+=("$path")
done
cd "$(dirname "$0")/.." || exit
python=$(command -v "${PYTHON:-python3}") || exit
build=build/gpu
mkdir -p $build
export CUDAARCHS=${CUDAARCHS:-native} PYTHONUNBUFFERED=1
if command -v ninja >/dev/null; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
passed=() failed=() skipped=()

step() {
  local name=$1 seconds=$2
  shift 2
  if timeout --kill-after=2 "$seconds" "$@" >"$build/$name.log" 2>&1; then
    passed+=("$name")
  else
    failed+=("$name (exit status $?)")
    tail -n 30 "$build/$name.log" >&2
    return 1
  fi
}

step configure 60 cmake -S . -B $build --log-level=WARNING -DSKBUILD=2 -DCHAINCORE_CUDA=ON \
  -DCHAINCORE_GPU_BASELINE=ON -DPython_EXECUTABLE="$python" \
  -Dpybind11_DIR="$("$python" -m pybind11 --cmakedir)" &&
  step build 600 cmake --build $build --parallel "$(nproc)" &&
  step install 10 cmake --install $build --prefix . &&
  step selftest 60 "$python" -m chaincore.cli selftest --device cuda

if [ ${#failed[@]} = 0 ]; then
  step tests 300 "$python" -m pytest -q -rs tests/core tests/cuda -m gpu
  # Some virtual machines cannot run the sanitizer at all. That is no finding.
  can_sanitize=yes
  timeout 60 compute-sanitizer --error-exitcode 1 "$python" -c \
    'import torch; torch.zeros(1, device="cuda").item()' >$build/sanitizer.log 2>&1 || can_sanitize=
  for tool in memcheck racecheck; do
    [ $can_sanitize ] || { skipped+=("$tool (see $build/sanitizer.log)") && continue; }
    step $tool 300 compute-sanitizer --tool $tool --error-exitcode 1 \
      "$python" -m chaincore.cli selftest --device cuda
  done
  step benchmark 300 "$python" -W ignore -m bench.gpu --kaldi-scheme $build/libkaldi_scheme.so \
    "${graphs[@]}" && cat $build/benchmark.log
fi

printf '\nPassed: %s.\n' "${passed[*]:-nothing}"
[ ${#skipped[@]} = 0 ] || printf 'Could not run: %s\n' "${skipped[@]}"
[ ${#failed[@]} = 0 ] && exit
printf 'Failed: %s\n' "${failed[@]}"
exit 1
