# The public images that a cluster would pull, made of Debian's packages for a node that reaches no registry.

FROM scratch AS python
ADD debian.tar /
COPY pip.conf /etc/
RUN /usr/bin/python3 -m venv --system-site-packages /usr/local
ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin LANG=C.UTF-8

FROM python:3.11-slim-bookworm AS busybox

FROM python:3.11-slim-bookworm AS pause
ENTRYPOINT ["catatonit", "-P"]

FROM python:3.11-slim-bookworm AS postgres
RUN useradd --uid 999 --user-group postgres \
    && mkdir /etc/postgresql-common \
    && echo 'create_main_cluster = false' > /etc/postgresql-common/createcluster.conf \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends postgresql-15
ENV PATH=/usr/lib/postgresql/15/bin:$PATH
COPY postgres.sh /
STOPSIGNAL SIGINT
ENTRYPOINT ["bash", "/postgres.sh"]
