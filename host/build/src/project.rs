//! A folder of one operator's source.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::error::{Result, at};
use crate::stamp::Stamp;
use crate::{Error, Language, sdk, tools};

/// A folder of one operator's source.
#[derive(Debug)]
pub struct Project {
    folder: PathBuf,
    language: &'static Language,
}

impl Project {
    /// The name of the component that a project is built into.
    pub const COMPONENT: &str = "operator.wasm";

    /// The project in a folder, whose files tell its language.
    pub fn open(folder: &Path) -> Result<Self> {
        let absolute = folder.canonicalize().map_err(at(folder))?;
        let mut found = Language::ALL.iter().filter_map(|&language| {
            Some((language, *language.markers.iter().find(|marker| absolute.join(marker).is_file())?))
        });
        match (found.next(), found.next()) {
            (Some((language, _)), None) => Ok(Self { folder: absolute.clone(), language }),
            (Some((_, one)), Some((_, other))) => {
                Err(Error::TwoProjects { folder: folder.to_owned(), markers: [one, other] })
            }
            (None, _) => Err(Error::NoProject(folder.to_owned())),
        }
    }

    /// The project that a component is built from, if it lies in one.
    pub fn of_component(component: &Path) -> Option<Self> {
        let component = std::path::absolute(component).ok().filter(|path| path.ends_with(Self::COMPONENT))?;
        Self::open(component.parent()?).ok()
    }

    /// The folder, as an absolute path.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether the component is missing, or was built from other source than the folder has now.
    pub fn is_stale(&self) -> Result<bool> {
        let component = self.folder.join(Self::COMPONENT);
        match Stamp::of_component(&component) {
            Some(built_from) => Ok(built_from != Stamp::of_sources(&self.folder, self.language)?),
            None => Ok(!component.exists()),
        }
    }

    /// Whether the project was started or built where it is. A build runs outside the sandbox, so one that came from
    /// elsewhere should be built only when the user asks.
    pub fn is_set_up(&self) -> bool {
        std::fs::read(self.origin()).is_ok_and(|origin| origin == self.folder.as_os_str().as_encoded_bytes())
    }

    /// Compiles the source, and gives the path of the component. The tools' messages go to standard error.
    pub fn build(&self) -> Result<PathBuf> {
        let _lock = tools::lock(&self.build_folder())?;
        self.set_up()?;
        // Taken first, so that an edit during the build leaves the component stale.
        let stamp = Stamp::of_sources(&self.folder, self.language)?;
        let mut component = (self.language.compile)(self)?;
        stamp.append_to(&mut component);

        // A job that is starting must not see half a file.
        let path = self.folder.join(Self::COMPONENT);
        let file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(&self.folder);
        let mut file = file.map_err(at(&self.folder))?;
        file.write_all(&component).map_err(at(&path))?;
        file.persist(&path).map_err(|error| at(&path)(error.error))?;
        Ok(path)
    }

    pub(crate) fn set_up(&self) -> Result<()> {
        tools::write(&self.build_folder().join(".gitignore"), b"*\n")?;
        tools::write(&self.origin(), self.folder.as_os_str().as_encoded_bytes())?;
        sdk::unpack(self.language, &self.sdk_folder())?;
        (self.language.prepare)(self)
    }

    /// Holds all that a build needs and makes, but for the component.
    pub(crate) fn build_folder(&self) -> PathBuf {
        self.folder.join(".weir-build")
    }

    /// Holds `guest-sdk/LANGUAGE` and `wit`, as weir's repository does.
    pub(crate) fn sdk_folder(&self) -> PathBuf {
        self.build_folder().join("sdk")
    }

    fn origin(&self) -> PathBuf {
        self.build_folder().join("origin")
    }
}
