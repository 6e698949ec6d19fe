//! The client commands, through pipes.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::Value;

use crate::common::callers::Callers;
use crate::common::process::command;
use crate::common::*;
use crate::security::Secrets;

/// Standard output if it succeeds, and standard error if not.
pub fn run(words: &str, input: &str) -> Result<String, String> {
    let mut command = command();
    let mut child = command
        .args(words.split(' '))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn frames_are_plain_or_json() {
    let plain = run("run - --generations 1", "0,0,0\n1,1,1\n0,0,0\n").unwrap();
    assert_eq!(
        plain,
        "generation 0, population 3\n...\nOOO\n...\n\ngeneration 1, population 3\n.O.\n.O.\n.O.\n\n"
    );

    let frames = json_lines(
        &run("run - -n 5 --stride 2 --json --encoding points", "#CXRLE Gen=10\n3o!").unwrap(),
    );
    assert_eq!(
        frames.iter().map(|frame| frame["generation"].as_str().unwrap()).collect::<Vec<_>>(),
        ["10", "12", "14", "15"]
    );
    assert_eq!(
        frames[3]["points"],
        serde_json::json!({"x": ["1", "1", "1"], "y": ["-1", "0", "1"]})
    );
    let settled = run("run diehard --until-settled --encoding none", "").unwrap();
    assert!(settled.ends_with("generation 130, population 0\n"));
}

#[test]
fn every_output_format_reads_back() {
    let folder = tempfile::tempdir().unwrap();
    let expected = run("run --soup 30x20 -n 9 --stride 9", "").unwrap();
    for name in ["a.rle", "a.mc", "a.cells", "a.lif", "a.json", "a.csv", "a.RLE.gz"] {
        let path = folder.path().join(name).display().to_string();
        assert_eq!(run(&format!("run --soup 30x20 -n 9 --output {path}"), "").unwrap(), "");
        let read = run(&format!("run {path} --size 30x20 -n 0"), "").unwrap();
        assert!(expected.ends_with(read.split_once(',').unwrap().1), "{name}");
    }
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 7);
}

#[test]
fn fates_are_sentences_or_json() {
    let sentence =
        "It settles at generation 1103 with 116 cells: a core of period 2, and 6 escaping ships.\n";
    assert_eq!(run("analyze r-pentomino", "").unwrap(), sentence);
    assert_eq!(
        json_lines(&run("analyze glider --json", "").unwrap())[0]["kind"],
        "FATE_KIND_MOVING"
    );
}

#[test]
fn errors_name_the_file_the_line_and_the_cause() {
    for (words, complaint) in [
        (
            "run tests/fixtures/cases/refuse-106-bad-line.lif",
            "refuse-106-bad-line.lif: line 3, column 1: expected two numbers",
        ),
        ("analyze no-such-file.rle", "no-such-file.rle: No such file"),
        ("run glider --rule B9/S", "--rule: rule \"B9/S\""),
        ("run glider --topology torus", "--size: a finite topology needs"),
        ("run glider -n 1 --output picture.bmp", "must end in .rle"),
    ] {
        let found = run(words, "").unwrap_err();
        assert!(found.contains(complaint), "{found}");
    }
    assert!(run("completions bash", "").unwrap().contains("--until-settled"));
}

#[test]
fn a_run_resumes_after_its_server_is_killed_and_a_closed_pipe_ends_it_quietly() {
    let mut server = Process::start_fixed(&[]);
    let words = ["run", "acorn", "--encoding", "none", "--fps", "200", "--server", &server.address];
    let mut child =
        command().args(words).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    for generation in 0..300 {
        assert!(lines.next().unwrap().unwrap().starts_with(&format!("generation {generation},")));
        if generation == 20 {
            server.restart(Signal::KILL);
        }
    }
    drop(lines);
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    let notes = String::from_utf8(output.stderr).unwrap();
    assert!(!notes.is_empty() && notes.lines().all(|line| line.ends_with("resuming")), "{notes}");
}

#[test]
fn sessions_through_tls_and_through_an_embedded_server() {
    let (secrets, folder) = (Secrets::new(), tempfile::tempdir().unwrap());
    let server = secrets.server(&[]);
    let [ca, cert, key, tokens] = ["ca", "cert", "key", "tokens"].map(|name| secrets.path(name));
    let remote = format!(
        "--server {} --ca-cert {ca} --client-cert {cert} --client-key {key} --token-file {tokens}",
        server.address
    );
    for connection in [remote, format!("--store {}", folder.path().display())] {
        let session = |words: &str| run(&format!("session {words} {connection}"), "");
        session("create a --size 5x5 --paused").unwrap();
        session("edit a --stamp blinker --at 1,2 --set 0,0").unwrap();
        session("step a").unwrap();
        let summary = "a: B3/S23 on a 5x5 board, generation 1, population 4, revision 1, paused\n";
        assert_eq!(
            session("show a").unwrap(),
            format!("{summary}.....\n.OO..\n..O..\n..O..\n.....\n")
        );
        assert_eq!(session("list").unwrap(), summary);
        assert!(session("resume a --speed 100").unwrap().ends_with("100 a second\n"));
        let frames = json_lines(&session("watch a --from 0 --frames 5 --json").unwrap());
        assert_eq!((frames.len(), &frames[4]["generation"]), (5, &"3".into()));
        assert_eq!(json_lines(&session("pause a --json").unwrap())[0]["paused"], true);
        session("delete a").unwrap();
        assert!(session("show a").unwrap_err().contains("there is no session a"));
    }
}

#[test]
fn callers_are_added_rotated_and_removed_and_the_file_keeps_its_comments() {
    let callers = Callers::new("\u{feff}# Ours.\r\n[anonymous]\r\nrole = \"viewer\"\r\n");
    let caller = |words: &str| run(&format!("caller {words} --callers {}", callers.path()), "");
    let [old, new] = [(); 2].map(|()| caller("add lab --role member").unwrap());
    assert!(caller("add lab --role admin").unwrap_err().contains("has the role member"));
    assert!(caller("add a]b --role admin").unwrap_err().contains("letters, digits"));
    assert_eq!(caller("list").unwrap(), "anonymous: viewer\nlab: member, 2 tokens\n");
    caller("remove lab --old-tokens").unwrap();
    let text = std::fs::read_to_string(callers.path()).unwrap();
    assert!(text.starts_with("# Ours.") && !text.contains(new.trim()), "{text}");

    let server = callers.server(&[]);
    let session = |words: &str, token: &str| {
        run(&format!("session {words} --server {} --token {}", server.address, token.trim()), "")
    };
    assert!(session("list", &old).unwrap_err().contains("not known"));
    let created = session(
        "create a --size 5x4 --topology torus --paused --sharing draw --when-settled reseed",
        &new,
    );
    assert!(created.unwrap().ends_with("paused, by lab, sharing draw, reseed when settled\n"));
    assert!(
        session("update a --sharing private --when-settled continue", &new)
            .unwrap()
            .ends_with("paused, by lab\n")
    );
    session(
        "edit a --soup 1x1 --density 1 --stamp blinker --at 2,3 --at 4,1 --turn rotate-90 --wrap",
        &new,
    )
    .unwrap();
    assert!(session("show a", &new).unwrap().ends_with("O.O..\n..O.O\n....O\n..O.O\n"));
    let uneven = session("edit a --stamp glider --stamp lwss --at 0,0 --at 1,1 --at 2,2", &new);
    assert!(uneven.unwrap_err().contains("once for each"));

    caller("remove lab").unwrap();
    assert!(caller("remove lab").unwrap_err().contains("there is no caller lab"));
}

#[test]
fn a_server_on_pipes_is_healthy_until_its_input_closes() {
    let folder = tempfile::tempdir().unwrap();
    let tokens = folder.path().join("tokens");
    std::fs::write(&tokens, "0123456789abcdef0123456789abcdef").unwrap();
    let mut server = command()
        .args(["serve", "--until-stdin-closes", "--listen", "127.0.0.1:0", "--token-file"])
        .args([&tokens, &"--store".into(), &folder.path().join("store")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let address = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(run(&format!("health --server {address}"), "").unwrap(), "serving\n");
    drop(server.stdin.take());
    assert!(server.wait().unwrap().success());
    let refusal = run(&format!("health --server {address}"), "").unwrap_err();
    assert!(refusal.contains("cannot reach the server"), "{refusal}");
}
