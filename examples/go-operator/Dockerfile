# `make image` builds the binary first, so nothing is pulled.
FROM scratch
COPY bin/manager /manager
USER 65532:65532
ENTRYPOINT ["/manager"]
