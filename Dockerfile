FROM python:3.12-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY app app
RUN python -m venv /opt/banditd \
    && /opt/banditd/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.12-slim
RUN useradd --system --uid 10001 --no-create-home banditd
COPY --from=build /opt/banditd /opt/banditd
ENV PATH=/opt/banditd/bin:$PATH BANDITD_HOST=0.0.0.0 BANDITD_PORT=8000
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=3s --start-period=20s CMD ["python", "-c", \
    "import http.client, os; p = os.environ['BANDITD_PORT']; c = http.client.HTTPConnection('127.0.0.1', int(p) if p.isdigit() else 8000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["banditd"]
CMD ["serve"]
