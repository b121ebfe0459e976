# From the repository's root: docker build -f deploy/Dockerfile -t qunyou .
FROM python:3.12-slim-bookworm

# Markdown pictures need Chinese and emoji fonts.
RUN apt-get update \
    && apt-get install -y --no-install-recommends fonts-noto-cjk fonts-noto-color-emoji \
    && rm -rf /var/lib/apt/lists/*

# For a mirror: --build-arg PIP_INDEX_URL=...
ARG PIP_INDEX_URL=https://pypi.org/simple
COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY bot /src/bot
COPY webui /src/webui
COPY res /src/res
RUN pip install --no-cache-dir -c /src/constraints.txt /src \
    && useradd --uid 1000 --create-home --home-dir /app qunyou \
    && install -d -o qunyou -g qunyou /app/data

USER qunyou
WORKDIR /app
VOLUME /app/data
ENV PYTHONUNBUFFERED=1
EXPOSE 8080
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/healthz', timeout=5)"]

# A container sees no browser as loopback, so the port mapping is what keeps the WebUI private.
ENTRYPOINT ["qunyou"]
CMD ["run", "--host", "0.0.0.0", "--publish-webui"]
