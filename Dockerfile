FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN CARGO_PROFILE_RELEASE_LTO=fat cargo build --release --locked -p sayso-cli

FROM debian:bookworm-slim
# curl is for the health check.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home sayso \
 && install -d -o sayso -m 700 /etc/sayso
COPY --from=build /source/target/release/sayso /usr/local/bin/
USER 10001
ENV SAYSO_HOME=/etc/sayso
EXPOSE 7297 7298
HEALTHCHECK --interval=5s --timeout=4s CMD ["curl", "-fsS", "http://127.0.0.1:7298/readyz"]
# tini reaps what stdio servers leave behind, and passes signals on.
ENTRYPOINT ["tini", "--", "sayso"]
CMD ["serve", "--listen", "0.0.0.0:7297", "--monitor", "0.0.0.0:7298"]
