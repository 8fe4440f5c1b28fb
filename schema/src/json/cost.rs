//! What a schema may cost to check against.
//!
//! The validator remembers its results for the targets of references, so recursion does not multiply the
//! work of deciding whether a value conforms. Saying why it does not is another matter: a failed `anyOf`
//! or `oneOf` gathers every error of every branch.

use std::collections::HashMap;

use jsonschema::json::{Array, JsonTextNode, Node, Object};
use serde_json::Value;
use snafu::ensure;

use crate::Result;
use crate::error::TooManyPassesSnafu;

/// About what an error takes besides its path.
const ERROR_BYTES: usize = 256;
/// The most memory that the errors of one value may take.
const MAX_EXPLANATION_BYTES: usize = 32 << 20;
const MAX_CHEAP_UNION: usize = 32;
const MAX_DEPTH: usize = 256;
const UNBOUNDED: usize = usize::MAX;
const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
const UNEVALUATED: [&str; 2] = ["unevaluatedProperties", "unevaluatedItems"];
/// The keywords whose schemas are checked a second time to learn what is unevaluated.
const RECHECKED: [&str; 5] = ["allOf", "anyOf", "oneOf", "if", "contains"];
const MAX_RECHECKS: usize = 8;

/// Refuses a schema whose work doubles at too many levels with no reference between them.
pub(super) fn check_passes(root: &Value) -> Result<()> {
    ensure!(rechecks(root) <= MAX_RECHECKS, TooManyPassesSnafu { limit: MAX_RECHECKS });
    Ok(())
}

fn rechecks(part: &Value) -> usize {
    let has = |keyword: &&str| part.get(keyword).is_some();
    let own = UNEVALUATED.iter().any(has) && RECHECKED.iter().any(has);
    usize::from(own) + children(part).map(rechecks).max().unwrap_or(0)
}

#[derive(Default)]
pub(super) struct Cost {
    /// The size of the largest union once its references are followed, which bounds the errors that it
    /// has for one part of a value.
    union: usize,
    has_references_or_patterns: bool,
    rechecks: usize,
}

impl Cost {
    pub fn new(root: &Value) -> Self {
        let (mut cost, mut unions, mut rebased) = (Self::default(), Vec::new(), false);
        let mut pending = vec![root];
        while let Some(part) = pending.pop() {
            let has_text = |keyword: &&str| part[*keyword].is_string();
            cost.has_references_or_patterns |=
                REFERENCES.iter().chain(&["pattern"]).any(has_text) || part["patternProperties"].is_object();
            rebased |= !std::ptr::eq(part, root) && ["$id", "id"].iter().any(has_text);
            unions.extend([&part["anyOf"], &part["oneOf"]].into_iter().filter(|union| union.is_array()));
            pending.extend(children(part));
        }
        let mut sizes = Sizes { root: Some(root).filter(|_| !rebased), known: HashMap::new() };
        cost.union = unions.into_iter().map(|union| sizes.of(union, 0)).max().unwrap_or(0);
        cost.rechecks = rechecks(root);
        cost
    }

    pub fn is_cheap(&self) -> bool {
        !self.has_references_or_patterns && self.rechecks == 0 && self.union <= MAX_CHEAP_UNION
    }

    /// Whether the validator may be asked what is wrong with `value`.
    pub fn can_explain(&self, value: JsonTextNode) -> bool {
        self.union == 0 || self.union.saturating_mul(error_bytes(value, 0)) <= MAX_EXPLANATION_BYTES
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|map| map.values()))
}

/// The memory for one error at each part of `value`, whose own path has `path` bytes.
fn error_bytes(value: JsonTextNode, path: usize) -> usize {
    let members = value.as_object().into_iter().flat_map(|object| object.members());
    let elements = value.as_array().into_iter().flat_map(|array| array.elements());
    members
        .map(|(name, member)| error_bytes(member, path + name.len() + 1))
        .chain(elements.map(|element| error_bytes(element, path + 8)))
        .fold(ERROR_BYTES + path, usize::saturating_add)
}

/// Measures parts of a schema. Recursion, and a reference that is not a plain pointer, are unbounded.
struct Sizes<'a> {
    /// `None` if an inner `$id` changes what pointers mean.
    root: Option<&'a Value>,
    known: HashMap<&'a str, usize>,
}

impl<'a> Sizes<'a> {
    fn of(&mut self, part: &'a Value, depth: usize) -> usize {
        if depth > MAX_DEPTH || REFERENCES[1..].iter().any(|keyword| part[*keyword].is_string()) {
            return UNBOUNDED;
        }
        let own = 1 + part.as_str().map_or(0, str::len) / ERROR_BYTES;
        let referred = part["$ref"].as_str().map_or(0, |reference| self.of_target(reference, depth));
        children(part)
            .map(|child| self.of(child, depth + 1))
            .fold(own, usize::saturating_add)
            .saturating_add(referred)
    }

    fn of_target(&mut self, reference: &'a str, depth: usize) -> usize {
        if let Some(size) = self.known.get(reference) {
            return *size;
        }
        self.known.insert(reference, UNBOUNDED);
        let pointer = reference.strip_prefix('#').filter(|pointer| !pointer.contains('%'));
        let target = pointer.and_then(|pointer| self.root?.pointer(pointer));
        let size = target.map_or(UNBOUNDED, |target| self.of(target, depth + 1));
        self.known.insert(reference, size);
        size
    }
}
