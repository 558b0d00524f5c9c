//! Settings of PostgreSQL under which an acknowledged write can be lost.

use tokio_postgres::Row;

use super::session::column;
use crate::store::network::failure::Attempt;
use crate::store::{Finding, Verdict};

/// It reads only what every role may see. A sender with a database is a logical one, which feeds no standby.
pub(super) const QUERY: &str = "
    SELECT current_setting('fsync')::bool,
        current_setting('full_page_writes')::bool,
        pg_is_in_recovery(),
        EXISTS (SELECT FROM pg_class WHERE oid = to_regclass('snowmint_records') AND relpersistence <> 'p'),
        current_setting('synchronous_standby_names'),
        (SELECT count(*) FROM pg_stat_replication sender JOIN pg_stat_activity activity USING (pid)
            WHERE activity.datid IS NULL AND sender.application_name NOT IN ('pg_basebackup', 'pg_receivewal'))";

pub(super) fn findings(row: &Row) -> Attempt<Vec<Finding>> {
    let mut findings = vec![fsync(column(row, 0)?), standbys(column(row, 4)?, column(row, 5)?)];
    if !column::<bool>(row, 1)? {
        let detail = "full_page_writes is off, so a power cut can corrupt records. Turn it on, unless the file \
                      system never tears a page";
        findings.push(Finding::new("postgres page writes", Verdict::Warning, detail));
    }
    if column(row, 2)? {
        let detail = "this server is a standby, which takes no writes. Name the primary in the URL";
        findings.push(Finding::new("postgres primary", Verdict::Failed, detail));
    }
    if column(row, 3)? {
        let detail = "snowmint_records is unlogged, so a crash empties it. Run ALTER TABLE snowmint_records SET LOGGED";
        findings.push(Finding::new("postgres table", Verdict::Failed, detail));
    }
    Ok(findings)
}

fn fsync(is_on: bool) -> Finding {
    let off = "fsync is off, so a power cut can lose reservations, and IDs can then repeat. Set fsync = on";
    let (verdict, detail) = if is_on { (Verdict::Ok, "fsync is on") } else { (Verdict::Failed, off) };
    Finding::new("postgres fsync", verdict, detail)
}

fn standbys(synchronous_names: &str, connected: i64) -> Finding {
    let (verdict, detail) = match (synchronous_names.trim(), connected) {
        ("", 0) => (Verdict::Ok, "no standby is connected".to_owned()),
        ("", _) => (
            Verdict::Failed,
            format!(
                "replication is asynchronous (standbys connected: {connected}), so a failover can lose \
                 reservations, and IDs can then repeat. Set synchronous_standby_names, or run `snowmint fence` \
                 after every failover, before clients reach the new primary"
            ),
        ),
        (names, 0) => (
            Verdict::Failed,
            format!("writes wait for a standby of {names:?}, and none is connected. Bring one back"),
        ),
        (names, 1) => (Verdict::Ok, format!("writes wait for a standby of {names:?}")),
        (names, _) => (
            Verdict::Warning,
            format!(
                "{connected} standbys are connected, and writes wait only as {names:?} says. Fail over only to a \
                 synchronous one, or run `snowmint fence` afterwards"
            ),
        ),
    };
    Finding::new("postgres standbys", verdict, detail)
}
