//! `lifestream session show` and `lifestream session watch`.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Args;

use super::common::{get, report, summary};
use crate::cli::connection::Connection;
use crate::cli::frame_stream::{FrameStream, Subject, numbers_only};
use crate::cli::output::{Credits, ImageFlags, Output, Snapshot};
use crate::cli::print::{self, PrintFlags, cells_text, rate};
use crate::cli::{Outcome, viewer};
use crate::proto::*;

#[derive(Args)]
pub struct Show {
    /// The session's name
    id: String,
    /// Write the board as .rle, .mc, .cells, .lif, .json, .csv or .png, perhaps with .gz
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    image: ImageFlags,
    #[command(flatten)]
    print: PrintFlags,
}

#[derive(Args)]
pub struct Watch {
    /// The session's name
    id: String,
    /// Print frames from this generation on [default: the newest]
    #[arg(long, value_name = "GENERATION")]
    from: Option<u64>,
    /// Stop after printing this many frames
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    frames: Option<u64>,
    /// Take only the newest frame, this often a second [default: 30 on a terminal, else all]
    #[arg(long, value_parser = rate)]
    fps: Option<f64>,
    #[command(flatten)]
    print: PrintFlags,
}

impl Show {
    pub async fn execute(self, connection: &Connection) -> Outcome {
        if let Some(path) = &self.output {
            return self.save(connection, Output::new(path)?).await;
        }
        let session = get(connection, self.id.clone(), numbers_only(false)).await?.session;
        let view = self.print.view(&session.unwrap_or_default().info.unwrap_or_default());
        let reply = get(connection, self.id, View { allow_parts: false, ..view }).await?;
        if self.print.json {
            return print::line(&print::json("GetSessionResponse", &reply)?);
        }
        let corner = reply.frame.as_ref().map(print::corner_note).unwrap_or_default();
        print::line(&(summary(&reply.session.unwrap_or_default()) + &corner))?;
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
        print::follow(FrameStream::new(connection, Subject::Session(request)), keep_first).await?;
        let parts = frame.ok_or("the session was deleted before it could be saved")?;
        output.save(&snapshot.contents(&info, parts, &Credits::default())?)?;
        report(Some(session), self.print.json)
    }
}

impl Watch {
    pub async fn execute(self, connection: &Connection) -> Outcome {
        let now = get(connection, self.id.clone(), numbers_only(true)).await?;
        let session = now.session.unwrap_or_default();
        let info = session.info.unwrap_or_default();
        let request = WatchSessionRequest {
            session_id: self.id.clone(),
            expected_uid: session.uid,
            view: Some(self.print.view(&info)),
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
            return viewer::show(connection, subject, self.id, info, now.frame.unwrap_or_default())
                .await;
        }
        let mut left = self.frames.unwrap_or(u64::MAX);
        let print = |parts| {
            left -= 1;
            self.print.print(parts).map(|()| left > 0)
        };
        print::follow(FrameStream::new(connection, Subject::Session(request)), print).await
    }
}
