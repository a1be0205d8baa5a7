# docker build --tag kube-harness/reference:dev reference/
ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE}

# Unpinned, so that a base image that already has both needs no network. Debian's Python wants the permission.
RUN PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir --disable-pip-version-check aiohttp pyyaml

WORKDIR /app
COPY . reference/
# The file system is read-only at run time, so Python could not keep what it compiles.
RUN chmod -R a+rX reference && python3 -m compileall -q reference

USER 65532:65532
ENTRYPOINT ["python3", "-m", "reference"]
