//! The data folder, the tenants in it, and who may act for them.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use weir_operator::Runtime;
use weir_state::Backend;

use crate::access::{self, Token};
use crate::compiler::Compiler;
use crate::durable::{self, blocking};
use crate::error::check_name;
use crate::model::{NewTenant, Scope, TokenInfo};
use crate::tenant::{Record, Tenant};
use crate::{Error, Kind, Listener, Result, api, lock, upkeep};

/// How a server is set up.
pub struct Settings {
    /// Holds all that it knows. It is created if need be.
    pub data_folder: PathBuf,
    /// The memory that all RocksDB instances share.
    pub rocksdb_memory_bytes: usize,
    /// A program and its first arguments, which calls [`compile_within_limits`](crate::compile_within_limits).
    pub compiler: Vec<OsString>,
    /// Whether to replace the admin's token.
    pub renews_admin_token: bool,
}

/// What all tenants share.
pub(crate) struct Host {
    folder: PathBuf,
    pub runtime: Runtime,
    pub compiler: Compiler,
    pub rocksdb: Backend,
}

impl Host {
    pub fn tenants_folder(&self) -> PathBuf {
        self.folder.join("tenants")
    }
}

/// Whose a token is.
#[derive(Clone)]
pub(crate) enum Bearer {
    Admin,
    Tenant(Arc<Tenant>, Scope),
}

/// Many tenants and their jobs.
pub struct Server {
    pub(crate) host: Arc<Host>,
    tenants: Mutex<BTreeMap<String, Arc<Tenant>>>,
    /// By the hashes of their tokens.
    bearers: Mutex<HashMap<String, Bearer>>,
    /// Held while a tenant or its record is changed, which is only ever done off the tasks' threads.
    changing: Mutex<()>,
    _folder_lock: File,
}

impl Server {
    /// The file in the data folder that the first start writes the admin's token to.
    pub const ADMIN_TOKEN_FILE: &str = "admin-token";

    /// Takes the data folder and reads it. It blocks, and starts no job.
    pub fn open(settings: Settings) -> Result<Arc<Self>> {
        let (folder, folder_lock) = take_folder(&settings.data_folder)?;
        prepare_process();

        let record = folder.join("server.json");
        let admin = match durable::read_json::<Token>(&record)?.filter(|_| !settings.renews_admin_token) {
            Some(token) => token,
            None => {
                let (token, secret) = Token::issue(Scope::Full);
                durable::write(&folder.join(Self::ADMIN_TOKEN_FILE), format!("{secret}\n").as_bytes())?;
                durable::write_json(&record, &token).map(|()| token)?
            }
        };
        let cache = folder.join("compiled");
        let host = Arc::new(Host {
            runtime: Runtime::new(Some(&cache)).map_err(|error| Kind::Internal.because(error.to_string()))?,
            compiler: Compiler::new(settings.compiler, cache),
            rocksdb: Backend::rocksdb(&folder, settings.rocksdb_memory_bytes),
            folder,
        });
        let bearers = Mutex::new([(admin.hash, Bearer::Admin)].into());
        let server =
            Self { host, tenants: Mutex::default(), bearers, changing: Mutex::default(), _folder_lock: folder_lock };
        durable::sweep(&server.host.tenants_folder())?;
        for (name, _) in durable::entries(&server.host.tenants_folder())? {
            match Tenant::open(&server.host, &name) {
                Ok(tenant) => tenant.iter().for_each(|tenant| server.admit(tenant, &[])),
                Err(error) => tracing::error!(tenant = name, %error, "a tenant is left out"),
            }
        }
        Ok(Arc::new(server))
    }

    /// Resumes every job and answers requests until `shutdown` is ready. Then it stops each job with a checkpoint.
    pub async fn serve(self: Arc<Self>, listener: Listener, shutdown: impl Future<Output = ()>) {
        let jobs = || self.tenants().into_iter().flat_map(|tenant| tenant.jobs());
        for job in jobs() {
            job.resume().await;
        }
        tokio::select! {
            () = shutdown => {}
            () = listener.serve(api::router(Arc::clone(&self))) => {}
            () = upkeep::run(&self) => {}
        }
        join_all(jobs().map(async |job| job.shut_down().await)).await;
    }

    pub(crate) fn bearer(&self, secret: &str) -> Option<Bearer> {
        let hash = access::hash(secret);
        lock(&self.bearers).get(&hash).cloned()
    }

    pub(crate) fn tenants(&self) -> Vec<Arc<Tenant>> {
        lock(&self.tenants).values().cloned().collect()
    }

    pub(crate) fn tenant(&self, name: &str) -> Result<Arc<Tenant>> {
        let found = lock(&self.tenants).get(name).cloned();
        found.ok_or_else(|| Kind::NotFound.because(format!("there is no tenant `{name}`")))
    }

    /// Gives the tenant's first token.
    pub(crate) async fn create_tenant(self: Arc<Self>, NewTenant { name, quotas }: NewTenant) -> Result<TokenInfo> {
        check_name("tenant", &name)?;
        blocking(move || {
            let _changing = lock(&self.changing);
            let (token, secret) = Token::issue(Scope::Full);
            let record = Record { quotas, tokens: vec![token.clone()], ..Record::default() };
            self.admit(&Tenant::create(&self.host, &name, record)?, &[]);
            tracing::info!(tenant = name, "a tenant has been created");
            Ok(token.info(Some(secret)))
        })
        .await
    }

    /// Changes a tenant's record, durably.
    pub(crate) async fn change_tenant<T: Send + 'static>(
        self: Arc<Self>,
        tenant: Arc<Tenant>,
        change: impl FnOnce(&mut Record) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        blocking(move || {
            let _changing = lock(&self.changing);
            self.check_present(&tenant)?;
            let mut record = tenant.record();
            let (old_tokens, outcome) = (record.tokens.clone(), change(&mut record)?);
            tenant.replace_record(record)?;
            self.admit(&tenant, &old_tokens);
            Ok(outcome)
        })
        .await
    }

    /// Deletes a tenant that has no jobs, with all its files.
    pub(crate) async fn delete_tenant(self: Arc<Self>, tenant: Arc<Tenant>) -> Result<()> {
        blocking(move || {
            let mut takes_jobs = tenant.takes_jobs.blocking_lock();
            let _changing = lock(&self.changing);
            self.check_present(&tenant)?;
            if let Some(job) = tenant.jobs().first() {
                return Err(
                    Kind::Conflict.because(format!("it still has jobs, such as `{}`; delete them first", job.name))
                );
            }
            durable::remove_folder(&tenant.folder)?;
            *takes_jobs = false;
            lock(&self.tenants).remove(&tenant.name);
            tenant.record().tokens.iter().for_each(|token| drop(lock(&self.bearers).remove(&token.hash)));
            tracing::info!(tenant = tenant.name, "a tenant has been deleted");
            Ok(())
        })
        .await
    }

    /// A request may still hold a tenant that has been deleted, and whose name another has taken.
    fn check_present(&self, tenant: &Arc<Tenant>) -> Result<()> {
        let is_present = Arc::ptr_eq(&self.tenant(&tenant.name)?, tenant);
        is_present.then_some(()).ok_or_else(|| Kind::NotFound.because("the tenant has been deleted"))
    }

    /// Makes a tenant known, with the tokens that it has now in place of the old ones.
    fn admit(&self, tenant: &Arc<Tenant>, old_tokens: &[Token]) {
        lock(&self.tenants).insert(tenant.name.clone(), Arc::clone(tenant));
        let (tokens, mut bearers) = (tenant.record().tokens, lock(&self.bearers));
        old_tokens.iter().for_each(|token| drop(bearers.remove(&token.hash)));
        bearers.extend(tokens.into_iter().map(|token| (token.hash, Bearer::Tenant(Arc::clone(tenant), token.scope))));
    }
}

/// Fits the process for thousands of small jobs. Where that is refused, it only holds fewer.
fn prepare_process() {
    // A job keeps a few files open, and the usual soft limit would do for a hundred or so.
    let most_files = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most_files, maximum: most_files }).ok();
    // Each thread allocates from pages of its own. Huge ones would take three times the memory.
    #[cfg(target_os = "linux")]
    rustix::thread::disable_transparent_huge_pages(true).ok();
}

/// The folder's real path, and a lock that keeps other servers out of it.
fn take_folder(path: &std::path::Path) -> Result<(PathBuf, File)> {
    let unusable = |problem: &dyn std::fmt::Display| Kind::Internal.because(format!("{}: {problem}", path.display()));
    let created = fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
    let folder = created.and_then(|()| path.canonicalize()).map_err(|cause| unusable(&cause))?;
    let lock = File::open(&folder).map_err(Error::at(&folder))?;
    match lock.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Err(unusable(&"another server is using it")),
        Err(TryLockError::Error(cause)) => return Err(unusable(&cause)),
    }
    // The folder itself may have been made by someone else, for all to read.
    let tenants = folder.join("tenants");
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&tenants).map_err(Error::at(&tenants))?;
    Ok((folder, lock))
}
