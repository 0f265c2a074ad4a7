# From the repository's root: docker build -f k8s/Dockerfile -t fairfront:0.3.0 .
# torch's wheels bring their own CUDA libraries, so a node needs only the NVIDIA driver, 580 or later.

# The layers below are built and pushed again only when these lists change.
FROM python:3.11-slim-bookworm AS lists
COPY pyproject.toml requirements.lock /
RUN grep -E '^(torch|triton|nvidia-.*|cuda-.*)==' /requirements.lock > /torch.txt \
    && python -c "import tomllib; project = tomllib.load(open('/pyproject.toml', 'rb'))['project']; \
extras = [each for name, extra in project['optional-dependencies'].items() if name != 'dev' for each in extra]; \
print(*project['dependencies'], *extras, sep='\n')" > /requirements.txt

FROM python:3.11-slim-bookworm

# Triton and torch.compile build kernels at run time. insightface's OpenCV needs GL and GLib, and LightGBM OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ gcc libc6-dev libgl1 libglib2.0-0 libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --home-dir /tmp --no-create-home hpo

COPY --from=lists /torch.txt /src/
RUN pip install --no-cache-dir --no-deps --requirement /src/torch.txt
COPY --from=lists /requirements.txt /requirements.lock /src/
RUN pip install --no-cache-dir --constraint /src/requirements.lock --requirement /src/requirements.txt
COPY . /src
RUN pip install --no-cache-dir --no-deps /src

# Libraries keep scratch files under HOME, and the manifests make the root file system read-only.
# GKE mounts the driver at /usr/local/nvidia.
# `pip install --user` in one Pod installs for all, and keeps to the releases that the image has.
# `hpo launch` puts each study's own modules under HPO_CODE.
ENV HOME=/tmp USER=hpo PYTHONUNBUFFERED=1 \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PYTHONUSERBASE=/shared/python PIP_CONSTRAINT=/src/requirements.lock \
    HPO_CODE=/shared/code
USER 1000:1000
WORKDIR /tmp
ENTRYPOINT ["python", "-P", "-m", "hpo"]
