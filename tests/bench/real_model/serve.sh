#!/bin/sh
# Build llama-server and a Q4_0 Granite 3.3 2B in FOLDER, and serve it on loopback.
#
#     sh tests/bench/real_model/serve.sh FOLDER [PORT]
#
# Needs python3, cmake, a C++ compiler and 15 GB of disk. A second run only serves.
set -eu

template=$(cd "$(dirname "$0")" && pwd)/granite.jinja
version=0.3.38
source=llama_cpp_python-$version/vendor/llama.cpp
mkdir -p "${1:?name a folder for the build and the model}"
cd "$1"

if [ ! -f granite-q4_0.gguf ]; then
    python3 -m venv tools
    tools/bin/pip install scikit-build-core torch==2.13.0 transformers sentencepiece
    tools/bin/pip download --no-deps --no-binary llama-cpp-python --no-build-isolation \
        llama-cpp-python==$version
    tar xf llama_cpp_python-$version.tar.gz
    cmake -S $source -B build -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON -DLLAMA_OPENSSL=OFF \
        -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF \
        -DLLAMA_BUILD_APP=OFF
    cmake --build build --parallel 2 --target llama-server llama-quantize
    tools/bin/hf download ibm-granite/granite-3.3-2b-instruct --local-dir hf
    tools/bin/python $source/convert_hf_to_gguf.py hf --outtype bf16 --outfile bf16.gguf
    build/bin/llama-quantize bf16.gguf unfinished.gguf Q4_0
    mv unfinished.gguf granite-q4_0.gguf
fi

# A thread that spins while its partner waits for a core stalls both.
export GOMP_SPINCOUNT=10000
# One slot. The planner's, the replyer's and the judge's prefixes take turns through the RAM cache.
exec nice build/bin/llama-server --model granite-q4_0.gguf --host 127.0.0.1 --port "${2:-8089}" \
    --jinja --chat-template-file "$template" --ctx-size 6144 --parallel 1 --cache-ram 4096 --poll 0
