#!/usr/bin/env bash
# Install each peer, at the version in docs/performance.md, under $PEERS (by default ~/.cache/eval-peers).
# It needs python3 and micromamba.
set -euo pipefail
export PEERS=${PEERS:-$HOME/.cache/eval-peers}
mkdir -p "$PEERS"/{cache,tmp,promptfoo}
cd "$PEERS"
export TMPDIR=$PEERS/tmp XDG_CACHE_HOME=$PEERS/cache npm_config_cache=$PEERS/cache/npm
export MAMBA_ROOT_PREFIX=$PEERS/cache/mamba CONDA_PKGS_DIRS=$PEERS/cache/mamba/pkgs
export MAMBA_REGISTER_ENVS=false CONDA_REGISTER_ENVS=false

venv() {  # name package...
    local name=$1; shift
    uv/bin/uv venv -q --allow-existing --python python3 "$name"
    uv/bin/uv pip install -q --compile-bytecode --python "$name/bin/python" "$@"
}

python_peers() {
    python3 -m venv uv
    uv/bin/pip install -q uv
    venv mock uvloop
    venv inspect inspect-ai==0.3.298 openai
    venv pydantic pydantic-evals==2.82.0 openai
}

node_peers() {
    [ -x node/bin/node ] || micromamba create -q -y -p "$PEERS/node" -c conda-forge 'nodejs=24'
    # --ignore-scripts: some optional dependencies would download browsers and binaries.
    cd promptfoo
    [ -f package.json ] || echo '{"private": true}' > package.json
    PATH=$PEERS/node/bin:$PATH npm install --ignore-scripts --no-audit --no-fund promptfoo@0.126.0
}

python_peers & py=$!
node_peers & js=$!
wait $py
wait $js
