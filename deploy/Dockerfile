# From the top of the repository: docker build --file deploy/Dockerfile --tag toolcrib .
FROM python:3.11-slim-trixie AS build
COPY . /source
RUN python -m venv /opt/toolcrib \
 && /opt/toolcrib/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11-slim-trixie
RUN apt-get update \
 && apt-get install --yes --no-install-recommends postgresql-client \
 && rm -r /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home --home-dir /var/lib/toolcrib toolcrib
COPY --from=build /opt/toolcrib /opt/toolcrib
ENV PATH=/opt/toolcrib/bin:$PATH TOOLCRIB_HOME=/var/lib/toolcrib
USER 10001
EXPOSE 8400
ENTRYPOINT ["toolcrib"]
CMD ["web", "--host", "0.0.0.0"]
