# One image for both roles: `api` and `worker`. See docs/operations.md.
FROM node:22-bookworm-slim AS build
WORKDIR /opt/errand
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json tsconfig.build.json ./
COPY scripts scripts
COPY apps apps
COPY libs libs
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:22-bookworm-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends \
    bubblewrap ca-certificates curl ffmpeg git poppler-utils python3 ripgrep socat tini \
  && rm -rf /var/lib/apt/lists/*

# More Debian packages for jobs. In a layer of their own, so that a change keeps the one above.
ARG JOB_PACKAGES=""
RUN if [ -n "$JOB_PACKAGES" ]; then \
    apt-get update \
    && apt-get install -y --no-install-recommends $JOB_PACKAGES \
    && rm -rf /var/lib/apt/lists/*; \
  fi

# Outside /usr, which every job can read.
WORKDIR /opt/errand
COPY package.json LICENSE ./
COPY bin bin
COPY libs/sandbox/shell/supervisor.bash libs/sandbox/shell/
COPY libs/store/lua libs/store/lua
COPY --from=build /opt/errand/node_modules node_modules
COPY --from=build /opt/errand/dist/bundle dist/bundle
COPY --from=build /opt/errand/dist/web dist/web
RUN ln -s /opt/errand/bin/errand.js /usr/local/bin/errand \
  && install -d -o 1000 -g 1000 -m 700 /data

ENV NODE_ENV=production ERRAND_DATA=/data ERRAND_HOST=0.0.0.0 ERRAND_METRICS_PORT=9464
# errand.yaml, agents, tools and skills are read from here.
WORKDIR /config
USER 1000:1000
EXPOSE 5050 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
  CMD curl -fsS --noproxy '*' "http://127.0.0.1:$ERRAND_METRICS_PORT/readyz"
ENTRYPOINT ["tini", "--", "errand"]
CMD ["--help"]
