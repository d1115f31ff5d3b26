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

export NUMBA_CACHE_DIR="${NUMBA_CACHE_DIR:-/opt/streamml/kernels}"

exec /opt/streamml/bin/streamml "$@"
