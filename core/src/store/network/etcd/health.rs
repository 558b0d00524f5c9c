//! What a member's metrics say of the room that it has left.

use crate::store::network::failure::Attempt;
use crate::store::network::url::Endpoint;
use crate::store::{Finding, Verdict};

const NEARLY_FULL: f64 = 0.8;
/// The default quota holds about seven times as many.
const MANY_REVISIONS: f64 = 1e6;
const MIB: f64 = (1 << 20) as f64;

pub(super) fn findings(member: &Endpoint, metrics: Attempt<String>) -> Vec<Finding> {
    let unknown = |why: &str| {
        let detail = format!("can't tell how full {member} is: {why}");
        vec![Finding::new("etcd quota", Verdict::Warning, detail)]
    };
    let metrics = match metrics {
        Ok(metrics) => metrics,
        Err(failure) => return unknown(failure.reason()),
    };
    let metric = |name: &str| -> Option<f64> {
        metrics.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
    };
    let (Some(size), Some(quota)) =
        (metric("etcd_mvcc_db_total_size_in_bytes"), metric("etcd_server_quota_backend_bytes"))
    else {
        return unknown("its metrics give no size. Look with `etcdctl endpoint status`");
    };
    let revisions =
        metric("etcd_debugging_mvcc_current_revision").zip(metric("etcd_debugging_mvcc_compact_revision"));
    let history = revisions.and_then(|(current, compacted)| history(member, current - compacted.max(0.0)));
    [room(member, size, quota)].into_iter().chain(history).collect()
}

fn room(member: &Endpoint, size: f64, quota: f64) -> Finding {
    if quota <= 0.0 {
        return Finding::new("etcd quota", Verdict::Ok, format!("{member} has no quota"));
    }
    let used = format!("{member} uses {:.0}% of its quota of {:.1} MiB", 100.0 * size / quota, quota / MIB);
    if size < NEARLY_FULL * quota {
        return Finding::new("etcd quota", Verdict::Ok, used);
    }
    let advice = "A full etcd refuses every claim and renewal. Run `etcdctl compaction` and `etcdctl defrag`, and \
                  start etcd with --auto-compaction-retention=1h";
    Finding::new("etcd quota", Verdict::Failed, format!("{used}. {advice}"))
}

fn history(member: &Endpoint, kept: f64) -> Option<Finding> {
    let detail = format!(
        "{member} keeps {kept:.0} old revisions, and each renewal adds one. Start etcd with \
         --auto-compaction-retention=1h"
    );
    (kept > MANY_REVISIONS).then(|| Finding::new("etcd compaction", Verdict::Warning, detail))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_history_is_a_warning_until_it_is_compacted() {
        let verdicts = |compacted: &str| {
            let metrics = format!(
                "etcd_mvcc_db_total_size_in_bytes 5e+08\netcd_server_quota_backend_bytes 2.147483648e+09\n\
                 etcd_debugging_mvcc_current_revision 2e+06\netcd_debugging_mvcc_compact_revision {compacted}\n"
            );
            let member = Endpoint { host: "member".into(), port: 2379 };
            findings(&member, Ok(metrics)).iter().map(|finding| finding.verdict).collect::<Vec<_>>()
        };
        assert_eq!(verdicts("-1"), [Verdict::Ok, Verdict::Warning]);
        assert_eq!(verdicts("1.9e+06"), [Verdict::Ok]);
    }
}
