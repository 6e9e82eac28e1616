# docker build --build-arg PG=18 --tag leaf_id .
ARG PG=18
FROM rust:1.95-slim-bookworm AS rust

FROM postgres:${PG}-bookworm AS build
COPY --from=rust /usr/local/cargo /usr/local/cargo
COPY --from=rust /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH
WORKDIR /source
COPY . .
RUN scripts/need build-essential ca-certificates libclang-dev "postgresql-server-dev-$PG_MAJOR" \
    && make install DESTDIR=/staged

FROM postgres:${PG}-bookworm
COPY --from=build /staged /
