//! The server on the loopback interface.

mod guard;
mod routes;

use super::site::Site;
use guard::Token;
use kernelgate_core::base::{Error, Result};
use std::{
    io,
    net::{Ipv4Addr, TcpListener},
    ops::Range,
};

/// Tried in turn, so that a tunnel can be set up ahead and a second dashboard still starts.
const USUAL_PORTS: Range<u16> = 7878..7898;

/// A bound port and its token. It is bound before it runs, so that the link can be printed first.
pub struct Server {
    listener: TcpListener,
    token: Token,
    pub port: u16,
}

impl Server {
    pub fn bind(port: Option<u16>) -> Result<Self> {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let usual = || USUAL_PORTS.map(bind).find(Result::is_ok).unwrap_or_else(|| bind(0));
        let refused = |error: io::Error| {
            Error::unavailable(format!("cannot listen on port {}: {error}", port.unwrap_or(USUAL_PORTS.start)))
                .next("choose another with --port, or 0 for any free one")
        };
        let listener = port.map_or_else(usual, bind).map_err(refused)?;
        Ok(Self { port: listener.local_addr().map_err(refused)?.port(), listener, token: Token::draw()? })
    }

    pub fn link(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token.text())
    }

    /// Serves until the process is ended.
    pub fn run(self, site: Site) -> Result<()> {
        let serve = async {
            self.listener.set_nonblocking(true)?;
            axum::serve(tokio::net::TcpListener::from_std(self.listener)?, routes::router(site, self.token)).await
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build();
        let served = runtime.and_then(|runtime| runtime.block_on(serve));
        served.map_err(|error| Error::unavailable(format!("the server stopped: {error}")))
    }
}
