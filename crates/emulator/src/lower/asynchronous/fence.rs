//! The fences that concern proxies and `mbarrier`s.

use super::take_all;
use crate::lower::routine::{Lowering, exactly, needed};
use crate::lower::{LowerError, LowerResult};
use crate::program::{Action, AsyncOp, Proxy, Scope};
use crate::ptx::{Modifiers, Operand};

const SCOPES: [&str; 4] = ["cta", "cluster", "gpu", "sys"];
const RESTRICTIONS: [&str; 2] = ["sync_restrict::shared::cta", "sync_restrict::shared::cluster"];

impl<'a, 'm: 'a> Lowering<'a, 'm> {
    /// `None` leaves the rest of the instruction to be lowered as an ordinary fence.
    pub(super) fn asynchronous_fence(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Option<LowerResult> {
        if modifiers.take("proxy") {
            return Some(self.proxy_fence(modifiers, operands));
        }
        if modifiers.take("mbarrier_init") {
            take_all(modifiers, &["release", "cluster"]);
            self.emit_async(AsyncOp::InitFence);
            return Some(Ok(()));
        }
        let only_releases = modifiers.clone().take("release");
        if self.builder.program.has_async_ops && !only_releases {
            self.emit_async(AsyncOp::AcquireFence);
        }
        modifiers.take_any(&RESTRICTIONS)?;
        take_all(modifiers, &["acquire", "release", "cluster"]);
        self.emit(if only_releases { Action::Fence(Scope::Cluster) } else { Action::Nothing });
        Some(Ok(()))
    }

    fn proxy_fence(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> LowerResult {
        let order = modifiers.take_any(&["acquire", "release"]);
        modifiers.take_any(&SCOPES);
        let proxies: &[Proxy] = match needed(modifiers.take_with(Some))? {
            "async" => match modifiers.take_any(&["global", "shared::cta", "shared::cluster"]) {
                Some("global") => &[Proxy::AsyncGlobal],
                Some(_) => &[Proxy::AsyncShared],
                None => &[Proxy::AsyncShared, Proxy::AsyncGlobal],
            },
            "async::generic" if modifiers.take_any(&RESTRICTIONS).is_some() => &[Proxy::AsyncShared],
            "tensormap::generic" => return self.tensor_map_fence(order == Some("acquire"), operands),
            // No two addresses here are aliases.
            "alias" => &[],
            _ => return Err(LowerError::Unsupported),
        };
        if proxies.is_empty() {
            self.emit(Action::Nothing);
        }
        proxies.iter().for_each(|&proxy| self.emit_async(AsyncOp::ProxyFence(proxy)));
        Ok(())
    }

    fn tensor_map_fence(&mut self, acquires: bool, operands: &[Operand]) -> LowerResult {
        let operation = if acquires {
            let [map, _size] = exactly(operands)?;
            AsyncOp::AcquireMap(self.address(map, None)?)
        } else {
            AsyncOp::ReleaseMaps
        };
        self.emit_async(operation);
        Ok(())
    }
}
