//! Reaching a server: the one named, or else one inside this process.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use clap::builder::BoolishValueParser;
use futures_util::future::LocalBoxFuture;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Request, Status};
use tonic_health::pb::health_client::HealthClient;

use super::failure::in_file;
use super::signals::unless_stopped;
use super::{Failure, Outcome};
use crate::access::read_tokens;
use crate::error::causes;
use crate::grpc::with_safe_windows;
use crate::proto::life_service_client::LifeServiceClient;
use crate::proto::session_service_client::SessionServiceClient;
use crate::server::{Security, Server, Settings, folder, is_loopback, log_only_migrations};
use crate::session::store::names_a_database;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(20);

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionFlags {
    /// HOST:PORT, or https://HOST:PORT for TLS. `search` takes several [default: a server inside this command]
    #[arg(
        long,
        env = "LIFESTREAM_SERVER",
        value_name = "ADDRESS",
        value_delimiter = ',',
        global = true
    )]
    server: Vec<String>,

    /// Without --server: a folder of Golly's .rule files, which boards can name as their rule [env: LIFESTREAM_RULES]
    #[arg(long, value_name = "FOLDER", value_parser = folder, global = true)]
    rules: Option<PathBuf>,

    /// A bearer token. The variable keeps it out of the list of processes
    #[arg(long, env = "LIFESTREAM_TOKEN", hide_env_values = true, global = true)]
    token: Option<String>,

    /// A file whose first token is used
    #[arg(long, value_name = "FILE", global = true)]
    token_file: Option<PathBuf>,

    /// The network is private, so send the token to another machine without TLS
    #[arg(long, env = "LIFESTREAM_ALLOW_PLAINTEXT", value_parser = BoolishValueParser::new(), global = true)]
    allow_plaintext: bool,

    /// The PEM authority of the server's certificate [default: the system's]
    #[arg(long, env = "LIFESTREAM_CA_CERT", value_name = "FILE", global = true)]
    ca_cert: Option<PathBuf>,

    /// A PEM certificate to present
    #[arg(
        long,
        env = "LIFESTREAM_CLIENT_CERT",
        value_name = "FILE",
        requires = "client_key",
        global = true
    )]
    client_cert: Option<PathBuf>,

    /// Its PEM private key
    #[arg(
        long,
        env = "LIFESTREAM_CLIENT_KEY",
        value_name = "FILE",
        requires = "client_cert",
        global = true
    )]
    client_key: Option<PathBuf>,
}

#[derive(Clone)]
pub struct BearerToken(Option<AsciiMetadataValue>);

impl Interceptor for BearerToken {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(value) = &self.0 {
            request.metadata_mut().insert("authorization", value.clone());
        }
        Ok(request)
    }
}

type Transport = InterceptedService<Channel, BearerToken>;

#[derive(Clone)]
pub struct Connection {
    transport: Transport,
    pub is_embedded: bool,
    pub address: String,
}

impl Connection {
    pub fn life(&self) -> LifeServiceClient<Transport> {
        LifeServiceClient::new(self.transport.clone())
    }

    pub fn health(&self) -> HealthClient<Transport> {
        HealthClient::new(self.transport.clone())
    }

    pub fn sessions(&self) -> SessionServiceClient<Transport> {
        SessionServiceClient::new(self.transport.clone())
    }
}

/// Which store an embedded server opens.
pub enum EmbeddedStore {
    None,
    /// None means the default folder.
    Folder(Option<String>),
}

pub fn read(path: &Path) -> Outcome<Vec<u8>> {
    std::fs::read(path).map_err(|error| in_file(path, error))
}

async fn embed(store: EmbeddedStore, rules: Option<PathBuf>, token: &str) -> Outcome<Server> {
    let flags = ["--listen", "127.0.0.1:0", "--unary-timeout", "1year", "--stall-timeout", "1year"];
    let mut settings = Settings::from_flags(flags)?;
    // Other users of this machine can reach its port, but do not know the token.
    settings.security = Security { own_token: Some(token.into()), ..Security::default() };
    settings.metrics_listen = None;
    settings.rules = rules.or(settings.rules);
    let EmbeddedStore::Folder(folder) = store else {
        return Ok(Server::with_settings(settings, false).await?);
    };
    if folder.as_deref().is_some_and(names_a_database) {
        return Err("a store in PostgreSQL is reached through a replica; give --server".into());
    }
    settings.store = folder;
    log_only_migrations();
    Ok(Server::with_settings(settings, true).await?)
}

/// Boxed, so that `ConnectionFlags::run` is not monomorphised for each command.
type Command<'a> = Box<dyn FnOnce(Vec<Connection>) -> LocalBoxFuture<'a, Outcome> + 'a>;

impl ConnectionFlags {
    pub fn embeds_a_server(&self) -> bool {
        self.server.is_empty()
    }

    /// Runs `command` until it ends or a signal comes, and then stops any embedded server.
    pub async fn with(
        &self,
        store: EmbeddedStore,
        command: impl AsyncFnOnce(Connection) -> Outcome,
    ) -> Outcome {
        if self.server.len() > 1 {
            return Err("--server: only `search` takes several".into());
        }
        self.with_all(store, async |mut connections| command(connections.remove(0)).await).await
    }

    /// Like [`Self::with`], with a connection to each server. Of several, some may be down.
    pub async fn with_all(
        &self,
        store: EmbeddedStore,
        command: impl AsyncFnOnce(Vec<Connection>) -> Outcome,
    ) -> Outcome {
        self.run(store, Box::new(|connections| Box::pin(command(connections)))).await
    }

    async fn run(&self, store: EmbeddedStore, command: Command<'_>) -> Outcome {
        if self.rules.is_some() && !self.embeds_a_server() {
            return Err(
                "--rules: a server has its own folder; send a table with --rule-file".into()
            );
        }
        let mut embedded = None;
        let work = async {
            let mut connections = Vec::new();
            for address in &self.server {
                let from_file = self.token_file.as_deref().map(read_tokens).transpose()?;
                let token =
                    from_file.and_then(|tokens| tokens.into_iter().next()).or(self.token.clone());
                connections.push(connect(self.endpoint(address)?, token, self.server.len()).await?);
            }
            if connections.is_empty() {
                let token = uuid::Uuid::new_v4().to_string();
                let address =
                    embedded.insert(embed(store, self.rules.clone(), &token).await?).address();
                let endpoint = Endpoint::from_shared(format!("http://{address}"))
                    .map_err(|error| causes(&error))?;
                connections.push(connect(endpoint, Some(token), 0).await?);
            }
            command(connections).await
        };
        let outcome = unless_stopped(work).await?.unwrap_or(Err(Failure::Interrupted));
        if let Some(server) = embedded {
            server.shut_down().await;
        }
        outcome
    }

    fn endpoint(&self, address: &str) -> Outcome<Endpoint> {
        let has_certificates = self.ca_cert.is_some() || self.client_cert.is_some();
        let url = match address.split_once("://") {
            Some(("http", _)) if has_certificates => {
                return Err("--server: certificates need https://".into());
            }
            Some(_) => address.to_owned(),
            None => format!("{}://{address}", if has_certificates { "https" } else { "http" }),
        };
        let bad = |error| format!("--server {address}: {}", causes(&error));
        let endpoint = Endpoint::from_shared(url).map_err(bad)?;
        if endpoint.uri().scheme_str() != Some("https") {
            let has_token = self.token.is_some() || self.token_file.is_some();
            if has_token && !self.allow_plaintext && !endpoint.uri().host().is_some_and(is_loopback)
            {
                return Err(format!(
                    "--server {address}: the token would cross the network in the clear; use \
                     https://, or give --allow-plaintext if the network is private"
                )
                .into());
            }
            return Ok(endpoint);
        }
        let mut tls = match &self.ca_cert {
            Some(path) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(path)?)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if let (Some(cert), Some(key)) = (&self.client_cert, &self.client_key) {
            tls = tls.identity(Identity::from_pem(read(cert)?, read(key)?));
        }
        Ok(endpoint.tls_config(tls).map_err(bad)?)
    }
}

/// `servers` is how many the user has named: 0 means the embedded one. With several, connecting
/// is left to the first call, so that one that is down does not stop the command.
async fn connect(endpoint: Endpoint, token: Option<String>, servers: usize) -> Outcome<Connection> {
    let header = token.map(|token| format!("Bearer {}", token.trim()).parse()).transpose();
    let bearer = BearerToken(header.map_err(|_| "--token: it must be ASCII")?);
    let endpoint = with_safe_windows(endpoint)
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(KEEPALIVE_INTERVAL);
    let unreachable =
        |error| format!("cannot reach the server at {}: {}", endpoint.uri(), causes(&error));
    let channel = if servers > 1 {
        endpoint.connect_lazy()
    } else {
        endpoint.connect().await.map_err(unreachable)?
    };
    Ok(Connection {
        transport: InterceptedService::new(channel, bearer),
        is_embedded: servers == 0,
        address: endpoint.uri().to_string(),
    })
}
