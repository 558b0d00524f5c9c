//! What the tests share.

use std::ops::DerefMut;
use std::process::Command;

use snowmint::{Layout, Registry, Timestamp};
use snowmint_fault_tests::{Client, FakeClock, Job, Journal, Proxy, Tally, check};
use snowmint_test_support::{Etcd, Postgres, Server, ZooKeeper};
use tempfile::TempDir;

pub const CLIENT: &str = env!("CARGO_BIN_EXE_fault-client");

pub fn start(job: &Job) -> Client {
    Client::spawn(Command::new(CLIENT), job)
}

pub fn start_on(clock: &FakeClock, job: &Job) -> Client {
    let mut command = Command::new(CLIENT);
    clock.drive(&mut command);
    Client::spawn(command, job)
}

/// The client, once it has handed out some values.
#[track_caller]
pub fn minting(client: Client) -> Client {
    client.wait_to_mint(5);
    client
}

/// An empty directory, and a job on it.
pub fn directory() -> (TempDir, Job) {
    let folder = TempDir::with_prefix("snowmint-faults-").unwrap();
    let job = Job::on(folder.path().join("registry").display());
    (folder, job)
}

/// A server that clients reach over the network.
pub trait Remote: DerefMut<Target = Server> {
    fn job(&self) -> Job;
}

impl Remote for Etcd {
    fn job(&self) -> Job {
        Job::on(self.url())
    }
}

impl Remote for Postgres {
    fn job(&self) -> Job {
        Job::on(self.url())
    }
}

impl Remote for ZooKeeper {
    fn job(&self) -> Job {
        Job::on(self.url())
    }
}

/// A new proxy for `server`, and `job` changed to go through it.
pub fn through_proxy(server: &Server, job: &Job) -> (Proxy, Job) {
    let proxy = Proxy::to(server.port());
    let mut job = job.clone();
    for (_, value) in &mut job.settings {
        *value = value.replace(&server.address(), &format!("127.0.0.1:{}", proxy.port()));
    }
    (proxy, job)
}

/// The operator's view of a job's registry. It is more patient than the clients.
pub fn registry(job: &Job) -> Registry {
    job.with("registry_timeout", "30s").to_settings().connect().unwrap()
}

#[track_caller]
pub fn assert_sound<'a>(journals: impl IntoIterator<Item = &'a Journal>) -> Tally {
    let tally = check(journals).unwrap();
    assert_ne!(tally, Tally::default(), "nothing was handed out");
    tally
}

#[track_caller]
pub fn assert_no_failure(journal: &Journal) {
    assert_eq!(journal.failures().next(), None, "{}", journal.summary());
}

pub fn now_ms() -> i64 {
    Timestamp::now().unix_ms()
}

/// The time of an ID in the default layout.
pub fn time_ms(id: u64) -> i64 {
    Layout::default().decode(id).unwrap().created_at.unix_ms()
}

/// Waits for an ID that carries `unix_ms` or a later time.
#[track_caller]
pub fn wait_to_reach(client: &Client, unix_ms: i64) {
    client.wait_for("an ID of that time", |journal| journal.highest().filter(|&id| time_ms(id) >= unix_ms));
}
