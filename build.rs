//! The page is embedded, and the names of its files change with their contents. So cargo must
//! watch the whole folder.

fn main() {
    println!("cargo::rerun-if-changed=web/dist");
}
