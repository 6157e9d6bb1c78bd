FROM node:26-slim AS build
WORKDIR /opt/skewwatch
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts && chmod +x dist/cli/main.js && rm -r src
COPY LICENSE ./
COPY docs docs

FROM node:26-slim
COPY --from=build /opt/skewwatch /opt/skewwatch
RUN ln -s /opt/skewwatch/dist/cli/main.js /usr/local/bin/skewwatch && install -d -o 1000 -g 1000 /var/lib/skewwatch
# The journal is all that the daemon writes, so the root file system can be read-only.
ENV STATE_DIRECTORY=/var/lib/skewwatch
VOLUME /var/lib/skewwatch
USER 1000:1000
EXPOSE 19123
ENTRYPOINT ["skewwatch"]
CMD ["--web.listen-address=:19123"]
