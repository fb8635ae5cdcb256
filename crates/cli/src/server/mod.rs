//! The viewer's server. It serves the page and the bytes of one source, and knows nothing of what they mean.

mod files;
mod guard;
mod recipe;
mod routes;
mod viewer;

use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use guard::Guard;
use patchlens_formats::Source;
use patchlens_protocol::session::Session;
use tokio::net::TcpListener;

use crate::report;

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

/// Serves until the process is interrupted or terminated.
pub(crate) fn serve(session: Session, source: Arc<dyn Source>, query: &str, arguments: &Arguments) -> Result<()> {
    viewer::require()?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let served = runtime.block_on(async {
        let Arguments { host, port, .. } = arguments;
        let listener = TcpListener::bind((host.as_str(), *port))
            .await
            .with_context(|| format!("cannot listen on {host} port {port}"))?;
        let address = listener.local_addr()?;
        let guard = Guard::new(host)?;
        let is_remote = !address.ip().is_loopback() || std::env::var_os("SSH_CONNECTION").is_some();
        let stop = stop_signal()?;
        announce(address, &guard.token, query, arguments)?;
        // Without this, each small response waits for the acknowledgement of its headers.
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
        tokio::select! {
            served = axum::serve(listener, routes::router(session, source, guard, is_remote)) => Ok(served?),
            () = stop => Ok(()),
        }
    });
    // A relayed read may be waiting out a rate limit.
    runtime.shutdown_background();
    served
}

fn announce(address: SocketAddr, token: &str, query: &str, arguments: &Arguments) -> Result<()> {
    let port = address.port();
    let shown = if address.ip().is_unspecified() { SocketAddr::from(([127, 0, 0, 1], port)) } else { address };
    let url = format!("http://{shown}/{token}/{}{query}", if query.is_empty() { "" } else { "?" });
    writeln!(std::io::stdout(), "{url}")?;
    if let Ok(connection) = std::env::var("SSH_CONNECTION") {
        let server = connection.split(' ').nth(2).unwrap_or("SERVER");
        let user = std::env::var("USER").map_or(String::new(), |user| format!("{user}@"));
        report::say(&format!(
            "On your own computer, run this and open the URL: ssh -N -L {port}:{shown} {user}{server}"
        ));
    } else if !arguments.no_open && open::that_detached(&url).is_err() {
        report::say("No browser could be opened; open the URL yourself.");
    }
    report::say("Press Ctrl-C to stop.");
    Ok(())
}

/// Returning, and not dying of the signal, lets a temporary store be removed.
#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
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
