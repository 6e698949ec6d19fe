//! The file that `lifestream search` keeps.

use std::fs;
use std::process::Stdio;

use crate::cli::run;
use crate::common::process::command;
use crate::common::*;

#[tokio::test]
async fn a_killed_search_goes_on_to_the_file_of_an_unbroken_one() {
    let folder = tempfile::tempdir().unwrap();
    let [broken, whole] =
        ["broken", "whole"].map(|name| folder.path().join(name).display().to_string());
    let mut child =
        command().args(["search", "--csv", &broken]).stderr(Stdio::null()).spawn().unwrap();
    let saved = eventually("the first save", async || fs::read(&broken).ok()).await;
    child.kill().and_then(|()| child.wait()).unwrap();

    let row = csv::Reader::from_reader(&saved[..]).records().next().unwrap().unwrap();
    let (prefix, count) = (&row[4], row[8].parse::<u64>().unwrap() + 200);
    let count = count.max(
        csv::Reader::from_path(&broken).unwrap().records().next().unwrap().unwrap()[8]
            .parse()
            .unwrap(),
    );
    run(&format!("search --csv {broken} --count {count}"), "").unwrap();
    run(&format!("search --csv {whole} --count {count} --seed-prefix {prefix}"), "").unwrap();
    let contents = fs::read_to_string(&whole).unwrap();
    assert!(
        contents.starts_with("apgcode,name,count,first_seed,")
            && contents.contains("\nxs4_33,block,")
    );
    assert_eq!(fs::read_to_string(&broken).unwrap(), contents);

    for (flags, words) in [
        ("--seed-prefix other", "another search"),
        ("--rule B36/S23", "another search"),
        ("--count 1", "over --count"),
    ] {
        assert!(run(&format!("search --csv {whole} {flags}"), "").unwrap_err().contains(words));
    }
    assert_eq!(fs::read_to_string(&whole).unwrap(), contents);
    fs::write(&whole, "apgcode,name,count,first_seed\n").unwrap();
    assert!(run(&format!("search --csv {whole}"), "").unwrap_err().contains("not a census"));
}

#[test]
fn a_seed_prefix_stays_text() {
    let search = |prefix: &str, more: &[&str]| {
        let output = command()
            .args(["search", "-n", "2", "--seed-prefix", prefix])
            .args(more)
            .output()
            .unwrap();
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    assert!(search("=1+1", &["--csv", "-"])[0].contains(",'=1+10,"));
    assert!(search("a\tb", &["--csv", "-"])[0].contains(",a\tb0,"));
    for text in search("a\nb", &[]) {
        assert!(text.contains(r"$'a\x0ab") && !text.contains("a\nb"), "{text}");
    }
}
