//! The files that the command line writes, and what happens when it is stopped meanwhile.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::cli::run;
use crate::common::process::command;
use crate::common::*;

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn count(&self) -> usize {
        fs::read_dir(&self.0).unwrap().count()
    }
}

fn drawn(pixels: &[u8], width: usize) -> Vec<String> {
    pixels
        .chunks(width)
        .map(|row| row.iter().map(|&pixel| ['.', 'O'][usize::from(pixel)]).collect())
        .collect()
}

#[test]
fn pictures_show_the_cells() {
    let folder = Folder::new();
    run(&format!("run 3o! -n 1 --cell-size 1 --fps 4 -o {}", folder.path("a.gif")), "").unwrap();
    let mut frames = gif::Decoder::new(File::open(folder.path("a.gif")).unwrap()).unwrap();
    for expected in [".....|.....|.OOO.|.....|.....", ".....|..O..|..O..|..O..|....."] {
        let frame = frames.read_next_frame().unwrap().unwrap();
        assert_eq!((drawn(&frame.buffer, 5).join("|").as_str(), frame.delay), (expected, 25));
    }
    assert!(frames.read_next_frame().unwrap().is_none());
    assert!(
        run(&format!("run glider -n 99999 -o {}", folder.path("a.gif")), "")
            .unwrap_err()
            .contains("--stride")
    );

    let picture = |words: &str| {
        assert_eq!(run(&format!("{words} -o {}", folder.path("a.png")), "").unwrap(), "");
        let mut reader =
            png::Decoder::new(BufReader::new(File::open(folder.path("a.png")).unwrap()))
                .read_info()
                .unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        let width = reader.next_frame(&mut pixels).unwrap().width;
        drawn(&pixels, width as usize)
    };
    assert_eq!(
        picture("run 3o! -n 1 --cell-size 2 --viewport 0,1,3,2"),
        ["..OO..", "..OO..", "......", "......"]
    );
    assert!((4096..=8193).contains(&picture("run gosper-gun -n 1000000000").len()));
}

#[test]
fn populations_are_csv_and_patterns_may_be_arguments() {
    let folder = Folder::new();
    let expected = "generation,population\n0,5\n1,6\n2,7\n";
    assert_eq!(run("run b2o$2o$bo! -n 2 --populations -", "").unwrap(), expected);
    run(&format!("run r-pentomino -n 2 --populations {}", folder.path("p.csv")), "").unwrap();
    assert_eq!(folder.read("p.csv"), expected);
    assert!(run("analyze xq4_153", "").unwrap().starts_with("It moves"));
    assert!(run("analyze xq4_153.rle", "").unwrap_err().contains("No such file"));
}

#[test]
fn credits_survive_each_conversion() {
    let folder = Folder::new();
    fs::write(
        folder.path("a.rle"),
        "#N Trio\r\n#O Some Ône\r\n#C Found in 1970.\r\nx = 3, y = 1\r\n3o!",
    )
    .unwrap();
    for pair in ["a.rle", "b.mc.gz", "c.cells", "d.rle", "e.lif"].windows(2) {
        run(&format!("run {} -n 2 -o {}", folder.path(pair[0]), folder.path(pair[1])), "").unwrap();
    }
    assert!(folder.read("d.rle").contains("\n#N Trio\n#O Some Ône\n#C Found in 1970.\nx = 3"));
    assert!(run(&format!("analyze {}", folder.path("e.lif")), "").unwrap().contains("period 2"));
    assert!(folder.read("e.lif").contains("#D Some Ône"));
}

#[test]
fn an_output_keeps_its_link_and_its_mode_and_outlasts_a_closed_pipe() {
    let folder = Folder::new();
    fs::write(folder.path("real.rle"), "").unwrap();
    fs::set_permissions(folder.path("real.rle"), PermissionsExt::from_mode(0o600)).unwrap();
    symlink("real.rle", folder.path("link.rle")).unwrap();
    let words = ["run", "glider", "-n", "100000", "--json", "-o", &folder.path("link.rle")];
    let mut child = command().args(words).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(child.wait().unwrap().success());
    assert!(folder.read("real.rle").contains("Gen=100000"));
    assert_eq!(fs::metadata(folder.path("real.rle")).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(fs::read_link(folder.path("link.rle")).is_ok() && folder.count() == 2);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_signal_ends_a_command_that_is_stuck_or_writing_and_leaves_no_file() {
    let folder = Folder::new();
    let writing = format!(
        "run --soup 900x900 --rule B2/S -n 999999999 --populations {}",
        folder.path("p.csv")
    );
    let packing = format!("run --soup 9000x9000 -n 0 -o {}", folder.path("big.csv.gz"));
    for (words, signal) in [
        ("run glider", Signal::INT),
        ("run glider", Signal::TERM),
        (&writing, Signal::INT),
        (&packing, Signal::TERM),
    ] {
        let mut child = command().args(words.split(' ')).stdout(Stdio::piped()).spawn().unwrap();
        let proc = std::path::PathBuf::from(format!("/proc/{}", child.id()));
        let has_a_file_open = || {
            let mut targets = fs::read_dir(proc.join("fd"))
                .unwrap()
                .flatten()
                .flat_map(|fd| fs::read_link(fd.path()));
            targets.any(|target| target.starts_with(folder.path("")))
        };
        let has_cells_to_pack = || process::memory_of(child.id(), "VmHWM") > Some(80 << 20);
        let has_filled_the_pipe =
            || rustix::io::ioctl_fionread(child.stdout.as_ref().unwrap()).unwrap() > 32 << 10;
        eventually("the output to begin", async || {
            (has_a_file_open() || has_filled_the_pipe() || has_cells_to_pack()).then_some(())
        })
        .await;
        kill_process(Pid::from_child(&child), signal).unwrap();
        let status = eventually("the command to end", async || child.try_wait().unwrap()).await;
        assert_eq!((status.code(), folder.count()), (Some(130), 0), "{words}");
    }
}

#[test]
fn a_session_is_saved_as_it_stands() {
    let folder = Folder::new();
    let session = |words: &str| {
        run(&format!("session {words} --store {}", folder.path("store")), "").unwrap()
    };
    session("create a --soup 30x20 --topology torus --paused");
    session("step a -n 7");
    session(&format!("show a -o {}", folder.path("a.rle")));
    run(&format!("run --soup 30x20 --topology torus -n 7 -o {}", folder.path("b.rle")), "")
        .unwrap();
    assert_eq!(folder.read("a.rle"), folder.read("b.rle"));
}

#[test]
fn a_viewport_crops_every_kind_of_file() {
    let folder = Folder::new();
    for name in ["crop.rle", "crop.mc", "crop.cells", "crop.lif", "crop.json", "crop.csv"] {
        let path = folder.path(name);
        assert_eq!(
            run(&format!("run gosper-gun -n 0 --viewport 0,0,5,9 -o {path}"), "").unwrap(),
            ""
        );
        assert_eq!(
            run(&format!("run {path} -n 0 --encoding none"), "").unwrap(),
            "generation 0, population 4\n",
            "{name}"
        );
    }
}
