//! `lifestream session`.

mod archive;
mod backup;
mod common;
mod edit;
mod flags;
mod show;

use std::path::PathBuf;

use clap::Args;

use super::Outcome;
use super::board::Input;
use super::connection::{Connection, ConnectionFlags, EmbeddedStore};
use super::failure::note;
use super::retry::retrying;
use crate::proto::*;
use crate::session::store::{Embedded, names_a_database};
use common::{Named, list, report, request_id};
use flags::{Settings, Verb};

const EXAMPLES: &str = "\
Examples:
  export LIFESTREAM_SERVER=127.0.0.1:50051
  lifestream session create wall --soup 160x80 --topology torus --speed 30
  lifestream session watch wall
  lifestream session edit wall --stamp glider --at 10,10 --set 0,0
  lifestream session pause wall && lifestream session step wall --generations 100";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct SessionCommand {
    #[command(subcommand)]
    verb: Verb,

    /// The store's folder, when there is no --server [default: your data directory]
    #[arg(
        long,
        env = "LIFESTREAM_STORE",
        value_name = "FOLDER",
        hide_env_values = true,
        global = true
    )]
    store: Option<String>,

    #[command(flatten)]
    connection: ConnectionFlags,
}

impl SessionCommand {
    /// The folder that the command would open, if it holds no store and the command creates no
    /// session.
    fn missing_store(&self) -> Option<PathBuf> {
        let makes_sessions = matches!(self.verb, Verb::Create { .. } | Verb::Import(_));
        if makes_sessions || !self.connection.embeds_a_server() {
            return None;
        }
        let folder = match &self.store {
            Some(store) if names_a_database(store) => return None,
            Some(store) => store.into(),
            None => Embedded::default_folder().ok()?,
        };
        (!Embedded::exists_in(&folder)).then_some(folder)
    }

    pub async fn execute(self) -> Outcome {
        let inputs = match &self.verb {
            Verb::Create { board, .. } => vec![board.read()?],
            Verb::Edit(edit) => edit.read_stamps()?,
            _ => Vec::new(),
        };
        if let Some(folder) = self.missing_store() {
            let missing = format!(
                "there is no store in {}; give --server, or another --store",
                folder.display()
            );
            // Before the first session is made, the default store is simply empty.
            let is_empty_list = self.store.is_none() && matches!(self.verb, Verb::List { .. });
            return if is_empty_list { Ok(()) } else { Err(missing.into()) };
        }
        self.connection
            .with(EmbeddedStore::Folder(self.store), async |connection| {
                self.verb.execute(&connection, inputs).await
            })
            .await
    }
}

impl Verb {
    async fn execute(self, connection: &Connection, mut inputs: Vec<Input>) -> Outcome {
        let update = async |session: Named, paused, settings: Settings| {
            let request = UpdateSessionRequest {
                session_id: session.id,
                paused,
                generations_per_second: settings.speed,
                sharing: settings.sharing.unwrap_or_default().into(),
                when_settled: settings.when_settled.unwrap_or_default().into(),
                ..Default::default()
            };
            let reply = retrying(connection, async || {
                connection.sessions().update_session(request.clone()).await
            })
            .await?;
            report(reply.session, session.json)
        };
        match self {
            Self::Create { session, paused, settings, creator, .. } => {
                let input = inputs.pop().ok_or("there is no board")?;
                let (session_id, board, request_id) =
                    (session.id, Some(input.board.clone()), request_id());
                let request = CreateSessionRequest {
                    session_id,
                    board,
                    paused,
                    generations_per_second: settings.speed,
                    request_id,
                    sharing: settings.sharing.unwrap_or_default().into(),
                    when_settled: settings.when_settled.unwrap_or_default().into(),
                    creator: creator.unwrap_or_default(),
                    open_to_members: false,
                };
                let reply = retrying(connection, async || {
                    connection.sessions().create_session(request.clone()).await
                });
                let made = reply.await.map_err(|status| input.explain(status))?.session;
                input.warn(made.as_ref().and_then(|made| made.info.as_ref()));
                report(made, session.json)?;
                if connection.is_embedded && !paused {
                    note(
                        "It runs while a server has this store: \
                         `lifestream serve`, or `lifestream session watch`.",
                    );
                }
                Ok(())
            }
            Self::List { json } => list(connection, |session| report(Some(session), json)).await,
            Self::Export(export) => export.execute(connection).await,
            Self::Import(import) => import.execute(connection).await,
            Self::Show(show) => show.execute(connection).await,
            Self::Watch(watch) => watch.execute(connection).await,
            Self::Edit(edit) => edit.execute(connection, inputs).await,
            Self::Update { session, settings } => update(session, None, settings).await,
            Self::Pause(session) => update(session, Some(true), Settings::default()).await,
            Self::Resume { session, speed } => {
                update(session, Some(false), Settings { speed, ..Settings::default() }).await
            }
            Self::Step { session, generations } => {
                let (session_id, generations) = (session.id, Some(generations));
                let request = StepSessionRequest {
                    session_id,
                    generations,
                    request_id: request_id(),
                    ..Default::default()
                };
                let reply = retrying(connection, async || {
                    connection.sessions().step_session(request.clone()).await
                })
                .await?;
                report(reply.session, session.json)
            }
            Self::Delete { id } => {
                // Not retried: a deletion has no request id, so a retry might remove a new session
                // of the same name.
                connection
                    .sessions()
                    .delete_session(DeleteSessionRequest { session_id: id, ..Default::default() })
                    .await?;
                Ok(())
            }
        }
    }
}
