#!/usr/bin/env bash
# Runs the GPU tests, trains PHOENIX-2014T, and runs the GPU benchmarks. It needs no network:
#   benches/gpu.sh [WHEEL] [tests] [train] [benchmarks] [compile] [pytest options]
# By default it runs all four stages, each with a timeout of under eight minutes. It uses the gigr
# of the active Python, or installs WHEEL there without dependencies. A test or baseline whose
# package is missing is reported and skipped. GIGR_DATA is the corpus directory, and GIGR_RESULTS
# is the output directory (default: runs/gpu).
set -uo pipefail
python3 -c 'import sys, torch; sys.exit(None if torch.cuda.is_available() else "PyTorch finds no GPU")' || exit
if [[ ${1-} == *.whl ]]; then
  python3 -m pip install --quiet --no-index --no-deps --force-reinstall "$1" || exit
  shift
fi
stages=()
while [[ ${1-} =~ ^(tests|train|benchmarks|compile)$ ]]; do stages+=("$1") && shift; done
((${#stages[@]})) || stages=(tests train benchmarks compile)
output_directory=$(realpath -m "${GIGR_RESULTS:-runs/gpu}")
mkdir -p "$output_directory"
cd "$(dirname "$0")/.."

# torch.compile autotunes for over a minute per case, and `generate` is slow at batch size 1.
benchmark_filter="not (compile or end_to_end or cpu_contention or aslg or lgse or rbgd or 1-generate or paper_size or variant_overhead or int8_bleu_loss)"
status=0
for stage in "${stages[@]}"; do
  case $stage in
    tests) pytest_arguments=(-m gpu tests/{kernels,nn,training,translation} --junit-xml "$output_directory/tests.xml") ;;
    train) pytest_arguments=(benches/test_training.py::test_end_to_end_training_time) ;;
    benchmarks) pytest_arguments=(benches/test_{graph_encoder,training,decoding,latency}.py -k "$benchmark_filter") ;;
    compile) pytest_arguments=(benches/test_graph_encoder.py -k "large_input and mixed and not (Geometric or PyTorch)") ;;
  esac
  [[ $stage == tests ]] || pytest_arguments+=(--benchmark --benchmark-quiet "--benchmark-json=$output_directory/$stage.json")
  # On SIGINT, pytest still reports the completed tests.
  timeout --signal INT --kill-after 15 460 python3 -m pytest -q -rfEs "${pytest_arguments[@]}" "$@" || status=1
done
exit $status
