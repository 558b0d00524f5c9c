# shellcheck shell=bash
# Real processes and real servers under faults, and the commands of the operations docs.

install_needs() {
  need_apt etcd-server etcd-client postgresql zookeeper libfaketime strace jq
}

run_tests() {
  cargo build --locked -p snowmint-cli
  # The tests mostly wait for time to pass, so more of them run at once than there may be cores.
  cargo test --locked -p snowmint-fault-tests -- --test-threads 4 --show-output
}
