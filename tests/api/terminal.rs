//! The live picture, in a pseudo-terminal that tmux keeps.

use std::process::Command;

use lifestream::proto::Board;

use crate::common::process::BINARY;
use crate::common::*;

struct Terminal(tempfile::TempDir);

impl Terminal {
    /// Runs the program from a shell that then reports its status and the terminal's state.
    fn run(words: &str) -> Self {
        let terminal = Self(tempfile::tempdir().unwrap());
        let script = format!(
            "before=$(stty -g); {words}; echo status $?; [ $before = $(stty -g) ] && echo restored; sleep 600"
        );
        terminal.tmux(&["new-session", "-d", "-x", "100", "-y", "30", "sh", "-c", &script]);
        terminal
    }

    fn tmux(&self, words: &[&str]) -> String {
        let mut tmux = Command::new("tmux");
        let output = tmux
            .args(["-u", "-f", "/dev/null", "-S"])
            .arg(self.0.path().join("socket"))
            .args(words)
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    async fn until(&self, what: &str, test: impl Fn(&str) -> bool) -> String {
        eventually(what, async || {
            Some(self.tmux(&["capture-pane", "-p"])).filter(|screen| test(screen))
        })
        .await
    }

    async fn shows(&self, text: &str) -> String {
        self.until(text, |screen| screen.contains(text)).await
    }

    async fn press(&self, key: &str, expected: &str) -> String {
        self.tmux(&["send-keys", key]);
        self.shows(expected).await
    }

    async fn is_restored_with(&self, status: u8) {
        self.shows(&format!("status {status}\nrestored")).await;
        assert_eq!(self.tmux(&["display", "-p", "#{alternate_on}#{cursor_flag}"]), "01\n");
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn the_keys_work_and_the_terminal_is_restored() {
    let terminal = Terminal::run(&format!("echo '3o!' | {BINARY} run - --fps 0.001"));
    terminal.shows("▀▀▀").await;
    terminal.press("n", "generation 1  population 3  paused").await;
    terminal.press("n", "generation 2  population 3  paused").await;
    terminal.press("b", "generation 1  population 3  paused").await;
    terminal.press("n", "generation 2  population 3  paused").await;
    let centred = terminal.press("+", "██████").await;
    terminal.tmux(&["send-keys", "Left"]);
    terminal
        .until("the picture to move", |screen| screen.contains("██████") && screen != centred)
        .await;
    terminal.tmux(&["send-keys", "f"]);
    terminal.until("the picture to come back", |screen| screen == centred).await;
    terminal.tmux(&["send-keys", "-", "-"]);
    terminal
        .until("braille", |screen| screen.contains(|character| ('⠁'..='⣿').contains(&character)))
        .await;
    terminal.tmux(&["send-keys", "]", "]", "]"]);
    terminal.press("Space", "  1/s").await;
    terminal.tmux(&["send-keys", "q"]);
    terminal.is_restored_with(0).await;
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn the_terminal_is_restored_however_the_viewer_ends() {
    let settled = Terminal::run(&format!("{BINARY} run diehard --until-settled --fps 500"));
    settled.shows("It dies out at generation 130.").await;
    settled.is_restored_with(0).await;

    let failed = Terminal::run(&format!(
        "LIFESTREAM_MAX_BOARD_BYTES=50KiB {BINARY} run glider --rule B1/S --fps 500"
    ));
    failed.shows("--max-board-bytes").await;
    failed.is_restored_with(1).await;

    let signalled =
        Terminal::run(&format!("timeout --foreground --preserve-status 3 {BINARY} run glider"));
    signalled.is_restored_with(130).await;
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn a_run_outlives_its_server_and_a_long_jump_shows_progress() {
    let mut server = Process::start_fixed(&[]);
    let terminal =
        Terminal::run(&format!("{BINARY} run glider -n 3 --fps 0.001 --server {}", server.address));
    terminal.shows("generation 0").await;
    terminal.press("n", "generation 1  population 5  paused").await;
    server.stop(rustix::process::Signal::KILL);
    terminal.shows("disconnected").await;
    server.resume();
    terminal.press("n", "generation 2  population 5  paused").await;
    terminal.tmux(&["send-keys", "]", "]", "]", "Space"]);
    terminal.shows("generation 3  population 5\nstatus 0").await;

    let words = "run --soup 999x999 --rule B2/S --stride 99999999999 --encoding none";
    Terminal::run(&format!("LIFESTREAM_MAX_CACHE_BYTES=0 {BINARY} {words} >/dev/null"))
        .shows(" generations, ")
        .await;
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn a_watched_session_shows_edits_and_outlives_its_server() {
    let mut server = Process::start_fixed(&[]);
    create(&server.sessions(), "a", Board { width: 9, height: 9, ..Default::default() }, None)
        .await;
    let terminal = Terminal::run(&format!("{BINARY} session watch a --server {}", server.address));
    terminal.shows("population 0  paused").await;
    server.stop(rustix::process::Signal::KILL);
    terminal.shows("disconnected").await;
    server.resume();
    crate::sessions::edit(&server.sessions(), setting("a", &[(1, 1), (2, 1), (3, 1)]))
        .await
        .unwrap();
    terminal.shows("██████").await;
    terminal.press("n", "generation 1").await;
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn a_torus_has_an_edge_and_a_closed_terminal_is_no_crash() {
    let folder = tempfile::tempdir().unwrap();
    let report = folder.path().join("status");
    let terminal = Terminal::run(&format!(
        "trap '' HUP; {BINARY} run blinker --size 5x5 --topology torus; echo $? >{}; exit",
        report.display()
    ));
    let screen = terminal.shows("┌╌╌╌╌╌╌╌╌╌╌┐").await;
    assert_eq!(screen.matches('╎').count(), 10, "{screen}");
    drop(terminal);
    let status = eventually("the viewer to end", async || {
        std::fs::read_to_string(&report).ok()?.trim().parse::<u8>().ok()
    })
    .await;
    assert!([0, 1, 130].contains(&status), "{status}");
}
