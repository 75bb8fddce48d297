# shellcheck shell=bash
# Takes files out of packages that the host's own suite lacks. It needs no root, installs nothing,
# and leaves the host's apt sources and lists as they are. Source it after common.sh.

# apt-get, with all that it writes in the current folder.
private_apt() {
    apt-get -qq -c apt.conf "$@"
}

# unpack PACKAGE...     into ./root, in place of what was there
unpack() {
    local deb
    rm -rf root ./*.deb
    private_apt download "$@" || return
    for deb in ./*.deb; do
        dpkg-deb -x "$deb" root || return
    done
}

# from_debian 'SUITE...' COMMAND...
# Runs the command in a scratch folder until it succeeds: first with apt on the host's sources, and
# then on each suite in turn, at the host's mirror of Debian. Prints the log only if none will do.
from_debian() (
    keyring=usr/share/keyrings/debian-archive-keyring.gpg suites=$1
    shift
    have apt-get && scratch=$(mktemp -d) || return
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch" && mkdir lists empty || return
    cat >apt.conf <<END
#clear APT::Update;
#clear APT::Default-Release;
Dir::Cache "$scratch"; Dir::State::Lists "$scratch/lists"; Dir::State::status "/dev/null";
Dir::Etc::Preferences "/dev/null"; Dir::Etc::PreferencesParts "$scratch/empty";
Acquire::Languages none; APT::Sandbox::User "";
END
    {
        echo "In the host's sources:"
        private_apt update || true # one source that is out of reach need not stop the others
        "$@" && return
        # shellcheck disable=SC2016 # apt's variable
        mirror=$(private_apt indextargets --format '$(REPO_URI)' 'Label: Debian' | sed '/^cdrom:/d' | sed -n 1p)
        [[ $mirror ]] || echo "None of them is a mirror of Debian that apt can read."
        cat "/$keyring" >keys.gpg
        for suite in ${mirror:+$suites}; do
            # The host's keys may be older than the suite. A suite that has been verified vouches
            # for the keys that it holds, and Debian puts a release's keys into the one before it.
            unpack debian-archive-keyring 2>/dev/null && cat "root/$keyring" >>keys.gpg
            echo "In $suite:"
            echo "deb [arch=amd64 target=Packages signed-by=$scratch/keys.gpg] $mirror $suite main" >sources.list
            echo "Dir::Etc::SourceList \"$scratch/sources.list\"; Dir::Etc::SourceParts \"$scratch/empty\";" >>apt.conf
            private_apt update --error-on=any && "$@" && return
        done
    } >log 2>&1
    sed 's/^/  /' log >&2
    ! grep -q 'is expired' log ||
        say "If the mirror is a frozen copy, its lists expire: see Check-Valid-Until in apt.conf(5)."
    return 1
)

# publish FOLDER DESTINATION     so that the destination is whole or absent, even if this is killed
publish() {
    mkdir -p "$(dirname "$2")" && mv -T "$1" "$2.$$" && rm -rf "$2" && mv -T "$2.$$" "$2"
}

take_unicorn() {
    unpack 'libunicorn2t64=2.1.4-*' 'libunicorn-dev=2.1.4-*' && rm -rf prefix &&
        install -Dm644 root/usr/lib/*/libunicorn.so.2 prefix/lib/libunicorn.so.2 &&
        install -Dm644 {root/usr,prefix}/share/doc/libunicorn2t64/copyright &&
        mv root/usr/include prefix || return
    # A newer suite's build may want a newer C library than the host's.
    ! grep -E 'not found|undefined symbol|not a dynamic' <(LC_ALL=C ldd -r prefix/lib/libunicorn.so.2 2>&1) &&
        publish prefix "$1"
}

# fetch_debian_unicorn PREFIX     2.1.4. Released suites come first, since they keep their versions.
fetch_debian_unicorn() {
    say "Fetching Unicorn 2.1.4 with apt into $1"
    from_debian 'stable testing oldstable unstable' take_unicorn "$1"
}

# fetch_conda_unicorn PREFIX      2.1.2, which no Debian suite has. Fails if there is no client.
fetch_conda_unicorn() {
    local client
    for client in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
        have "$client" || continue
        say "Fetching Unicorn 2.1.2 with $client into $1"
        mkdir -p "$(dirname "$1")" && "$client" create --yes --quiet --no-deps --prefix "$1.new.$$" \
            --override-channels --channel conda-forge unicorn=2.1.2 >&2 && publish "$1.new.$$" "$1" && return
        rm -rf "$1.new.$$"
    done
    return 1
}
