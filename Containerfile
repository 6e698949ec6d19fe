# See "In a container" in docs/operating.md.
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM docker.io/library/debian:bookworm-slim
COPY --from=build /source/target/release/lifestream /usr/local/bin/lifestream
# For TLS to PostgreSQL and to other replicas.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
RUN install -d -o 10001 -g 10001 -m 0700 /var/lib/lifestream
USER 10001:10001
VOLUME /var/lib/lifestream
ENV LIFESTREAM_STORE=/var/lib/lifestream/store
ENV LIFESTREAM_CACHE=/var/lib/lifestream/cache
ENV LIFESTREAM_LISTEN=0.0.0.0:50051
EXPOSE 50051
HEALTHCHECK --interval=10s --start-period=60s CMD ["lifestream", "health"]
ENTRYPOINT ["lifestream"]
CMD ["serve"]
