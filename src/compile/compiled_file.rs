//! All that one build of a file gave.

use super::{describe::Module, lookup::Symbols};
use crate::base::Result;
use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

/// One module, or one for each of the [parts](super::parts) in which a large file was compiled.
pub(crate) struct CompiledFile {
    modules: Vec<Arc<Module>>,
    index: OnceLock<Result<Index>>,
}

/// The kernels of all the modules.
struct Index {
    symbols: Symbols,
    owners: HashMap<String, Arc<Module>>,
}

impl CompiledFile {
    pub(super) fn new(modules: impl IntoIterator<Item = Module>) -> Self {
        Self { modules: modules.into_iter().map(Arc::new).collect(), index: OnceLock::new() }
    }

    /// The library of a file that was built for a call.
    pub(super) fn library(&self) -> Arc<[u8]> {
        self.modules.first().map(|module| module.library.clone()).unwrap_or_default()
    }

    pub(super) fn symbols(&self) -> Result<Vec<&str>> {
        Ok(self.index()?.symbols.all())
    }

    /// The module and symbol of the kernel `name`, or of that template's only instance.
    pub(super) fn find(&self, name: &str) -> Result<Option<(Arc<Module>, String)>> {
        let index = self.index()?;
        Ok(index.symbols.find(name)?.and_then(|symbol| index.with_owner(symbol)))
    }

    /// The module and symbol of the instance that the compiler was asked for, if that is a kernel.
    pub(super) fn instance(&self) -> Result<Option<(Arc<Module>, String)>> {
        let index = self.index()?;
        Ok(self.modules.iter().find_map(|module| index.with_owner(module.instance.as_ref()?)))
    }

    fn index(&self) -> Result<&Index> {
        let read = || {
            let (mut symbols, mut owners) = (Vec::new(), HashMap::new());
            for module in &self.modules {
                let kernels = module.kernels()?;
                owners.extend(kernels.iter().map(|symbol| (symbol.to_string(), module.clone())));
                symbols.extend(kernels);
            }
            Ok(Index { symbols: Symbols::new(&symbols), owners })
        };
        self.index.get_or_init(read).as_ref().map_err(Clone::clone)
    }
}

impl Index {
    fn with_owner(&self, symbol: &str) -> Option<(Arc<Module>, String)> {
        Some((self.owners.get(symbol)?.clone(), symbol.to_owned()))
    }
}
