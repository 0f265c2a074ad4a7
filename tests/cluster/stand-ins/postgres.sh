# What k8s/postgres.yaml uses of the official image's entry point.
set -eu
if [ ! -e "$PGDATA/PG_VERSION" ]; then
    initdb --auth-local=trust --auth-host=scram-sha-256 --username="$POSTGRES_USER" --pwfile=<(printenv POSTGRES_PASSWORD)
    postgres --single template1 <<<"CREATE DATABASE $POSTGRES_USER"
    echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
fi
exec postgres -h '*' "$@"
