# shellcheck shell=bash
# `snowmint sql`, and its functions on a real PostgreSQL server.

install_needs() {
  need_apt postgresql libfaketime
}

run_tests() {
  cargo test -p snowmint-cli --test sql
}
