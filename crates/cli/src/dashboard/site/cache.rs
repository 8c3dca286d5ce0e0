//! The last few answers to a costly question. A browser asks for its page several times a second.

use crate::output::clock;
use kernelgate_core::base::{Digest, Result};
use serde::Serialize;
use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

const KEPT: usize = 6;

/// A small cache that drops the entry that was used least recently.
pub struct Cache<V>(Mutex<VecDeque<(Digest, Arc<V>)>>);

impl<V> Default for Cache<V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<V> Cache<V> {
    /// `key` holds all that the answer depends on. An error is not kept.
    pub fn get(&self, key: &impl Serialize, find: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        if let Some(known) = self.known(key) {
            return Ok(known);
        }
        let found = Arc::new(find()?);
        let mut kept = lock(&self.0);
        kept.truncate(KEPT - 1);
        kept.push_front((Digest::of_json(key), found.clone()));
        Ok(found)
    }

    pub fn known(&self, key: &impl Serialize) -> Option<Arc<V>> {
        let (key, mut kept) = (Digest::of_json(key), lock(&self.0));
        let position = kept.iter().position(|(known, _)| *known == key)?;
        let entry = kept.remove(position)?;
        kept.push_front(entry.clone());
        Some(entry.1)
    }

    pub fn forget(&self) {
        lock(&self.0).clear();
    }
}

/// A part of a key that changes every few seconds, for what cannot be watched cheaply, such as git's answers.
pub fn lately() -> u64 {
    clock::now() / 3
}

/// One request that panics must not fail all that follow.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_used_longest_ago_goes_first() {
        let memo = Cache::default();
        (0..KEPT).for_each(|key| drop(memo.get(&key, || Ok(key))));
        assert_eq!(*memo.get(&0, || Ok(99)).unwrap(), 0);
        memo.get(&KEPT, || Ok(KEPT)).unwrap();
        assert_eq!([0, 1, 2].map(|key| memo.known(&key).is_some()), [true, false, true]);
    }
}
