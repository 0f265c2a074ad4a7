# From the repository's root: docker build -f k8s/Dockerfile -t fairfront:0.3.0 .
# torch's wheels bring their own CUDA libraries, so a node needs only the NVIDIA driver, 580 or later.
FROM python:3.11-slim-bookworm

# Triton and torch.compile build kernels at run time. insightface's OpenCV needs GL and GLib, and LightGBM OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ gcc libc6-dev libgl1 libglib2.0-0 libgomp1 \
    && rm -rf /var/lib/apt/lists/*

# Dependencies have a layer of their own, so that a change to the code does not push gigabytes again.
COPY pyproject.toml requirements.lock /src/
RUN python -c "import tomllib; project = tomllib.load(open('/src/pyproject.toml', 'rb'))['project']; \
extras = project['optional-dependencies']; \
print(*project['dependencies'], *extras['dicom'], *extras['s3'], sep='\n')" > /src/requirements.txt \
    && pip install --no-cache-dir --constraint /src/requirements.lock --requirement /src/requirements.txt
COPY . /src
RUN pip install --no-cache-dir --no-deps /src

# Libraries keep scratch files under HOME, and the manifests make the root file system read-only.
RUN useradd --uid 1000 --home-dir /tmp --no-create-home hpo
ENV HOME=/tmp USER=hpo PYTHONUNBUFFERED=1
# GKE mounts the driver here.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 1000:1000
WORKDIR /tmp
ENTRYPOINT ["python", "-P", "-m", "hpo"]
