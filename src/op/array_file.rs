//! Arrays that come from NumPy or PyTorch.

use crate::{
    base::{Error, Result, reads},
    plan::{Array, BufferSpec, arrays},
    project::paths::Package,
};
use std::path::{Path, PathBuf};

/// An array in a `.npy`, `.npz` or `.safetensors` file, relative to the package root.
///
/// A path alone names a file's only array; [`entry`](Self::entry) picks one of several.
#[derive(Clone, Debug)]
pub struct ArrayFile {
    path: PathBuf,
    entry: Option<String>,
}

impl ArrayFile {
    /// The array called `name` in a `.npz` or `.safetensors` file.
    pub fn entry(path: impl AsRef<Path>, name: impl Into<String>) -> Self {
        Self { entry: Some(name.into()), ..path.into() }
    }

    /// Reads the array for a buffer. It must have the buffer's dimensions, those of size 1 aside, or be flat.
    pub(crate) fn read(&self, package: &Package, buffer: &BufferSpec) -> Result<Array> {
        let path = package.root().join(&self.path);
        reads::note(&path);
        let array = arrays::read(&path, self.entry.as_deref())?;
        let squeezed = |dims: &[usize]| dims.iter().copied().filter(|dim| *dim != 1).collect::<Vec<_>>();
        let (has, wants) = (squeezed(&array.dims), squeezed(buffer.dims()));
        let fits = has == wants || has.len().min(wants.len()) == 1;
        if fits && array.len() == buffer.values() && array.element.parts() == buffer.element.parts() {
            return Ok(Array { dims: buffer.dims().to_vec(), ..array });
        }
        let (file, name) = (self.path.display(), &buffer.name);
        Err(Error::usage(format!(
            "{file} holds {}{:?}, and `{name}` is {}{:?}",
            array.element,
            array.dims,
            buffer.element,
            buffer.dims()
        ))
        .next("list only the shape that the file was made for"))
    }
}

impl<P: AsRef<Path>> From<P> for ArrayFile {
    fn from(path: P) -> Self {
        Self { path: path.as_ref().to_owned(), entry: None }
    }
}
