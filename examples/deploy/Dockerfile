# From the repository's root: docker build -f examples/deploy/Dockerfile -t streamw2v .
FROM python:3.12-slim

COPY pyproject.toml README.md /src/
COPY streamw2v /src/streamw2v
RUN pip install --no-cache-dir /src \
    && useradd --uid 10001 streamw2v \
    && install --directory --owner streamw2v /data

USER 10001
WORKDIR /data
VOLUME /data
# Kernels are compiled for the CPU that runs them, so they are cached in the volume.
ENV NUMBA_CACHE_DIR=/data/cache
ENTRYPOINT ["streamw2v"]
CMD ["run", "/etc/streamw2v/config.yaml"]
