# Three images: `core` (controller, questions), `models` (inference, judge) and `triton`.
# The base needs Python 3.11 or later with venv. Wheels in deploy/wheels are used first, so
# PIP_NO_INDEX=1 builds without a network, and a CPU build of torch there saves several GB.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS base
RUN useradd --uid 10001 --create-home redrange \
    && install -d -o redrange /home/redrange/.cache /home/redrange/.cache/huggingface
ENV PATH=/opt/redrange/bin:$PATH REDRANGE_LISTEN=0.0.0.0:50051

FROM base AS build-core
ARG PIP_NO_INDEX=0
ENV PIP_NO_INDEX=${PIP_NO_INDEX} PIP_FIND_LINKS=/src/deploy/wheels PIP_NO_CACHE_DIR=1
ENV PIP_BUILD_CONSTRAINT=/src/constraints.txt
COPY . /src
RUN python3 -m venv /opt/redrange && pip install --constraint /src/constraints.txt pip \
    && pip install --constraint /src/constraints.txt '/src[postgres]'

FROM build-core AS build-models
RUN pip install --constraint /src/constraints.txt '/src[models,triton]'

FROM build-models AS build-triton
RUN /src/deploy/triton/install.sh /opt/redrange/bin/python /opt/triton

FROM base AS service
USER redrange
HEALTHCHECK --interval=5s --timeout=5s --start-period=30s \
    CMD ["python", "-m", "redrange.runtime.probe", "127.0.0.1:50051"]
ENTRYPOINT ["redrange"]
CMD ["serve"]

FROM service AS core
COPY --from=build-core /opt/redrange /opt/redrange

FROM service AS models
COPY --from=build-models /opt/redrange /opt/redrange

FROM models AS triton
COPY --from=build-triton /opt/triton /opt/triton
ENV PATH=/opt/triton/bin:$PATH
HEALTHCHECK NONE
ENTRYPOINT ["tritonserver"]
CMD ["--model-repository=/models"]
