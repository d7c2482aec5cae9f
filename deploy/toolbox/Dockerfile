# The toolbox where there is no mmdebstrap, as on macOS. build.sh uses this.
ARG BASE_IMAGE=debian:bookworm-slim
FROM ${BASE_IMAGE}
COPY packages.txt /tmp/
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive xargs apt-get install -y --no-install-recommends < /tmp/packages.txt \
    && rm -rf /tmp/packages.txt /var/lib/apt/lists/*
