# Sourced by ./demo, ./test and .ci/run, with $root set to the checkout.
# `set_up product` installs the worker into .venv, at the versions in pins.txt.
# `set_up tests` adds every extra and the test tools. Both do nothing when nothing has changed.

venv="$root/.venv"

fail() {
    echo "$1" >&2
    exit 1
}

find_python() {
    for python in ${PYTHON:-} python3 python3.13 python3.12 python3.11 python; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    done
    fail "Python 3.11 or later is needed. Install it, or name it: PYTHON=/path/to/python $0"
}

set_up() {
    stamp="$venv/$1.installed"
    wanted="$root $(cat "$root/pins.txt" "$root/pyproject.toml" | cksum)"
    [ -x "$venv/bin/python" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return

    echo "Installing into $venv. This happens once, and takes a minute or so." >&2
    if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
        find_python
        "$python" -m venv --clear "$venv" ||
            fail "$python could not make $venv. On Debian or Ubuntu, install python3-venv."
    fi
    case $1 in
        product) pins=--constraint ;;
        tests) pins=--requirement ;;
    esac
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
        "$pins" "$root/pins.txt" --editable "$root" >&2 ||
        fail "The installation failed; pip's reason is above."
    echo "$wanted" >"$stamp"
}
