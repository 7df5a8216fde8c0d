FROM node:24-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
# Packing leaves in package/ just the files that a release holds.
RUN npm run build \
    && npm pack --ignore-scripts --silent \
    && tar -xzf goodguest-*.tgz \
    && npm prune --omit=dev --ignore-scripts \
    && rm -rf node_modules/@napi-rs/canvas*

FROM node:24-slim
WORKDIR /opt/goodguest
COPY --from=build /src/node_modules node_modules
COPY --from=build /src/package .
# A new volume takes the owner of the folder that it is mounted on.
RUN chmod +x dist/bin/goodguest.js \
    && ln -s /opt/goodguest/dist/bin/goodguest.js /usr/local/bin/goodguest \
    && install -d -o 1000 -g 1000 -m 700 /var/lib/goodguest \
    && install -d -o 1000 -g 1000 -m 755 /shims
ENV GOODGUEST_STATE_DIR=/var/lib/goodguest \
    GOODGUEST_LISTEN=0.0.0.0:8080 \
    GOODGUEST_IDENTITY_LISTEN=0.0.0.0:8081 \
    GOODGUEST_ADMIN_LISTEN=127.0.0.1:8082
# By number, so that Kubernetes can tell that it is not root.
USER 1000:1000
VOLUME /var/lib/goodguest
EXPOSE 8080 8081 8082
# A proxy answers on its admin listener. A hub has none, and answers on the identity port.
HEALTHCHECK --interval=10s --timeout=5s --start-period=15s CMD ["node", "-e", \
    "const ask = (address, path) => http.get('http://' + address + path, (r) => process.exit(r.statusCode === 200 ? 0 : 1)); \
    const { GOODGUEST_ADMIN_LISTEN: admin, GOODGUEST_IDENTITY_LISTEN: identity } = process.env; \
    ask(admin || '127.0.0.1:8082', '/readyz').on('error', () => ask(identity || '127.0.0.1:8081', '/healthz'))"]
ENTRYPOINT ["goodguest"]
CMD ["serve"]
