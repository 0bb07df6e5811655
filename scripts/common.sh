# shellcheck shell=bash
# What the scripts share: installing what is missing, and building. Sourced, never run.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${XDG_CACHE_HOME:-$HOME/.cache}/freshet/venv

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs the packages that are missing. If none is, it needs neither root nor the network.
install_packages() {
    local package missing=()
    for package; do
        if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
            missing+=("$package")
        fi
    done
    if ((${#missing[@]} > 0)); then
        echo "Installing ${missing[*]}" >&2
        as_root apt-get -qq update
        as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
            install --no-install-recommends "${missing[@]}" >&2
    fi
}

install_build_tools() {
    install_packages build-essential autoconf automake pkg-config librdkafka-dev libpq-dev \
        libconfig-dev librocksdb-dev libpg-query-dev libprotobuf-c-dev libjansson-dev \
        libmpfr-dev libpcre2-dev libssl-dev libcurl4-openssl-dev libavro-dev libmicrohttpd-dev \
        libedit-dev zlib1g-dev libzstd-dev libsnappy-dev libmariadb-dev \
        libxxhash-dev libgmp-dev libicu-dev libroaring-dev libcmocka-dev tzdata
}

install_python_tools() {
    install_packages python3-venv
    if ! cmp -s "$root/tests/requirements.txt" "$venv/requirements.txt"; then
        echo "Installing Python tools in $venv" >&2
        /usr/bin/python3 -m venv --clear "$venv"
        "$venv/bin/pip" install --quiet --requirement "$root/tests/requirements.txt"
        cp "$root/tests/requirements.txt" "$venv/"
    fi
}

# install_locales en_US...: for the tests' PostgreSQL and for Freshet, which share the C library.
install_locales() {
    local name
    for name; do
        if ! grep -qxF "$name.utf8" <<<"$(locale -a)"; then
            install_packages locales
            echo "Generating the locale $name.utf8" >&2
            as_root localedef --inputfile="$name" --charmap=UTF-8 "$name.UTF-8"
        fi
    done
}

# The rig fetches Kafka and Debezium itself, with Maven, when it first needs them.
install_rig() {
    install_packages postgresql-15 openjdk-17-jre-headless maven util-linux \
        mariadb-server-core mariadb-client-core avro-bin openssl
    install_packages pgbouncer postgresql-15-repack
    install_locales en_US tr_TR
    install_python_tools
}

# Installs what only the tests use: a browser, and the validators of deploy/.
install_test_tools() {
    install_packages chromium fonts-dejavu-core prometheus
}

install_fuzzer() {
    install_packages clang libclang-rt-14-dev
    install_python_tools
}

install_linters() {
    install_packages clang-format clang-tidy shellcheck node-typescript
    install_python_tools
}

# configure_in FOLDER [OPTION...]: configures a new build folder. Later, make keeps it up to date.
configure_in() {
    local folder=$root/$1
    shift
    if [[ ! -x $root/configure ]]; then
        (cd "$root" && autoreconf --install)
    fi
    if [[ ! -f $folder/Makefile ]]; then
        mkdir -p "$folder"
        (cd "$folder" && ../configure --quiet "$@")
    fi
}

# make_in FOLDER TARGET...
make_in() {
    make --silent --no-print-directory --jobs "$(nproc)" --directory "$root/$1" "${@:2}"
}

build_optimised() {
    configure_in build
    make_in build "$@"
}

configure_sanitized() {
    configure_in build-asan --enable-sanitizers --enable-werror CFLAGS='-O1 -g'
}

# Replaces the shell with a Python program that can import the rig.
exec_with_rig() {
    PYTHONPATH=$root/tests exec "$venv/bin/python" "$@"
}
