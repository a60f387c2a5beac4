//! Variables, in layers: a branch writes to its own layer, so that it costs what it changes, not what is in scope.

use std::collections::{HashMap, HashSet};

use super::value::Value;

pub type Layer<'a> = HashMap<&'a str, Value<'a>>;

/// The module's own layer is at the bottom.
pub struct Variables<'a>(Vec<Layer<'a>>);

impl<'a> Variables<'a> {
    pub fn new() -> Self {
        Self(vec![Layer::new()])
    }

    pub fn get(&self, name: &str) -> Option<&Value<'a>> {
        self.0.iter().rev().find_map(|layer| layer.get(name))
    }

    pub fn set(&mut self, name: &'a str, value: Value<'a>) {
        if let Some(layer) = self.0.last_mut() {
            layer.insert(name, value);
        }
    }

    pub fn height(&self) -> usize {
        self.0.len()
    }

    pub fn push(&mut self) {
        self.0.push(Layer::new());
    }

    pub fn pop(&mut self) -> Layer<'a> {
        self.0.pop().unwrap_or_default()
    }

    /// All that was written above `height`.
    pub fn written_since(&self, height: usize) -> Layer<'a> {
        self.0.iter().skip(height).flatten().map(|(name, value)| (*name, value.clone())).collect()
    }

    /// Hides all but the module's variables, until they are given to `restore`.
    pub fn hide_locals(&mut self) -> Vec<Layer<'a>> {
        self.0.split_off(1)
    }

    pub fn restore(&mut self, locals: Vec<Layer<'a>>) {
        self.0.extend(locals);
    }

    /// Continues after alternative paths, each given by what it wrote.
    pub fn merge(&mut self, paths: Vec<Layer<'a>>) {
        let count = paths.len();
        let mut merged: HashMap<&str, (usize, Value)> = HashMap::new();
        for (name, value) in paths.into_iter().flatten() {
            let entry = match merged.remove(name) {
                Some((writers, earlier)) => (writers + 1, earlier.join(&value)),
                None => (1, value),
            };
            merged.insert(name, entry);
        }
        for (name, (writers, value)) in merged {
            let value = match self.get(name) {
                Some(before) if writers < count => value.join(before),
                _ => value,
            };
            self.set(name, value);
        }
    }

    /// The present values of `names`, to set again where an inner variable of the same name ends.
    pub fn shadowed(&self, names: Vec<&'a str>) -> Vec<(&'a str, Value<'a>)> {
        let names: HashSet<&str> = names.into_iter().collect();
        names.into_iter().filter_map(|name| Some((name, self.get(name)?.clone()))).collect()
    }
}
