# Builds Freshet's image. From the project's root: docker build -f deploy/Dockerfile -t freshet .
FROM debian:12-slim AS build
WORKDIR /src/freshet
COPY . .
# hadolint ignore=DL3008,DL3009
RUN apt-get update && apt-get --yes --no-install-recommends build-dep ./ \
    && DEB_BUILD_OPTIONS=noautodbgsym dpkg-buildpackage --build=binary --no-sign

FROM debian:12-slim
# The locales to install, such as "en_US de_DE". List those that the target database's default
# collation and your definitions use.
ARG LOCALES=en_US
COPY --from=build /src/freshet_*.deb /tmp/
# hadolint ignore=DL3008
RUN apt-get update && apt-get --yes --no-install-recommends install ca-certificates /tmp/freshet_*.deb \
    && rm -rf /var/lib/apt/lists/* /tmp/freshet_*.deb \
    && for name in $LOCALES; do localedef -i "$name" -f UTF-8 "$name.UTF-8" || exit; done \
    && useradd --system --uid 999 freshet && install -d -o freshet /var/lib/freshet
COPY deploy/container.conf /etc/freshet/freshet.conf
ENV FRESHET_NAME=freshet
USER 999
VOLUME /var/lib/freshet
EXPOSE 8083
ENTRYPOINT ["freshet"]
CMD ["run", "-c", "/etc/freshet/freshet.conf"]
