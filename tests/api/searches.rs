//! The file that `lifestream search` keeps.

use std::fs;
use std::io::{BufRead, BufReader};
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

#[test]
fn files_merge_into_that_of_one_search_and_never_count_a_soup_twice() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    let search = |name: &str, flags: &str| {
        run(&format!("search --csv {} --seed-prefix {flags}", path(name)), "").map(|_| path(name))
    };
    let merge = |files: &[&str], name: &str| {
        run(&format!("search --merge {} --csv {}", files.join(" "), path(name)), "")
            .map(|_| path(name))
    };
    let [first, second, third, whole, foreign, inside, high_life] = [
        "a -n 30",
        "a -n 30 --first-index 30",
        "a -n 30 --first-index 60",
        "a -n 90",
        "b -n 5",
        "a1 -n 3",
        "c -n 3 --rule B36/S23",
    ]
    .map(|flags| search(&flags.replace([' ', '/'], ""), flags).unwrap());
    let read = |path: &str| fs::read_to_string(path).unwrap();

    assert_eq!(read(&merge(&[&first, &second, &third], "all").unwrap()), read(&whole));

    let mixed = merge(&[&first, &third, &foreign], "mixed").unwrap();
    let before = read(&mixed);
    for (files, words) in [
        ([&*mixed, &third], "the soup a60 would count twice"),
        ([&first, &inside], "the soup a10 would count twice"),
        ([&first, &high_life], "it is a census of 'B36/S23'"),
        ([&first, &path("missing")], "missing or empty"),
        ([&first, &second], "it has other soups"),
    ] {
        let refusal = merge(&files, "mixed").unwrap_err();
        assert!(refusal.contains(words), "{refusal}");
    }
    assert!(search("mixed", "a -n 61").unwrap_err().contains("the soup a60 would count twice"));
    assert_eq!(read(&mixed), before);

    // Filling the gap gives the counts of the whole range and the foreign one.
    search("mixed", "a -n 60").unwrap();
    let counts = |path: &str| {
        Vec::from_iter(read(path).lines().map(|row| row.split(',').take(3).collect::<String>()))
    };
    assert_eq!(counts(&mixed), counts(&merge(&[&whole, &foreign], "expected").unwrap()));
}

#[test]
fn a_rare_find_is_told_while_the_search_goes_on() {
    let words = "search --seed-prefix m_ --first-index 8700";
    let mut child = command().args(words.split(' ')).stderr(Stdio::piped()).spawn().unwrap();
    let first = BufReader::new(child.stderr.take().unwrap()).lines().next();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(first.unwrap().unwrap(), "Found block-laying switch engine in m_8756");
}
