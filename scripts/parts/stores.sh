# shellcheck shell=bash
# The stores, against real etcd, PostgreSQL, PgBouncer and ZooKeeper.

install_needs() {
  need_apt etcd-server etcd-client postgresql pgbouncer zookeeper libnetty-java libcommons-cli-java \
    libfaketime openssl ca-certificates
}

run_tests() {
  cargo test --locked -p snowmint-test-support -p snowmint-store-tests
}

# Each store must build without the others.
run_lint() {
  local feature
  for feature in etcd postgres zookeeper; do
    cargo clippy --locked -p snowmint --features "$feature" -- -D warnings
  done
}
