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

# fetch_kernels [OPTION...] VERSION...     after the build. It does nothing for one that is in the cache.
fetch_kernels() {
    # On a fresh machine apt's lists may be missing or stale.
    build/pmuemu kernels fetch "$@" ||
        { as_root apt-get -qq update && build/pmuemu kernels fetch "$@"; }
}

# shellcheck disable=SC2034 # for the scripts that source this
cache=${XDG_CACHE_HOME:-$HOME/.cache}/pmuemu

# fetch_debian_file SUITE PACKAGE PATTERN FILE     takes one file out of a package; installs nothing
fetch_debian_file() (
    [[ ! -e $4 ]] || return 0
    scratch=$(mktemp -d) || return
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch" && mkdir lists || return
    # shellcheck disable=SC2016 # these are apt's variables
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    echo "deb $mirror $1 main" >sources.list
    apt=(apt-get -qq -o "Dir::Etc::SourceList=$scratch/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" -o APT::Sandbox::User=)
    "${apt[@]}" update && "${apt[@]}" download "$2" && dpkg-deb -x ./*.deb . &&
        install -D "$(compgen -G "$3")" "$4"
)

# fetch_debian_unicorn FOLDER     puts the 2.1.4 of Debian's unstable there
fetch_debian_unicorn() {
    fetch_debian_file unstable 'libunicorn2t64=2.1.4*' 'usr/lib/*/libunicorn.so.2' "$1/libunicorn.so.2"
}

# run_tests FOLDER [CTEST_OPTION...]
run_tests() {
    ctest --parallel "$(nproc)" --output-on-failure --no-tests=error --test-dir "$@"
}
