#!/bin/sh
# The image's `streamml`: the real command, on the kernels that were compiled when the image was built.
set -eu

# Numba's cache is keyed on the processor's exact model and features, so name a family instead.
if [ -z "${NUMBA_CPU_NAME:-}" ]; then
    export NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES=
    case "$(ld.so --help)" in
        *"x86-64-v3 (supported"*) NUMBA_CPU_NAME=x86-64-v3 ;;
    esac
fi

# Numba will not read a cache that it cannot write to, and /dev/shm is writable under a read-only root.
if [ -z "${NUMBA_CACHE_DIR:-}" ]; then
    NUMBA_CACHE_DIR=$(mktemp --directory --tmpdir=/dev/shm 2>/dev/null || mktemp --directory)
    export NUMBA_CACHE_DIR
    cp --recursive --symbolic-link /opt/streamml/kernels/* "$NUMBA_CACHE_DIR"
fi

exec /opt/streamml/bin/streamml "$@"
