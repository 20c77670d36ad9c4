# Debian, because Temporal's worker has no build for Alpine's C library.
FROM node:26-trixie-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --include=dev --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:26-trixie-slim
# The worker's native core checks TLS, as to Temporal Cloud, against the system's certificates.
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates \
  && rm -rf /var/lib/apt/lists/*
ENV NODE_ENV=production HOST=0.0.0.0 PORT=3000
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json ./
COPY migrations migrations
RUN ln -s /app/dist/cli/main.js /usr/local/bin/paidonce
USER node
EXPOSE 3000
# Mount or copy your config to /app/paidonce.config.ts.
ENTRYPOINT ["paidonce"]
CMD ["serve"]
