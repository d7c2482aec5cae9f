# Debian's PostgreSQL behind the settings of the official image, which tests cannot pull.
FROM redrange-test-base
ENV PATH=/usr/lib/postgresql/15/bin:$PATH PGDATA=/var/lib/postgresql/data
RUN install -d -o postgres -m 700 $PGDATA
COPY start.sh /
STOPSIGNAL SIGINT
CMD ["bash", "/start.sh"]
