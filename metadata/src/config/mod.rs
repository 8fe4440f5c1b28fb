//! Topic configs: checked once, then read as typed fields.

mod definitions;

use std::collections::BTreeMap;
use std::str::FromStr;

pub use definitions::*;
use snafu::OptionExt;

use crate::error::{InvalidConfigSnafu, UnknownConfigSnafu};
use crate::{Error, Result};

const MAX_VALUE_BYTES: usize = 16 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SchemaMode {
    Enforce,
    Observe,
    Off,
}

/// `None` is no limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Retention {
    pub ms: Option<i64>,
    pub bytes: Option<u64>,
}

#[derive(Debug, Clone, Copy)]
pub struct CleaningPolicy {
    pub delete_retention_ms: i64,
    pub min_lag_ms: i64,
    pub max_lag_ms: i64,
    pub segment_ms: i64,
    pub min_dirty_ratio: f64,
}

#[derive(Debug, Clone)]
pub struct TopicConfig {
    overrides: BTreeMap<String, String>,
    pub max_message_bytes: usize,
    pub max_decompressed_bytes: usize,
    pub log_append_time: bool,
    pub timestamp_before_max_ms: i64,
    pub timestamp_after_max_ms: i64,
    pub schema_mode: SchemaMode,
    pub freshness_ms: Option<i64>,
    /// Set if the cleanup policy has `delete`.
    pub retention: Option<Retention>,
    /// Set if it has `compact`.
    pub cleaning: Option<CleaningPolicy>,
}

impl TopicConfig {
    /// Refuses an unknown name or a bad value.
    pub fn new(mut overrides: BTreeMap<String, String>) -> Result<Self> {
        for (name, value) in &mut overrides {
            *value =
                Definition::find(name)?.normalize(value).map_err(|reason| invalid(name, value, reason))?;
        }
        let values = Values(&overrides);
        let has_policy =
            |policy| list_items(values.text(CLEANUP_POLICY).unwrap_or_default()).any(|item| item == policy);
        let retention = Retention {
            ms: values.optional(RETENTION_MS).filter(|ms| *ms >= 0),
            bytes: values.optional(RETENTION_BYTES),
        };
        let cleaning = CleaningPolicy {
            delete_retention_ms: values.required(DELETE_RETENTION_MS),
            min_lag_ms: values.required(MIN_COMPACTION_LAG_MS),
            max_lag_ms: values.required(MAX_COMPACTION_LAG_MS),
            segment_ms: values.required(SEGMENT_MS),
            min_dirty_ratio: values.required(MIN_CLEANABLE_DIRTY_RATIO),
        };
        if cleaning.min_lag_ms > cleaning.max_lag_ms {
            let value = cleaning.min_lag_ms.to_string();
            return Err(invalid(
                MIN_COMPACTION_LAG_MS,
                &value,
                format!("it is more than {MAX_COMPACTION_LAG_MS}"),
            ));
        }
        Ok(Self {
            max_message_bytes: values.required(MAX_MESSAGE_BYTES),
            max_decompressed_bytes: values.required(MAX_DECOMPRESSED_BYTES),
            log_append_time: values.text(TIMESTAMP_TYPE) == Some("LogAppendTime"),
            timestamp_before_max_ms: values.required(TIMESTAMP_BEFORE_MAX_MS),
            timestamp_after_max_ms: values.required(TIMESTAMP_AFTER_MAX_MS),
            schema_mode: match values.text(SCHEMA_MODE) {
                Some("enforce") => SchemaMode::Enforce,
                Some("off") => SchemaMode::Off,
                _ => SchemaMode::Observe,
            },
            freshness_ms: values.optional(FRESHNESS_MS),
            retention: has_policy("delete").then_some(retention),
            cleaning: has_policy("compact").then_some(cleaning),
            overrides,
        })
    }

    /// The configs that were set for this topic.
    pub fn overrides(&self) -> &BTreeMap<String, String> {
        &self.overrides
    }

    /// The value that was set, or else the default.
    pub fn get(&self, name: &str) -> Option<&str> {
        Values(&self.overrides).text(name)
    }
}

/// The error for a value that `name` cannot take.
pub fn invalid(name: &str, value: &str, reason: impl Into<String>) -> Error {
    InvalidConfigSnafu { name, value: excerpt(value), reason }.build()
}

fn excerpt(text: &str) -> String {
    text.chars().take(200).collect()
}

/// Overrides that have been normalized.
#[derive(Clone, Copy)]
struct Values<'a>(&'a BTreeMap<String, String>);

impl<'a> Values<'a> {
    fn text(self, name: &str) -> Option<&'a str> {
        self.0.get(name).map(String::as_str).or_else(|| Definition::find(name).ok()?.default)
    }

    fn optional<T: FromStr>(self, name: &str) -> Option<T> {
        self.text(name)?.parse().ok()
    }

    fn required<T: FromStr>(self, name: &str) -> T {
        self.optional(name).expect("the config has a default, and its domain fits its type")
    }
}

impl Definition {
    pub fn find(name: &str) -> Result<&'static Self> {
        let found = DEFINITIONS.iter().find(|definition| definition.name == name);
        found.with_context(|| UnknownConfigSnafu { name: excerpt(name) })
    }

    /// As [`Domain::normalize`], with the rules that only one or two configs have.
    fn normalize(&self, value: &str) -> Result<String, String> {
        let value = self.domain.normalize(value)?;
        match self.name {
            GZIP_LEVEL if value == "0" => Err("expected -1, or a whole number from 1 to 9".into()),
            FOLLOWER_THROTTLED_REPLICAS | LEADER_THROTTLED_REPLICAS if !is_replica_list(&value) => {
                Err("expected *, or PARTITION:BROKER pairs separated by commas".into())
            }
            _ => Ok(value),
        }
    }
}

fn is_replica_list(value: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_pair = |item: &str| item.split_once(':').is_some_and(|(a, b)| is_number(a) && is_number(b));
    value == "*" || list_items(value).all(is_pair)
}

/// The items of a comma-separated list.
pub fn list_items(value: &str) -> impl Iterator<Item = &str> {
    value.split(',').map(str::trim).filter(|item| !item.is_empty())
}

impl Domain {
    /// The canonical spelling of `value`, or what was expected in its place.
    fn normalize(self, value: &str) -> Result<String, String> {
        let value = value.trim();
        let number = |min: i64, max: i64| match value.parse::<i64>() {
            Ok(number) if (min..=max).contains(&number) => Ok(number.to_string()),
            _ => Err(format!("expected a whole number from {min} to {max}")),
        };
        let one_of = |choices: &[&str]| format!("expected one of {}", choices.join(", "));
        match self {
            _ if value.len() > MAX_VALUE_BYTES => Err(format!("it is longer than {MAX_VALUE_BYTES} bytes")),
            Self::Bool => Self::Choice(&["true", "false"]).normalize(&value.to_ascii_lowercase()),
            Self::Int(min, max) => number(min.into(), max.into()),
            Self::Long(min) => number(min, i64::MAX),
            Self::Ratio => match value.parse::<f64>() {
                Ok(ratio) if (0.0..=1.0).contains(&ratio) => Ok(format!("{ratio:?}")),
                _ => Err("expected a number from 0 to 1".into()),
            },
            Self::Choice(choices) if choices.contains(&value) => Ok(value.into()),
            Self::Choice(choices) => Err(one_of(choices)),
            Self::List(choices) => {
                let mut items = Vec::new();
                for item in list_items(value) {
                    if !choices.is_empty() && !choices.contains(&item) {
                        return Err(one_of(choices));
                    } else if !items.contains(&item) {
                        items.push(item);
                    }
                }
                Ok(items.join(","))
            }
            Self::Text(max) if (1..=max).contains(&value.len()) => Ok(value.into()),
            Self::Text(max) => Err(format!("expected 1 to {max} bytes of text")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(name: &str, value: &str) -> Result<TopicConfig> {
        TopicConfig::new([(name.into(), value.into())].into())
    }

    #[test]
    fn every_default_is_in_its_own_domain() {
        assert!(DEFINITIONS.is_sorted_by_key(|definition| definition.name));
        for Definition { name, default, .. } in DEFINITIONS {
            if let Some(default) = default {
                assert_eq!(config(name, default).unwrap().get(name), Some(*default));
            }
        }
    }

    #[test]
    fn values_are_normalized() {
        assert_eq!(config(MAX_MESSAGE_BYTES, " +10 ").unwrap().max_message_bytes, 10);
        assert_eq!(config("preallocate", "TRUE").unwrap().get("preallocate"), Some("true"));
        let policy = config(CLEANUP_POLICY, "compact, delete,compact").unwrap();
        assert_eq!(policy.get(CLEANUP_POLICY), Some("compact,delete"));
    }

    #[test]
    fn configs_with_no_effect_are_checked_as_in_kafka() {
        let levels = ["-2", "-1", "0", "+0", "1", "9", "10"].map(|level| config(GZIP_LEVEL, level).is_ok());
        assert_eq!(levels, [false, true, false, false, true, true, false]);
        for name in [FOLLOWER_THROTTLED_REPLICAS, LEADER_THROTTLED_REPLICAS] {
            for good in ["", " * ", "0:1", "0:1, 12:345,"] {
                assert!(config(name, good).is_ok(), "{good}");
            }
            for bad in ["garbage", "0", "0:", ":1", "0:1:2", "-1:1", "0 : 1", "*,0:1", "0:*"] {
                assert!(config(name, bad).is_err(), "{bad}");
            }
        }
    }

    #[test]
    fn unknown_names_and_bad_values_are_named() {
        let message = |name, value| config(name, value).unwrap_err().to_string();
        assert_eq!(message("retention", "1"), "unknown topic config \"retention\"");
        assert!(message(MAX_MESSAGE_BYTES, "1MB").contains("\"1MB\" for max.message.bytes"));
        assert!(message(MAX_MESSAGE_BYTES, "2147483648").contains("from 0 to 2147483647"));
        assert!(message(CLEANUP_POLICY, "compact,purge").contains("one of compact, delete"));
        assert!(message(MIN_CLEANABLE_DIRTY_RATIO, "NaN").contains("from 0 to 1"));
    }
}
