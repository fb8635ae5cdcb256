//! The server of `patchlens view`. It serves the page and the bytes of one source, and knows nothing of what they mean.
//!
//! This module starts and stops it. `routes` lists the paths that it serves, and `guard` decides which requests to
//! admit.

mod files;
mod guard;
mod page_loads;
mod recipe;
mod routes;
mod viewer;

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use guard::Guard;
pub(crate) use page_loads::ServedSource;
use patchlens_protocol::session::Session;
use tokio::net::TcpListener;
use viewer::GzipCache;

use crate::report;

/// These threads only pass messages. Files are read on tokio's blocking threads.
const WORKER_THREADS: usize = 2;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Arguments {
    /// The address to listen on
    #[arg(long, value_name = "H", default_value = "127.0.0.1")]
    host: String,
    /// [default: any that is free]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Print the URL without opening a browser
    #[arg(long)]
    no_open: bool,
}

/// Serves until the process is interrupted or terminated. `query` is added to the URL that is printed and opened.
pub(crate) fn serve(session: Session, source: ServedSource, query: &str, arguments: &Arguments) -> Result<()> {
    viewer::require_built()?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(WORKER_THREADS).enable_all().build()?;
    let result = runtime.block_on(listen(session, source, query, arguments));
    // The runtime's threads are not waited for, since a read from a remote source may be waiting out a rate limit.
    runtime.shutdown_background();
    result
}

async fn listen(session: Session, source: ServedSource, query: &str, arguments: &Arguments) -> Result<()> {
    let Arguments { host, port, .. } = arguments;
    let listener = TcpListener::bind((host.as_str(), *port))
        .await
        .with_context(|| format!("cannot listen on {host} port {port}"))?;
    let address = listener.local_addr()?;
    let guard = Guard::new(host)?;
    // Within one computer, compressing the viewer's files takes longer than it saves.
    let is_browser_remote = !address.ip().is_loopback() || std::env::var_os("SSH_CONNECTION").is_some();
    let gzip_cache = if is_browser_remote { Some(GzipCache::default()) } else { None };
    let stop = stop_signal()?;
    announce(address, &guard.token, query, arguments)?;

    // Without TCP_NODELAY, each small response waits for the acknowledgement of its headers.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    tokio::select! {
        result = axum::serve(listener, routes::router(session, source, guard, gzip_cache)) => Ok(result?),
        () = stop => Ok(()),
    }
}

/// Prints the URL. Then it opens a browser, or under SSH says how to forward the port.
fn announce(address: SocketAddr, token: &str, query: &str, arguments: &Arguments) -> Result<()> {
    let port = address.port();
    let reachable = if address.ip().is_unspecified() { SocketAddr::from((Ipv4Addr::LOCALHOST, port)) } else { address };
    let mut url = format!("http://{reachable}/{token}/");
    if !query.is_empty() {
        url += &format!("?{query}");
    }
    writeln!(std::io::stdout(), "{url}")?;

    if let Ok(connection) = std::env::var("SSH_CONNECTION") {
        // The variable has the client's address and port, and then the server's.
        let server = connection.split(' ').nth(2).unwrap_or("SERVER");
        let login = match std::env::var("USER") {
            Ok(user) => format!("{user}@{server}"),
            Err(_) => server.to_owned(),
        };
        report::say(format_args!(
            "On your own computer, run this and open the URL: ssh -N -L {port}:{reachable} {login}"
        ));
    } else if !arguments.no_open && open::that_detached(&url).is_err() {
        report::say("No browser could be opened; open the URL yourself.");
    }
    report::say("Press Ctrl-C to stop.");
    Ok(())
}

/// A future that completes on Ctrl-C or SIGTERM. The command then returns normally, so that a temporary store is
/// removed.
#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
