//! PgBouncer in transaction mode.

use crate::process::{clean_command, drop_root, give_to_server};
use crate::server::{is_a_server, temporary_folder, write};
use crate::{Options, Port, Postgres, Server};

/// PgBouncer in transaction mode. Its pool is small, so that a client keeps changing servers.
pub struct PgBouncer {
    server: Server,
}

is_a_server!(PgBouncer);

impl PgBouncer {
    /// Starts a pooler in front of `postgres`.
    pub fn start(postgres: &Postgres) -> Self {
        let (folder, port) = (temporary_folder("pgbouncer"), Port::reserve());
        let (config, number) = (folder.path().join("pgbouncer.ini"), port.number());
        let text = format!(
            "[databases]\n* = host=127.0.0.1 port={} user=postgres\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {number}\nunix_socket_dir =\nauth_type = any\n\
             pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\nserver_login_retry = 1\n\
             max_client_conn = 2000\nlisten_backlog = 2000\nlog_connections = 0\nlog_disconnections = 0\n",
            postgres.port()
        );
        write(&config, text);
        give_to_server(folder.path());
        give_to_server(&config);
        let mut command = clean_command("pgbouncer");
        drop_root(&mut command).arg(config);
        let is_ready = move || crate::postgres::answers(number);
        let mut server = Server::new(command, &Options::new(), folder, port, is_ready);
        server.restart();
        Self { server }
    }

    /// The registry URL.
    pub fn url(&self) -> String {
        format!("postgres://postgres@{}/postgres", self.address())
    }
}
