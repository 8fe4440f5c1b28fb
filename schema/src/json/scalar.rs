//! The column form of single JSON values. `None` means that the column cannot hold the value.

use chrono::{DateTime, NaiveDate};
use jsonschema::json::{Array, JsonTextNode, Node, Object};
use jsonschema_value::LazyInstance;

/// The node as it was written.
fn source(node: JsonTextNode<'_>) -> Option<&str> {
    match node.lazy_value() {
        LazyInstance::Deferred { bytes, .. } => str::from_utf8(bytes).ok(),
        LazyInstance::Ready(_) => None,
    }
}

pub(super) fn long(node: JsonTextNode) -> Option<i64> {
    node.as_number()?.as_i64().or_else(|| exact_integer(source(node)?))
}

/// The value of a JSON number such as `1.0` or `1e3`, without going through a float.
fn exact_integer(text: &str) -> Option<i64> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let significant = digits.trim_end_matches('0');
    if matches!(significant, "" | "-") {
        return Some(0);
    }
    let zeros = (digits.len() - significant.len()) as i64 - fraction.len() as i64;
    let scale = u32::try_from(exponent.parse::<i64>().ok()?.checked_add(zeros)?).ok()?;
    significant.parse::<i64>().ok()?.checked_mul(10_i64.checked_pow(scale)?)
}

pub(super) fn double(node: JsonTextNode) -> Option<f64> {
    // Adding zero turns -0.0 into 0.0, which Arrow would otherwise order below it.
    Some(node.as_number()?.as_f64()? + 0.0)
}

pub(super) fn date(node: JsonTextNode) -> Option<i32> {
    let text = node.as_string().filter(|text| text.len() == "2000-01-01".len())?;
    Some(text.parse::<NaiveDate>().ok()?.to_epoch_days())
}

pub(super) fn timestamp(node: JsonTextNode) -> Option<i64> {
    Some(DateTime::parse_from_rfc3339(&node.as_string()?).ok()?.timestamp_micros())
}

/// Compact JSON with sorted keys, so that spacing and key order do not show. Numbers stay as written.
pub(super) fn write_text(node: JsonTextNode, out: &mut String) {
    let quote = |text: &str, out: &mut String| out.push_str(&serde_json::Value::from(text).to_string());
    let comma = |index: usize, out: &mut String| out.push_str(if index == 0 { "" } else { "," });
    if let Some(object) = node.as_object() {
        let mut members: Vec<_> = object.members().collect();
        members.sort_by(|a, b| a.0.cmp(&b.0));
        out.push('{');
        for (index, (key, value)) in members.into_iter().enumerate() {
            comma(index, out);
            quote(&key, out);
            out.push(':');
            write_text(value, out);
        }
        out.push('}');
    } else if let Some(array) = node.as_array() {
        out.push('[');
        for (index, element) in array.elements().enumerate() {
            comma(index, out);
            write_text(element, out);
        }
        out.push(']');
    } else if let Some(text) = node.as_string() {
        quote(&text, out);
    } else {
        out.push_str(source(node).unwrap_or("null"));
    }
}
