//! From `SessionService`'s request messages to our own types.

use sha2::{Digest, Sha256};

use super::Call;
use super::request::board;
use crate::access::file::check_name;
use crate::edit::EditSpec;
use crate::engine::check_generation;
use crate::error::{Error, Result, quote};
use crate::pattern::known;
use crate::proto;
use crate::session::{
    Backup, Expected, NewSession, Position, RequestKey, Sharing, Target, Update, WhenSettled,
};

const MAX_REQUEST_ID_BYTES: usize = 128;
const MAX_UID_BYTES: usize = 128;
const PAGE_TOKEN_PREFIX: &str = "from.";

pub fn new_session(call: &Call, message: proto::CreateSessionRequest) -> Result<NewSession> {
    let creator = match (message.creator.as_str(), message.open_to_members) {
        ("", true) => None,
        ("", false) => Some(call.requester.caller.id.name().into()),
        (name, false) => {
            check_name(name).map_err(|cause| Error::invalid("creator", cause))?;
            Some(name.into())
        }
        (_, true) => return Err(Error::invalid("creator", "it cannot go with open_to_members")),
    };
    let proto::CreateSessionRequest {
        paused, generations_per_second, sharing, when_settled, ..
    } = message;
    Ok(NewSession {
        request_key: request_key(call, "create", &message.request_id, &message)?,
        id: target(call, &message.session_id, "")?.id,
        board: board(message.board)?,
        settings: update(&proto::UpdateSessionRequest {
            paused: Some(paused),
            generations_per_second,
            sharing,
            when_settled,
            ..Default::default()
        })?,
        creator,
    })
}

pub fn import(call: &Call, message: proto::ImportSessionRequest) -> Result<(NewSession, Backup)> {
    let session = message.session.ok_or_else(|| Error::invalid("session", "it is required"))?;
    let (revision, generation) = (session.revision(), session.generation);
    if revision > i64::MAX as u64 {
        return Err(Error::invalid("session.revision", "it must be below 2^63"));
    }
    if session.uid.len() > MAX_UID_BYTES {
        return Err(Error::invalid("session.uid", "it is not one that an export gave"));
    }
    if session.soup_density.is_some_and(|density| !(0.0..=1.0).contains(&density)) {
        return Err(Error::invalid("session.soup_density", "it is not from 0 to 1"));
    }
    let proto::BoardInfo { topology, width, height, rule, .. } =
        session.info.ok_or_else(|| Error::invalid("session.info", "it is required"))?;
    let is_unnamed = session.creator.is_empty() && !session.open_to_members;
    let creation = proto::CreateSessionRequest {
        session_id: session.session_id,
        board: Some(proto::Board {
            topology,
            width,
            height,
            rule,
            generation,
            ..Default::default()
        }),
        paused: session.paused,
        generations_per_second: Some(session.generations_per_second),
        request_id: String::new(),
        sharing: session.sharing,
        when_settled: session.when_settled,
        creator: session.creator,
        open_to_members: session.open_to_members,
    };
    let mut new = new_session(call, creation)?;
    // `new_session` reads an empty creator as the caller, but here it means an unnamed admin.
    if is_unnamed {
        new.creator = Some("".into());
    }
    Ok((
        new,
        Backup {
            uid: session.uid,
            revision,
            soup_density: session.soup_density,
            cells: message.cells,
            replaces: message.replace,
        },
    ))
}

pub fn update(message: &proto::UpdateSessionRequest) -> Result<Update> {
    let sharing = match known("sharing", message.sharing)? {
        proto::Sharing::Unspecified => None,
        proto::Sharing::Private => Some(Sharing::Private),
        proto::Sharing::Watch => Some(Sharing::Watch),
        proto::Sharing::Draw => Some(Sharing::Draw),
    };
    let when_settled = match known("when_settled", message.when_settled)? {
        proto::WhenSettled::Unspecified => None,
        proto::WhenSettled::Continue => Some(WhenSettled::Continue),
        proto::WhenSettled::Pause => Some(WhenSettled::Pause),
        proto::WhenSettled::Reseed => Some(WhenSettled::Reseed),
    };
    let generations_per_second = speed(message.generations_per_second)?;
    Ok(Update { paused: message.paused, generations_per_second, sharing, when_settled })
}

pub fn edit(message: proto::EditSessionRequest) -> Result<(EditSpec, Expected)> {
    let proto::EditSessionRequest {
        clear_all,
        clear_cells,
        set_cells,
        stamp,
        soup,
        stamps,
        relative_to_background,
        ..
    } = message;
    let edit = proto::Edit {
        generation: None,
        clear_all,
        clear_cells,
        soup,
        set_cells,
        stamp,
        stamps,
        relative_to_background,
    };
    Ok((
        edit.try_into()?,
        Expected { generation: message.expected_generation, revision: message.expected_revision },
    ))
}

fn speed(generations_per_second: Option<f64>) -> Result<Option<f64>> {
    match generations_per_second {
        Some(speed) if !(speed.is_finite() && speed > 0.0) => Err(Error::invalid(
            "generations_per_second",
            format!("{speed} is not a finite number above 0"),
        )),
        speed => Ok(speed),
    }
}

fn is_session_id(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

pub fn target(call: &Call, session_id: &str, expected_uid: &str) -> Result<Target> {
    if !is_session_id(session_id) {
        return Err(Error::invalid(
            "session_id",
            format!("{} is not 1 to 63 of a-z, 0-9 and -", quote(session_id)),
        ));
    }
    call.arrival.audit_context.session.get_or_init(|| session_id.into());
    Ok(Target {
        requester: Some(call.requester.clone()),
        id: session_id.into(),
        expected_uid: (!expected_uid.is_empty()).then(|| expected_uid.into()),
    })
}

/// The idempotency key, if the request has an id. `kind` keeps different methods apart even if
/// their messages encode alike.
pub fn request_key(
    call: &Call,
    kind: &str,
    request_id: &str,
    message: &impl prost::Message,
) -> Result<Option<RequestKey>> {
    if request_id.len() > MAX_REQUEST_ID_BYTES {
        return Err(Error::invalid(
            "request_id",
            format!("it is over {MAX_REQUEST_ID_BYTES} bytes"),
        ));
    }
    let digest = || {
        Sha256::new().chain_update(kind).chain_update(message.encode_to_vec()).finalize().to_vec()
    };
    Ok((!request_id.is_empty())
        .then(|| RequestKey::new(&call.requester.caller, request_id, digest())))
}

pub fn page_token(first_id: &str) -> String {
    format!("{PAGE_TOKEN_PREFIX}{first_id}")
}

/// The id at which a page starts.
pub fn page_start(token: &str) -> Result<&str> {
    match token.strip_prefix(PAGE_TOKEN_PREFIX) {
        Some(id) if is_session_id(id) => Ok(id),
        _ if token.is_empty() => Ok(""),
        _ => Err(Error::invalid("page_token", "it is not one that ListSessions gave")),
    }
}

pub fn watch_start(generation: Option<u64>, revision: u64) -> Result<Option<Position>> {
    let Some(generation) = generation else {
        return if revision == 0 {
            Ok(None)
        } else {
            Err(Error::invalid("start_revision", "it needs start_generation"))
        };
    };
    let generation =
        check_generation(generation.into()).map_err(|error| error.in_field("start_generation"))?;
    Ok(Some(Position { generation, revision }))
}
