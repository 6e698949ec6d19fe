//! `lifestream session`.

mod archive;
mod backup;
mod edit;
mod flags;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use tonic::{Response, Status};

use super::board::Input;
use super::choice::word;
use super::connection::{Connection, ConnectionFlags, EmbeddedStore};
use super::failure::note;
use super::feed::{Feed, Subject, is_transient, numbers_only};
use super::output::{Credits, Output, Snapshot};
use super::print::{self, cells_text};
use super::{Outcome, viewer, words};
use crate::proto::*;
use crate::session::store::{Embedded, names_a_database};
use flags::{Named, Settings, Show, Verb, Watch};

const EXAMPLES: &str = "\
Examples:
  export LIFESTREAM_SERVER=127.0.0.1:50051
  lifestream session create wall --soup 160x80 --topology torus --speed 30
  lifestream session watch wall
  lifestream session edit wall --stamp glider --at 10,10 --set 0,0
  lifestream session pause wall && lifestream session step wall --generations 100";

/// Long enough for another replica to take a session over.
const RETRY_TIME: Duration = Duration::from_secs(15);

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

/// Repeats a call through a restart or a failover. Changes carry a request id, so that is safe.
async fn retrying<T>(
    connection: &Connection,
    call: impl AsyncFn() -> Result<Response<T>, Status>,
) -> Result<T, Status> {
    let started = Instant::now();
    loop {
        match call().await {
            Err(status)
                if is_transient(&status)
                    && !connection.is_embedded
                    && started.elapsed() < RETRY_TIME =>
            {
                tokio::time::sleep(Duration::from_millis(300)).await;
            }
            outcome => return outcome.map(Response::into_inner),
        }
    }
}

fn request_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

fn summary(session: &Session) -> String {
    let error =
        session.error.as_ref().map(|error| format!(": {}", error.message)).unwrap_or_default();
    let Some(info) = &session.info else { return format!("{}{error}", session.session_id) };
    let mut state: String = if session.paused {
        "paused".into()
    } else {
        format!("{} a second", session.generations_per_second)
    };
    if !session.creator.is_empty() {
        state += &format!(", by {}", session.creator);
    }
    if session.sharing() > Sharing::Private {
        state += &format!(", sharing {}", word("Sharing", session.sharing));
    }
    if session.when_settled() > WhenSettled::Continue {
        state += &format!(", {} when settled", word("WhenSettled", session.when_settled));
    }
    format!(
        "{}: {}, generation {}, population {}, revision {}, {state}{error}",
        session.session_id,
        words::describe_board(info),
        session.generation(),
        session.population(),
        session.revision(),
    )
}

fn report(session: Option<Session>, json: bool) -> Outcome {
    let session = session.unwrap_or_default();
    print::line(&if json { print::json("Session", &session)? } else { summary(&session) })
}

impl SessionCommand {
    /// The folder that the command would open, if that has no store and the command makes none.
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
                // It has no request id, so a retry might remove a new session of the same name.
                connection
                    .sessions()
                    .delete_session(DeleteSessionRequest { session_id: id, ..Default::default() })
                    .await?;
                Ok(())
            }
        }
    }
}

async fn list(connection: &Connection, mut take: impl FnMut(Session) -> Outcome) -> Outcome {
    let mut request = ListSessionsRequest::default();
    loop {
        let page = retrying(connection, async || {
            connection.sessions().list_sessions(request.clone()).await
        })
        .await?;
        page.sessions.into_iter().try_for_each(&mut take)?;
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return Ok(());
        }
    }
}

async fn get(
    connection: &Connection,
    session_id: String,
    view: View,
) -> Result<GetSessionResponse, Status> {
    let request = GetSessionRequest { session_id, view: Some(view), ..Default::default() };
    retrying(connection, async || connection.sessions().get_session(request.clone()).await).await
}

impl Show {
    async fn execute(self, connection: &Connection) -> Outcome {
        if let Some(path) = &self.output {
            return self.save(connection, Output::new(path)?).await;
        }
        let reply =
            get(connection, self.id, View { allow_parts: false, ..self.print.view() }).await?;
        if self.print.json {
            return print::line(&print::json("GetSessionResponse", &reply)?);
        }
        report(reply.session, false)?;
        print::line(cells_text(reply.frame.into_iter().collect(), (0, 0)).trim_end())
    }

    async fn save(&self, connection: &Connection, output: Output) -> Outcome {
        let now = get(connection, self.id.clone(), numbers_only(true)).await?;
        let session = now.session.unwrap_or_default();
        let (info, life) =
            (session.info.clone().unwrap_or_default(), now.frame.and_then(|frame| frame.bounds));
        let snapshot = Snapshot::new(output.format, &info, self.print.viewport, life, &self.image)?;
        // Only a stream can send a frame in parts. It starts at the frame that was measured.
        let request = WatchSessionRequest {
            session_id: self.id.clone(),
            expected_uid: session.uid.clone(),
            view: Some(snapshot.view()),
            start_generation: session.generation,
            start_revision: session.revision(),
            ..Default::default()
        };
        let mut frame = None;
        let keep_first = |parts| {
            frame = Some(parts);
            Ok(false)
        };
        print::follow(Feed::new(connection, Subject::Session(request)), keep_first).await?;
        let parts = frame.ok_or("the session was deleted before it could be saved")?;
        output.save(&snapshot.contents(&info, parts, &Credits::default())?)?;
        report(Some(session), self.print.json)
    }
}

impl Watch {
    async fn execute(self, connection: &Connection) -> Outcome {
        let now = get(connection, self.id.clone(), numbers_only(true)).await?;
        let session = now.session.unwrap_or_default();
        let request = WatchSessionRequest {
            session_id: self.id.clone(),
            expected_uid: session.uid,
            view: Some(self.print.view()),
            start_generation: self.from,
            max_frames_per_message: 256,
            max_frames_per_second: self.fps.unwrap_or(0.0),
            start_revision: 0,
        };
        if std::io::stdout().is_terminal()
            && !self.print.are_given()
            && self.from.or(self.frames).is_none()
        {
            let subject = Subject::Session(WatchSessionRequest {
                max_frames_per_second: self.fps.unwrap_or(30.0),
                ..request
            });
            return viewer::show(
                connection,
                subject,
                self.id,
                session.info.unwrap_or_default(),
                now.frame.unwrap_or_default(),
            )
            .await;
        }
        let mut left = self.frames.unwrap_or(u64::MAX);
        let print = |parts| {
            left -= 1;
            self.print.print(parts).map(|()| left > 0)
        };
        print::follow(Feed::new(connection, Subject::Session(request)), print).await
    }
}
