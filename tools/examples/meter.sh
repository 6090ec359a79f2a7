#!/usr/bin/env bash
# Sends readings through the broker, and takes them back:  meter.sh SOCKET READING...
# It needs socat and jq.
# shellcheck disable=SC2016 # The $names in single quotes are jq's.
set -euo pipefail

if (($# < 2)); then
  echo "usage: meter.sh SOCKET READING..." >&2
  exit 2
fi

# One connection for all requests, since a lease ends with its connection.
coproc socat - "UNIX-CONNECT:$1"
exec {replies}<&"${COPROC[0]}" {requests}>&"${COPROC[1]}"
shift

# Sends the request that jq builds from the arguments, and sets $reply.
call() {
  if ! jq -cn --arg queue readings.shell "$@" >&"$requests" || ! read -r reply <&"$replies"; then
    echo "the agent did not answer" >&2
    exit 1
  fi
  jq '.error // empty | "\(.code): \(.message)\n" | halt_error(1)' <<<"$reply"
}

call '{hello: {application: "meter-shell"}}'
call '{declare: {queues: [{name: $queue}]}}'
call '{subscribe: {queue: $queue}}'

for reading; do
  call --arg text "$reading" '{commit: {
    writes: [{key: "sent", add: {delta: 1}}],
    messages: [{routing_key: $queue, group: "sensor-1", body: {text: $text}}]}}'
done
last_id=$(jq '.commit.message_ids[0]' <<<"$reply")

id=
until [[ $id == "$last_id" ]]; do
  call '{receive: {queue: $queue, wait: "30s"}}'
  delivery=$(jq -c '.receive.deliveries[0] // empty' <<<"$reply")
  [[ -n $delivery ]] || continue
  call --argjson delivery "$delivery" '{commit: {
    writes: [{key: "received", add: {delta: 1}}, {key: "latest", put: $delivery.body}],
    acks: [$delivery.receipt]}}'
  jq -r '"received \(.body.text)"' <<<"$delivery"
  id=$(jq .message_id <<<"$delivery")
done
