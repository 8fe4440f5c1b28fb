//! Regular expressions over topic names, in the RE2 syntax that Kafka accepts.

use regex::bytes::{Regex, RegexBuilder};
use snafu::ensure;

use super::error::{Error, InvalidRegularExpressionSnafu, Result};

const MAX_SOURCE_BYTES: usize = 16 << 10;
const MAX_COMPILED_BYTES: usize = 512 << 10;

#[derive(Debug)]
pub(super) struct Pattern(Regex);

impl Pattern {
    pub fn new(source: &str) -> Result<Self> {
        ensure!(
            source.len() <= MAX_SOURCE_BYTES,
            InvalidRegularExpressionSnafu { reason: format!("it is longer than {MAX_SOURCE_BYTES} bytes") }
        );
        let source = expand_quotes(source);
        // Alone first, or the group around it would make something like `a)(b` valid.
        compile(&source)?;
        compile(&format!("^(?:{source})$")).map(Self)
    }

    /// Whether the whole of `name` matches.
    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name.as_bytes())
    }
}

fn compile(source: &str) -> Result<Regex> {
    let build = |unicode| {
        let mut builder = RegexBuilder::new(source);
        builder.unicode(unicode).size_limit(MAX_COMPILED_BYTES).dfa_size_limit(MAX_COMPILED_BYTES).build()
    };
    // Topic names are ASCII, and ASCII classes are far smaller. Only the likes of `\pL` need Unicode.
    build(false)
        .or_else(|_| build(true))
        .map_err(|e| Error::InvalidRegularExpression { reason: e.to_string() })
}

/// Rewrites `\Q...\E`, which Java's `Pattern.quote` produces and the `regex` crate lacks.
fn expand_quotes(mut rest: &str) -> String {
    let mut out = String::new();
    while let Some((plain, escaped)) = rest.split_once('\\') {
        out.push_str(plain);
        let mut chars = escaped.chars();
        let first = chars.next();
        rest = chars.as_str();
        if first == Some('Q') {
            let (quoted, after) = rest.split_once("\\E").unwrap_or((rest, ""));
            out.push_str(&regex::escape(quoted));
            rest = after;
        } else {
            out.push('\\');
            out.extend(first);
        }
    }
    out + rest
}
