#!/usr/bin/env bash
# Makes the fixtures of format 1. They are made once and never again: tests must
# keep opening what that release wrote.
#
#   ./make.sh BINARY URL
#
# BINARY is toolcrib as built from commit 851370d, and URL names an empty PostgreSQL
# database. It needs jq and pg_dump.
set -euo pipefail
binary=$1
url=$2
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cp "$here"/*.yaml "$work"
cd "$work"
sed s/36500d/1s/ toolcrib.yaml >brief.yaml

# Status 3 means that a call waits for approval.
crib() { env -i PATH="$PATH" HOME="$work" STORE="$store" "$binary" "$@" || [ $? = 3 ]; }
ask() { crib "$@" --format json | jq -r '.pending[0].id'; }
start() { ask run --id "$1" --script script.yaml Go.; }

# reads makes calls over MCP, each after the answer to the one before.
reads() {
  coproc server { crib serve -c toolcrib.yaml; }
  local hello='{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"fixture","version":"1"}}'
  echo '{"jsonrpc":"2.0","id":0,"method":"initialize","params":'"$hello"'}' >&"${server[1]}"
  read -r <&"${server[0]}"
  echo '{"jsonrpc":"2.0","method":"notifications/initialized"}' >&"${server[1]}"
  for id in $(seq "$1"); do
    echo '{"jsonrpc":"2.0","id":'"$id"',"method":"tools/call","params":{"name":"get"}}' >&"${server[1]}"
    read -r <&"${server[0]}"
  done
  exec {server[1]}>&-
  wait
}

fill() {
  store=$1
  reads 1100 # one sealed block, and records in none

  crib approvals approve "$(start ended)" --by dana
  crib resume ended --script script.yaml
  crib approvals deny "$(start refused)" --by dana --reason No.
  crib resume refused --script script.yaml
  start deleted # its approval is withdrawn
  crib runs delete deleted
  start waiting

  crib approvals approve "$(ask call send)" --by dana --always
  crib call send
  crib approvals approve "$(ask call append '{"line": "gated, approved"}')" --by dana
  crib approvals approve "$(ask call refund)" --by dana --always
  crib call refund
  ask -c brief.yaml call append '{"line": "gated, expired"}'
  sleep 2
  crib approvals list # notices that it has expired

  crib tokens create dana --group support
  crib tokens create lee --rights call,approve
}

fill state.db >/dev/null
gzip -9n <state.db >"$here/state.db.gz"
fill "$url" >/dev/null
pg_dump --no-owner --no-privileges "$url" | grep -v '^\\\(un\)\?restrict' | gzip -9n >"$here/postgres.sql.gz"
