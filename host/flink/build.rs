//! Links the library so that it can share a process with a JVM.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed=ROCKSDB_LIB_DIR");
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // The JVM unloads a library with its class loader, but this one's threads and signal handlers stay.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
    // A JVM has the system's libstdc++ loaded, which is too old for a prebuilt RocksDB, and Flink brings a RocksDB of
    // its own. So these linker scripts take the place of the two shared libraries, and link both in privately.
    if env::var_os("ROCKSDB_LIB_DIR").is_some_and(|folder| Path::new(&folder).join("librocksdb.a").exists()) {
        let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
        let rocksdb = "GROUP(-l:librocksdb.a -l:libstdc++.a -lsnappy -llz4 -lzstd -l:libz.so.1)";
        fs::write(folder.join("librocksdb.so"), rocksdb)?;
        fs::write(folder.join("libstdc++.so"), "GROUP(-l:libstdc++.a)")?;
        println!("cargo::rustc-link-search=native={}", folder.display());
    }
    Ok(())
}
