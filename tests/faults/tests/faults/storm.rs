//! The fault run: many processes on few workers, while everything that can go wrong does, in a random order.
//!
//! `FAULT_RUN_SECONDS` sets each store's time. `FAULT_RUN_SEED` repeats an order of faults, though not the
//! processes' timing.

use std::collections::{BTreeMap, BTreeSet};
use std::thread::sleep;
use std::time::{Duration, Instant};

use snowmint_fault_tests::{Client, FakeClock, Job, Journal, Link, Proxy, Source, Space};
use snowmint_test_support::{Etcd, Postgres, Server, ZooKeeper, wait_until};

use crate::harness::*;

const WORKERS: usize = 4;
const GENERATOR_HOSTS: usize = 6;
const COUNTER_HOSTS: usize = 2;
const BETWEEN_FAULTS: Duration = Duration::from_millis(200);

/// The errors that these faults may cause.
const EXPECTED_ERRORS: [&str; 4] = ["RegistryUnavailable", "NoFreeWorker", "ClockBackwards", "ClockSkew"];

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillClient,
    RestartClient,
    FreezeClient,
    ClockAhead,
    ClockBehind,
    Network(Link),
    KillServer,
    FreezeServer,
}

const HOST_FAULTS: [Fault; 5] =
    [Fault::KillClient, Fault::RestartClient, Fault::FreezeClient, Fault::ClockAhead, Fault::ClockBehind];

const SERVER_FAULTS: [Fault; 7] = [
    Fault::Network(Link::Cut),
    Fault::Network(Link::Silent),
    Fault::Network(Link::SlowReplies(Duration::from_millis(150))),
    Fault::Network(Link::LostReplies(3)),
    Fault::Network(Link::LateRequests(3, Duration::from_millis(1500))),
    Fault::KillServer,
    Fault::FreezeServer,
];

/// A client with its own clock and its own way to the store.
struct Host {
    client: Client,
    job: Job,
    clock: FakeClock,
    proxy: Option<Proxy>,
}

impl Host {
    fn start(job: Job, server: Option<&Server>) -> Self {
        let (proxy, job) = match server.map(|server| through_proxy(server, &job)) {
            Some((proxy, job)) => (Some(proxy), job),
            None => (None, job),
        };
        let clock = FakeClock::off_by(0.0);
        Self { client: start_on(&clock, &job), job, clock, proxy }
    }

    /// Starts a new client, and gives the old one.
    fn replace_client(&mut self) -> Client {
        std::mem::replace(&mut self.client, start_on(&self.clock, &self.job))
    }

    fn set_link(&self, link: Link) {
        self.proxy.iter().for_each(|proxy| proxy.set(link));
    }
}

struct Storm<'a> {
    server: Option<&'a mut Server>,
    hosts: Vec<Host>,
    /// Faults still in force: when each ends, and on which host.
    lasting: Vec<(Instant, Fault, usize)>,
    journals: Vec<Journal>,
    /// Clients that were told to close. They may be waiting for the store, and the storm doesn't.
    leaving: Vec<Client>,
    random: fastrand::Rng,
}

impl Storm<'_> {
    fn strike(&mut self, fault: Fault) {
        let index = self.random.usize(..self.hosts.len());
        let host = &mut self.hosts[index];
        // Shorter and longer than the window; steps inside and outside the allowed skew.
        let mut lasts = Duration::from_millis(self.random.u64(300..2500));
        let step = [0.05, 0.5, 1.5, 5.0][self.random.usize(..4)];
        match fault {
            Fault::KillClient => self.journals.push(host.replace_client().kill()),
            Fault::RestartClient => {
                let mut old = host.replace_client();
                old.resume();
                old.end_input();
                self.leaving.push(old);
            }
            Fault::FreezeClient => host.client.pause(),
            Fault::ClockAhead => host.clock.set_off_by(step),
            Fault::ClockBehind => host.clock.set_off_by(-step),
            Fault::Network(link) => host.set_link(link),
            Fault::KillServer => self.server.iter_mut().for_each(|server| {
                server.kill();
                server.restart();
            }),
            Fault::FreezeServer => {
                self.server.iter().for_each(|server| server.freeze());
                lasts /= 2;
            }
        }
        self.lasting.push((Instant::now() + lasts, fault, index));
    }

    fn heal(&mut self, is_over: impl Fn(Instant) -> bool) {
        for (_, fault, index) in self.lasting.extract_if(.., |(end, ..)| is_over(*end)) {
            let host = &self.hosts[index];
            match fault {
                Fault::FreezeClient => host.client.resume(),
                Fault::ClockAhead | Fault::ClockBehind => host.clock.set_off_by(0.0),
                Fault::Network(_) => host.set_link(Link::Up),
                Fault::FreezeServer => self.server.iter().for_each(|server| server.thaw()),
                Fault::KillClient | Fault::RestartClient | Fault::KillServer => {}
            }
        }
    }

    /// Deals whole rounds of faults, so that even the shortest run has every kind. Gives their number.
    fn rage(&mut self, duration: Duration) -> usize {
        let mut round = HOST_FAULTS.repeat(3);
        if self.server.is_some() {
            round.extend(SERVER_FAULTS);
            round.extend(SERVER_FAULTS.iter().filter(|fault| matches!(fault, Fault::Network(_))));
        }
        let (end, mut dealt) = (Instant::now() + duration, 0);
        while dealt == 0 || Instant::now() < end {
            self.random.shuffle(&mut round);
            for &fault in &round {
                self.strike(fault);
                sleep(BETWEEN_FAULTS);
                self.heal(|end| end <= Instant::now());
            }
            dealt += round.len();
            let gone = self.leaving.extract_if(.., |client| client.has_ended());
            self.journals.extend(gone.map(Client::finish));
        }
        self.heal(|_| true);
        dealt
    }

    /// Once all is well, every client must come back by itself. They take turns, as workers are too few.
    fn see_all_recover(&mut self) {
        let healed_ms = now_ms();
        let counts: Vec<u64> =
            self.hosts.iter().map(|host| host.client.read(|journal| journal.count)).collect();
        let mut waiting: Vec<(Host, u64)> = self.hosts.drain(..).zip(counts).collect();
        let recovered = |(host, count): &mut (Host, u64)| {
            host.client.read(|journal| match host.job.source {
                Source::Counter(_) => journal.count > *count,
                _ => journal.highest().is_some_and(|id| decode(id).created_at.unix_ms() > healed_ms),
            })
        };
        wait_until("every client's recovery", || {
            self.journals.extend(waiting.extract_if(.., recovered).map(|(host, _)| host.client.finish()));
            waiting.is_empty()
        });
        self.journals.extend(self.leaving.drain(..).map(Client::finish));
    }
}

/// Ticks are long enough that a slow client mints in every one, so that a shared worker shows as a duplicate.
const TICK: Duration = Duration::from_millis(20);

fn decode(id: u64) -> snowmint::Decoded {
    snowmint::Layout::default().with_tick(TICK).unwrap().decode(id).unwrap()
}

fn host_jobs(job: &Job) -> Vec<Job> {
    let job = Job { persistent: true, pace: TICK / 2, ..job.clone() };
    let generators = (0..GENERATOR_HOSTS).map(|index| match index {
        0 => job.with("on_clock_back", "logical"),
        1 => job.with("max_lag", "0"),
        2 => job.with("lanes", 2).with("spread", "true"),
        3 => Job { threads: 2, batch: 50, ..job.clone() },
        4 => Job { source: Source::Global, ..job.clone() },
        _ => job.clone(),
    });
    let counters = (0..COUNTER_HOSTS).map(|_| Job { source: Source::orders(), batch: 7, ..job.clone() });
    generators.chain(counters).collect()
}

/// How many times a worker went to a process that had not had it before.
fn handovers(journals: &[Journal]) -> usize {
    let mut users: BTreeMap<u64, BTreeSet<u32>> = BTreeMap::new();
    for (&(space, pid, _), runs) in journals.iter().flat_map(|journal| &journal.runs) {
        for run in runs.iter().filter(|_| space == Space::Ids) {
            users.entry(decode(run.first).worker).or_default().insert(pid);
        }
    }
    users.values().map(|pids| pids.len() - 1).sum()
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name)
        .ok()
        .map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

fn run(name: &str, job: Job, server: Option<&mut Server>) {
    let seed = setting("FAULT_RUN_SEED").unwrap_or(1);
    let job = job.with("worker_range", format!("0-{}", WORKERS - 1)).with("max_window", "1s");
    let job = job.with("tick", snowmint::format_duration(TICK)).with("max_clock_skew", "3s");
    let job = job.with("registry_timeout", "1s").with("open_timeout", "2s");
    registry(&job).create_namespace().unwrap();
    registry(&job).create_counter("orders", 1, None).unwrap();
    let hosts = host_jobs(&job).into_iter().map(|job| Host::start(job, server.as_deref())).collect();
    let random = fastrand::Rng::with_seed(seed);
    let mut storm =
        Storm { server, hosts, lasting: Vec::new(), journals: Vec::new(), leaving: Vec::new(), random };

    let faults = storm.rage(Duration::from_secs(setting("FAULT_RUN_SECONDS").unwrap_or(12)));
    let harmed: u64 = storm.hosts.iter().flat_map(|host| &host.proxy).map(Proxy::harmed).sum();
    storm.see_all_recover();

    let journals = storm.journals;
    let tally = assert_sound(&journals);
    for journal in &journals {
        assert_eq!(
            journal.failures().find(|failure| !EXPECTED_ERRORS.contains(&failure.kind.as_str())),
            None
        );
        assert!(
            journal.healths().all(|health| health.restores_seen == 0),
            "false alarm: {}",
            journal.summary()
        );
    }
    let handovers = handovers(&journals);
    assert!(handovers > 0 && tally.numbers > 0 && (harmed > 0 || storm.server.is_none()), "too calm a run");
    println!(
        "{name}, seed {seed}: {faults} faults, {} processes, {handovers} handovers of a worker, {harmed} messages \
         harmed; {} IDs and {} counter numbers, no duplicate",
        journals.len(),
        tally.ids,
        tally.numbers,
    );
}

fn run_on(name: &str, mut server: impl Remote) {
    run(name, server.job(), Some(&mut *server));
}

#[test]
fn on_a_directory() {
    let (_folder, job) = directory();
    run("directory", job, None);
}

#[test]
fn on_etcd() {
    run_on("etcd", Etcd::start());
}

#[test]
fn on_postgres() {
    run_on("PostgreSQL", Postgres::start());
}

#[test]
fn on_zookeeper() {
    run_on("ZooKeeper", ZooKeeper::start());
}
