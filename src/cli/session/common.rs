//! What several verbs share: getting, listing and printing sessions.

use clap::Args;
use tonic::Status;

use crate::cli::choice::word;
use crate::cli::connection::Connection;
use crate::cli::retry::retrying;
use crate::cli::{Outcome, print, words};
use crate::proto::*;

/// A session, and how to print it.
#[derive(Args)]
pub struct Named {
    /// The session's name: 1 to 63 of a-z, 0-9 and -
    pub id: String,

    /// Print the Session message in proto3 JSON
    #[arg(long)]
    pub json: bool,
}

pub fn request_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

pub fn summary(session: &Session) -> String {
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

pub fn report(session: Option<Session>, json: bool) -> Outcome {
    let session = session.unwrap_or_default();
    print::line(&if json { print::json("Session", &session)? } else { summary(&session) })
}

pub async fn list(connection: &Connection, mut take: impl FnMut(Session) -> Outcome) -> Outcome {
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

pub async fn get(
    connection: &Connection,
    session_id: String,
    view: View,
) -> Result<GetSessionResponse, Status> {
    let request = GetSessionRequest { session_id, view: Some(view), ..Default::default() };
    retrying(connection, async || connection.sessions().get_session(request.clone()).await).await
}
