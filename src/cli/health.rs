//! `lifestream health`.

use std::io::Write;
use std::time::Duration;

use clap::Args;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;

use super::Outcome;
use super::connection::{ConnectionFlags, EmbeddedStore};
use crate::server::Settings;

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Args)]
#[command(mut_arg("server", |flag| {
    flag.default_value(Settings::DEFAULT_ADDRESS).help("HOST:PORT, or https://HOST:PORT for TLS")
}))]
pub struct Health {
    #[command(flatten)]
    connection: ConnectionFlags,
}

impl Health {
    pub async fn execute(self) -> Outcome {
        let check = self.connection.with(EmbeddedStore::None, async |connection| {
            let reply = connection.health().check(HealthCheckRequest::default()).await?;
            if reply.get_ref().status() != ServingStatus::Serving {
                return Err(format!("the server at {} is not serving", connection.address).into());
            }
            Ok(writeln!(std::io::stdout(), "serving")?)
        });
        let silent = |_| format!("the server gave no answer in {PATIENCE:?}");
        tokio::time::timeout(PATIENCE, check).await.map_err(silent)?
    }
}
