//! Has the SDKs embedded again when a file is added to them, which the compiler alone does not notice.

fn main() {
    println!("cargo::rerun-if-changed=../../guest-sdk");
    println!("cargo::rerun-if-changed=../../wit");
}
