//! How a host starts sayso: by an absolute path that will still work next month.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::computer::{programs, variable};
use crate::{Computer, Error, files};

pub(crate) struct Launcher {
    pub program: String,
    /// sayso's folder, where variables that a host would not pass on have chosen it.
    pub home: Option<String>,
    /// The running program, where `program` is to be a copy of it.
    pub copy_of: Option<PathBuf>,
}

impl Launcher {
    pub fn choose(computer: &Computer, given: Option<&Path>) -> Result<Self, Error> {
        let running = env::current_exe().and_then(fs::canonicalize).map_err(Error::at(Path::new("sayso")))?;
        // A link on the path outlives the versioned folder that it points into.
        let on_path = programs("sayso").into_iter().filter(|link| files::real(link) == running);
        let lasting = on_path.chain([running.clone()]).find(|path| lasts(path));
        let (program, copy_of) = match (given, lasting) {
            (Some(given), _) => (computer.project.join(given), None),
            (None, Some(lasting)) => (lasting, None),
            (None, None) => (copy_path(computer), Some(running)),
        };
        let original = copy_of.as_ref().unwrap_or(&program);
        if !original.is_file() || !is_sayso(&original.to_string_lossy()) {
            return Err(Error::Other(format!(
                "{} is not the sayso program; name it with --program",
                original.display()
            )));
        }
        let is_chosen = ["SAYSO_HOME", "XDG_CONFIG_HOME"].iter().any(|name| variable(name).is_some());
        Ok(Self {
            home: is_chosen.then(|| text(&computer.sayso_home)).transpose()?,
            copy_of: copy_of.filter(|running| !same_content(running, &program)),
            program: text(&program)?,
        })
    }

    pub fn install_copy(&self) -> Result<(), Error> {
        let Some(running) = &self.copy_of else { return Ok(()) };
        let source = File::open(running).map_err(Error::at(running))?;
        let mode = source.metadata().map_err(Error::at(running))?.permissions();
        files::replace(Path::new(&self.program), source, Some(mode))
    }
}

pub(crate) fn copy_path(computer: &Computer) -> PathBuf {
    computer.sayso_home.join("bin").join(format!("sayso{}", env::consts::EXE_SUFFIX))
}

/// Whether agents have a copy that `sayso init` would replace, as after an upgrade.
pub(crate) fn is_copy_stale(computer: &Computer) -> bool {
    copy_path(computer).exists() && Launcher::choose(computer, None).is_ok_and(|launcher| launcher.copy_of.is_some())
}

pub(crate) fn is_sayso(program: &str) -> bool {
    let name = program.rsplit(['/', '\\']).next().unwrap_or(program);
    name.strip_suffix(".exe").unwrap_or(name) == "sayso"
}

/// False in the caches of uvx, pipx, npx and their kin, in build folders and in a project's packages: all get emptied.
fn lasts(program: &Path) -> bool {
    const EMPTIED: [&str; 7] = ["node_modules", "_npx", ".cache", "Caches", "cache", ".nvm", "fnm_multishells"];
    !program.starts_with(env::temp_dir())
        && program.ancestors().skip(1).all(|folder| {
            !EMPTIED.iter().any(|name| folder.ends_with(name))
                && !["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|marker| folder.join(marker).exists())
        })
}

fn same_content(one: &Path, other: &Path) -> bool {
    let digest = |path| Some(blake3::Hasher::new().update_reader(File::open(path).ok()?).ok()?.finalize());
    digest(other).is_some_and(|other| digest(one) == Some(other))
}

/// Hosts expand `$NAME` in their settings, and offer no way to escape it.
fn text(path: &Path) -> Result<String, Error> {
    let text = path.to_str().filter(|text| !text.contains('$'));
    let text = text.map(|text| text.strip_prefix(r"\\?\").unwrap_or(text).to_owned());
    text.ok_or_else(|| {
        Error::Other(format!("{} has a `$` or is not Unicode, so hosts would misread it", path.display()))
    })
}
