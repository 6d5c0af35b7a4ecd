# The toolchain that scripts/with-toolchain installs where micromamba is present.
# The RocksDB version must be the one that the `rocksdb` crate binds.
channels: [conda-forge]
dependencies:
  - rust=1.96.0
  - rust-std-wasm32-unknown-unknown=1.96.0
  - gxx_linux-64
  - sysroot_linux-64=2.28
  - libclang=22.1
  - rocksdb=11.8.1
  - openssl=3.6
  - make
