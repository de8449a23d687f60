FROM python:3.13-slim AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY webhook webhook
COPY policies policies
# pip compiles the bytecode now, which a read-only container could not do later.
RUN python -m venv --without-pip /opt/admit && python -m pip --python /opt/admit/bin/python install --no-cache-dir .

FROM python:3.13-slim
# The base image ships its standard library without bytecode, and compiling it would slow every start.
RUN python -m compileall -q -x 'site-packages|/tests?/' /usr/local/lib/python3.13
COPY --from=build /opt/admit /opt/admit
USER 65532:65532
WORKDIR /tmp
EXPOSE 8443
ENTRYPOINT ["/opt/admit/bin/admit"]
CMD ["serve", "--host=*"]
