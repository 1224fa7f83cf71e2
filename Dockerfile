# docker build -t gateformer .                  the CPU image
# docker build -t gateformer-gpu --target gpu .
# Both serve the bundle mounted at /models and keep SQLite in /state. Neither holds torch.
# docker build -t gateformer-train --target train .     holds torch too, for `run` and `retrain`

# Any image with Python 3.11 or later as `python`, with venv, and useradd.
ARG BASE=python:3.12-slim

FROM $BASE AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH

FROM build AS build-cpu
RUN pip install --no-cache-dir '.[cpu]'

# The extra brings CUDA 13 and cuDNN as wheels. The host supplies the driver: 580 or later.
FROM build AS build-gpu
RUN pip install --no-cache-dir '.[gpu]' 'onnxruntime-gpu>=1.27'

# PyPI's torch would bring about 3 GB of CUDA libraries.
FROM build AS build-train
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-cache-dir --no-deps --index-url "$TORCH_INDEX" --requirement constraints.txt \
    && pip install --no-cache-dir --constraint constraints.txt '.[cpu,train]'

FROM $BASE AS base
RUN useradd --uid 10001 --create-home gateformer && install -d -o gateformer /models /state
ENV PATH=/opt/venv/bin:$PATH \
    GATEFORMER_MODEL=/models \
    GATEFORMER_STATE=/state \
    GATEFORMER_HOST=0.0.0.0 \
    GATEFORMER_PORT=8000 \
    NUMBA_CACHE_DIR=/state/compiled
# A number, since Kubernetes cannot tell that a name is not root's.
USER 10001
VOLUME /state
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD python -c "import os, urllib.request as r; r.urlopen(f'http://127.0.0.1:{os.environ[\"GATEFORMER_PORT\"]}/readyz', timeout=5)"
CMD ["gateformer", "serve"]

FROM base AS gpu
COPY --from=build-gpu /opt/venv /opt/venv
ENV GATEFORMER_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM base AS train
COPY --from=build-train /opt/venv /opt/venv
# It may run as the owner of /models, who has no name or home here. torch asks for both.
ENV USER=gateformer HOME=/tmp HF_HOME=/state/backbones
CMD ["gateformer", "run", "--dir", "/state"]

# The last stage is the default.
FROM base AS cpu
COPY --from=build-cpu /opt/venv /opt/venv
