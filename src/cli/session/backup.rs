//! `lifestream session export` and `import`.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::PathBuf;

use clap::Args;
use futures_util::{StreamExt, TryStreamExt, stream};
use tonic::{Code, Status};
use tonic_types::StatusExt;

use super::archive::{Reader, Writer};
use super::common::list;
use crate::cli::connection::Connection;
use crate::cli::failure::{describe, in_file, note};
use crate::cli::progress::progress;
use crate::cli::retry::retrying;
use crate::cli::words::counted;
use crate::cli::{Outcome, print};
use crate::files;
use crate::proto::*;
use crate::work::CallerId;

/// Enough to hide network latency. Each call holds a whole session in memory.
const CALLS_AT_ONCE: usize = 4;

#[derive(Args)]
pub struct Export {
    /// The sessions' names
    #[arg(required_unless_present = "all", conflicts_with = "all")]
    ids: Vec<String>,
    /// Every session that you may watch
    #[arg(long)]
    all: bool,
    /// The file to write. An export that is not complete goes to FILE.partial instead
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

#[derive(Args)]
pub struct Import {
    /// A file from `lifestream session export`
    file: PathBuf,
    /// Only these sessions [default: all]
    ids: Vec<String>,
    /// Replace a session that has the name of an imported one, history and all
    #[arg(long)]
    replace: bool,
}

/// Whether the error is about this session alone, so that the others are still worth trying.
fn concerns_one_session(status: &Status) -> bool {
    status.get_details_error_info().is_some()
        && !matches!(status.code(), Code::Unavailable | Code::Unauthenticated)
}

impl Export {
    pub async fn execute(self, connection: &Connection) -> Outcome {
        let whole =
            files::follow_links(&self.output).map_err(|error| in_file(&self.output, error))?;
        // The export is renamed to the requested path only once it is known to be complete.
        let partial = whole.with_added_extension("partial");
        let failed = |error: io::Error| in_file(&self.output, error);
        let mut draft = files::private_draft(&partial).map_err(failed)?;
        let mut writer = Writer::new(BufWriter::new(&mut draft)).map_err(failed)?;
        let ids = self.ids(connection).await?;
        let (written, mut fault) =
            self.write_each(ids, connection, &mut writer).await.map_err(failed)?;
        writer.finish().map_err(failed)?;
        if fault.is_none() && self.all && whole.exists() && is_anonymous(connection).await? {
            fault = Some("without a token, --all leaves out the private sessions".into());
        }

        let (count, output) = (counted(written, "session"), self.output.display());
        if written == 0 {
            let fault = fault
                .unwrap_or("there are no sessions to export; is --server or --store right?".into());
            return Err(format!("{fault}. Nothing was written to {output}").into());
        }
        draft.commit().map_err(failed)?;
        if let Some(fault) = fault {
            let partial = partial.display();
            return Err(
                format!("{fault}. {output} is as it was, and {count} went to {partial}").into()
            );
        }
        std::fs::rename(partial, whole).map_err(failed)?;
        print::line(&format!("Exported {count} to {output}"))
    }

    async fn ids(&self, connection: &Connection) -> Outcome<Vec<String>> {
        let mut ids = self.ids.clone();
        if self.all {
            let keep_id = |session: Session| {
                ids.push(session.session_id);
                Ok(())
            };
            list(connection, keep_id).await?;
        }
        Ok(ids)
    }

    /// Returns how many sessions were written, and the reason if any were left out.
    async fn write_each(
        &self,
        ids: Vec<String>,
        connection: &Connection,
        writer: &mut Writer<impl Write>,
    ) -> io::Result<(u64, Option<String>)> {
        let bar = progress(Some(ids.len() as u64), "sessions");
        let fetch = async |session_id: String| {
            let request = ExportSessionRequest { session_id, ..Default::default() };
            let call = async || {
                let mut client = connection.sessions().max_decoding_message_size(usize::MAX);
                client.export_session(request.clone()).await
            };
            (retrying(connection, call).await, request.session_id)
        };
        let mut exports = stream::iter(ids).map(fetch).buffered(CALLS_AT_ONCE);
        let (mut written, mut missed) = (0, 0);
        while let Some((outcome, id)) = exports.next().await {
            bar.inc(1);
            match outcome {
                Ok(export) => {
                    writer.add(&export)?;
                    written += 1;
                }
                // The session has been deleted since it was listed.
                Err(status) if self.all && status.code() == Code::NotFound => {}
                Err(status) if concerns_one_session(&status) => {
                    bar.suspend(|| note(&format!("{id}: {}", describe(&status))));
                    missed += 1;
                }
                Err(status) => return Ok((written, Some(format!("{id}: {}", describe(&status))))),
            }
        }
        Ok((
            written,
            (missed > 0).then(|| format!("{} could not be exported", counted(missed, "session"))),
        ))
    }
}

async fn is_anonymous(connection: &Connection) -> Outcome<bool> {
    let ask = async || connection.life().get_server_info(GetServerInfoRequest {}).await;
    Ok(retrying(connection, ask).await?.caller == CallerId::ANONYMOUS)
}

impl Import {
    /// The chosen sessions in the file.
    fn read(&self) -> Outcome<impl Iterator<Item = Outcome<ImportSessionRequest>>> {
        let failed = move |error: io::Error| in_file(&self.file, error);
        let mut reader =
            File::open(&self.file).map(BufReader::new).and_then(Reader::new).map_err(failed)?;
        let requests =
            std::iter::from_fn(move || reader.read().map_err(failed).transpose()).map(|export| {
                let ExportSessionResponse { session, cells } = export?;
                Ok(ImportSessionRequest { session, cells, replace: self.replace })
            });
        Ok(requests.filter(|request| match request {
            Ok(request) if !self.ids.is_empty() => self.ids.contains(&id_of(request)),
            _ => true,
        }))
    }

    pub async fn execute(self, connection: &Connection) -> Outcome {
        // The whole file is read first, so that a damaged file changes nothing.
        let ids = self.read()?.map(|request| Ok(id_of(&request?))).collect::<Outcome<Vec<_>>>()?;
        if let Some(id) = self.ids.iter().find(|id| !ids.contains(id)) {
            return Err(format!("{} has no session {id}", self.file.display()).into());
        }
        let bar = progress(Some(ids.len() as u64), "sessions");
        let send = async |request: ImportSessionRequest| {
            let import = async || connection.sessions().import_session(request.clone()).await;
            Ok((retrying(connection, import).await, id_of(&request)))
        };
        let mut outcomes = stream::iter(self.read()?).map_ok(send).try_buffered(CALLS_AT_ONCE);
        let (mut imported, mut present, mut missed) = (0, 0, 0);
        while let Some((outcome, id)) = outcomes.try_next().await? {
            bar.inc(1);
            match outcome {
                Ok(reply) if reply.already_imported => present += 1,
                Ok(_) => imported += 1,
                Err(status) if concerns_one_session(&status) => {
                    let remedy = if status.code() == Code::AlreadyExists {
                        "; --replace would overwrite it"
                    } else {
                        ""
                    };
                    bar.suspend(|| note(&format!("{id}: {}{remedy}", describe(&status))));
                    missed += 1;
                }
                Err(status) => {
                    return Err(
                        format!("{id}: {}; run this again to go on", describe(&status)).into()
                    );
                }
            }
        }
        drop(bar);
        let earlier = if present > 0 {
            format!(", and {present} had been imported before")
        } else {
            String::new()
        };
        print::line(&format!("Imported {}{earlier}", counted(imported, "session")))?;
        match missed {
            0 => Ok(()),
            _ => Err(format!("{} could not be imported", counted(missed, "session")).into()),
        }
    }
}

fn id_of(request: &ImportSessionRequest) -> String {
    request.session.as_ref().map(|session| session.session_id.clone()).unwrap_or_default()
}
