# docker buildx build --platform linux/amd64,linux/arm64 --tag oarlock:0.1.0 .
# `cargo xtask image` builds the binaries itself, and puts its own folder in place of the stage "binaries".

FROM --platform=$BUILDPLATFORM docker.io/library/rust:1.95-bookworm AS build
ARG BUILDARCH TARGETARCH
WORKDIR /src
COPY . .
RUN cpu=$(echo "$TARGETARCH" | sed 's/amd64/x86_64/; s/arm64/aarch64/') && target=$cpu-unknown-linux-gnu \
    && if [ "$TARGETARCH" != "$BUILDARCH" ]; then \
         rustup target add "$target" && apt-get update && apt-get install --yes "crossbuild-essential-$TARGETARCH"; \
       fi \
    && cargo static --release --target "$target" --config "target.$target.linker='$cpu-linux-gnu-gcc'" \
    && mkdir /out \
    && find "target/$target/release" -maxdepth 1 -type f -executable -exec cp {} /out \; \
    && cp LICENSE /out

FROM scratch AS binaries
COPY --from=build /out/ /

FROM scratch
COPY --from=binaries / /
USER 65532:65532
LABEL org.opencontainers.image.title="Oarlock" org.opencontainers.image.licenses="Apache-2.0"
