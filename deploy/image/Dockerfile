# From the top of the checkout:  docker build -f deploy/image/Dockerfile -t spasc-worker .
FROM python:3.13-slim AS build
ARG EXTRAS=avro,protobuf
WORKDIR /source
COPY pyproject.toml pins.txt README.md ./
COPY schemas schemas
COPY worker worker
RUN python -m venv /opt/spasc \
    && /opt/spasc/bin/pip install --no-cache-dir --constraint pins.txt ".${EXTRAS:+[$EXTRAS]}"
COPY --chmod=755 deploy/image/entrypoint /opt/spasc/bin/entrypoint
RUN /opt/spasc/bin/entrypoint compile && mv /tmp/kernels /opt/spasc/kernels

FROM python:3.13-slim
COPY --from=build /opt/spasc /opt/spasc
RUN useradd --uid 10001 --no-create-home --home-dir /tmp spasc \
    && install --directory --owner spasc /var/lib/spasc
ENV PATH=/opt/spasc/bin:$PATH \
    SPASC_METRICS_HOST=0.0.0.0 \
    SPASC_STATE_DIR=/var/lib/spasc
USER 10001
EXPOSE 9108
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9108/healthz')"]
ENTRYPOINT ["entrypoint"]
CMD ["run"]
