# shellcheck shell=bash
# What the other scripts share: installing what is missing, and building. All of it reports on standard error, and
# leaves standard input unread.

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")

say() {
    echo "govsh: $*" >&2
}

give_up() {
    say "$@"
    exit 2
}

is_installed() {
    local package=$1 kind=$2 name=$3
    case $kind in
    program) command -v "$name" ;;
    library) pkg-config --exists "$name" ;;
    # Without dpkg there is no telling, and whatever needs the package will name it.
    *) ! command -v dpkg-query || [[ $(dpkg-query -W -f '${db:Status-Status}' "$package") == installed* ]] ;;
    esac &>/dev/null
}

# missing_packages PURPOSE... prints what is not installed of those rows of packages.txt.
missing_packages() {
    local purpose package kind name missing=()
    while read -r purpose package kind name; do
        [[ $purpose && " $* " == *" $purpose "* && " ${missing[*]} " != *" $package "* ]] || continue
        is_installed "$package" "$kind" "$name" || missing+=("$package")
    done <"$root/scripts/packages.txt"
    echo "${missing[*]}"
}

# need_packages PURPOSE... installs them.
need_packages() {
    local missing as_root=()
    read -ra missing <<<"$(missing_packages "$@")"
    ((${#missing[@]})) || return 0

    command -v apt-get >/dev/null || give_up "install what Debian calls ${missing[*]}, and try again"
    if ((EUID != 0)); then
        command -v sudo >/dev/null || give_up "there is no sudo here; as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "installing ${missing[*]}${as_root:+ with sudo}"
    # One unreachable source fails the update, though the others may have all that is needed.
    "${as_root[@]}" apt-get -qq update >&2 </dev/null || true
    quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}" ||
        give_up "could not install ${missing[*]}"
}

# Shows a command's output only if it fails.
quietly() {
    local log
    log=$("$@" 2>&1 </dev/null) && return
    echo "$log" >&2
    return 1
}

# need_python NAME REQUIREMENTS-FILE keeps the virtual environment build/NAME in step with the file.
need_python() {
    local venv=$root/build/$1 wanted=$2
    if cmp -s "$wanted" "$venv/requirements.txt" && [[ -x $venv/bin/python ]]; then return; fi
    need_packages python
    say "installing $(sed '/^#/d' "$wanted" | xargs) into $venv"
    quietly python3 -m venv --clear "$venv" || give_up "could not make $venv"
    quietly "$venv/bin/python" -m pip install -r "$wanted" || give_up "could not install the packages of $wanted"
    cp "$wanted" "$venv/requirements.txt"
}

# build_in FOLDER [CMAKE-OPTION]...
build_in() (
    folder=$1
    shift
    mkdir -p "$folder"
    exec 9>"$folder/.lock"
    flock 9
    # CMake refuses the cache of a checkout that has since been moved.
    if ! grep -qsxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$folder/CMakeCache.txt"; then
        rm -rf "$folder/CMakeCache.txt" "$folder/CMakeFiles"
        set -- -G Ninja "$@"
    fi
    say "building in $folder"
    quietly cmake -S "$root" -B "$folder" "$@" || give_up "could not configure the build"
    if [[ -t 2 ]]; then show=(); else show=(quietly); fi
    "${show[@]}" cmake --build "$folder" -j "$(nproc)" >&2 </dev/null || give_up "the build failed"
)

# Builds build/govsh unless nothing is newer than the last build. A folder is newer when a file has left it.
need_govsh() {
    local stamp=$root/build/.built sources=("$root"/{CMakeLists.txt,src,scripts/cmake,scripts/packages.txt})
    if [[ -x $root/build/govsh && -e $stamp && $(<"$stamp") == "$root" ]]; then
        [[ $(find "${sources[@]}" -newer "$stamp" -print -quit) ]] || return 0
    fi
    need_packages build
    mkdir -p "$root/build"
    echo "$root" >"$stamp.$$"
    build_in "$root/build" || { rm "$stamp.$$" && exit 2; }
    mv "$stamp.$$" "$stamp"
}
