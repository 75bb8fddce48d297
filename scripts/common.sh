# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

have() {
    command -v "$1" >/dev/null
}

say() {
    printf '%s\n' "$@" >&2
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif ! have sudo; then
        false
    elif [[ -t 0 ]]; then
        sudo "$@"
    else
        sudo --non-interactive "$@"
    fi
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
    # Unlike -G, the variable leaves alone a folder that was set up for another generator.
    if have ninja; then
        export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}
    fi
    cmake --log-level=WARNING -B "$@" >/dev/null
}

# build FOLDER [TARGET]
build() {
    cmake --build "$1" --parallel "$(nproc)" --target "${2:-all}"
}

# shellcheck disable=SC2034 # for the scripts that source this
cache=${XDG_CACHE_HOME:-$HOME/.cache}/pmuemu

# run_tests FOLDER [CTEST_OPTION...]
run_tests() {
    ctest --parallel "$(nproc)" --output-on-failure --no-tests=error --test-dir "$@"
}
