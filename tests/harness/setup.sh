# shellcheck shell=bash
# Functions with which scripts install what they need. Source it from the repository's root.

# Installs the Debian package $2 unless the command $1 exists.
need() {
    command -v "$1" >/dev/null && return
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    [[ $EUID -eq 0 ]] || apt=(sudo "${apt[@]}")
    "${apt[@]}" update >&2
    "${apt[@]}" install --yes --no-install-recommends "$2" >&2
}

need_java() {
    need javac openjdk-17-jdk-headless
    need mvn maven
}

# Puts `minio` on PATH: the one that is there, or else conda-forge's, installed with micromamba.
need_minio() {
    need curl curl
    command -v minio >/dev/null && return
    local prefix=$PWD/target/harness/minio
    if [[ ! -x $prefix/bin/minio ]]; then
        if ! command -v micromamba >/dev/null; then
            echo "Put minio on PATH, or micromamba to install it with." >&2
            return 1
        fi
        micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge minio-server >&2
    fi
    PATH=$prefix/bin:$PATH
}

# Puts a virtual environment with the pinned Python tools first on PATH.
use_python_tools() {
    local venv=$PWD/target/harness/venv requirements=tests/harness/requirements.txt
    if ! cmp --silent "$requirements" "$venv/requirements.txt"; then
        python3 -m venv --clear "$venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$requirements"
        cp "$requirements" "$venv/"
    fi
    PATH=$venv/bin:$PATH
}
