# From the project's root: docker build -f docker/Dockerfile -t streamml .
# The base can be any image of Debian 12 or newer that has Python and its venv module.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
RUN apt-get update && apt-get install --yes --no-install-recommends binutils tini
RUN python3 -m venv /opt/streamml
ENV PATH=/opt/streamml/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source

# The secrets are optional: pip's settings, and certificates that they name, for a private package index.
ARG EXTRAS="encoders registry"
COPY pyproject.toml constraints.txt ./
RUN --mount=type=secret,id=pip.conf,target=/etc/pip.conf --mount=type=secret,id=certificates \
    python -c "import sys, tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
extras = [name for extra in sys.argv[1:] for name in project['optional-dependencies'][extra]]; \
print(*project['dependencies'], *extras, sep='\n')" ${EXTRAS} > requirements.txt \
    && pip install --requirement requirements.txt --constraint constraints.txt \
    && find /opt/streamml/lib -type d -name tests -prune -exec rm -r {} + \
    && find /opt/streamml/lib -name '*.so' \( -path '*/llvmlite/*' -o -path '*/zstandard/*' \) -exec strip {} +

COPY . ./
RUN --mount=type=secret,id=pip.conf,target=/etc/pip.conf --mount=type=secret,id=certificates \
    pip install --no-deps . && pip uninstall --yes pip setuptools

# For any processor of this architecture, and for x86-64 with AVX2 if the builder can run that: see launch.sh.
# Twice each, because a run that starts from the cache can ask for signatures that the first got by conversion.
RUN export NUMBA_CACHE_DIR=/opt/streamml/kernels NUMBA_CPU_FEATURES= \
    && for family in generic $(ld.so --help | awk '/x86-64-v3 .supported/ { print $1 }'); do \
        export NUMBA_CPU_NAME=$family; \
        python docker/compile_kernels.py && python docker/compile_kernels.py || exit; \
    done \
    && chmod -R a+rX $NUMBA_CACHE_DIR
RUN install -D docker/launch.sh /image/usr/local/bin/streamml \
    && install docker/healthcheck.py /image/usr/local/bin/streamml-healthcheck \
    && install /usr/bin/tini /image/usr/local/bin/tini

FROM ${BASE}
# Group 0 can write to the volume too, for platforms that choose the user's number themselves.
RUN useradd --uid 10001 --no-log-init --home-dir /state streamml && install -d -o streamml -g 0 -m 770 /state
COPY --from=build /opt/streamml /opt/streamml
COPY --from=build /image/usr/local/bin /usr/local/bin
ENV STREAMML_STATE_DIR=/state STREAMML_HTTP_HOST=0.0.0.0 STREAMML_HTTP_PORT=8080 HF_HOME=/state/huggingface
USER 10001
WORKDIR /state
VOLUME /state
EXPOSE 8080
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s CMD ["streamml-healthcheck"]
# Process 1 ignores any signal that it has no handler for, such as a SIGTERM while Python is still importing.
ENTRYPOINT ["tini", "--", "streamml"]
CMD ["serve"]
