//! The server-side assignors of KIP-848.

mod range;
mod uniform;

use super::error::{Result, UnsupportedAssignorSnafu};
use super::record::{Assignment, Assignor, Topic};

/// A member as an assignor sees it.
pub(super) struct Subscriber<'a> {
    /// For each of the group's topics, whether the member subscribes to it.
    pub wants: &'a [bool],
    /// Its last target.
    pub current: &'a Assignment,
}

impl Assignor {
    pub fn named(name: &str) -> Result<Self> {
        let found = [Self::Uniform, Self::Range].into_iter().find(|assignor| assignor.name() == name);
        found.ok_or_else(|| UnsupportedAssignorSnafu { name }.build())
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Uniform => "uniform",
            Self::Range => "range",
        }
    }

    /// Gives each partition of a wanted topic to one member that wants it. Returns a target per member.
    pub fn assign(self, topics: &[Topic], members: &[Subscriber]) -> Vec<Assignment> {
        match self {
            Self::Uniform => uniform::assign(topics, members),
            Self::Range => range::assign(topics, members),
        }
    }
}

/// The positions of the members that want the topic at position `topic`.
fn subscribers(members: &[Subscriber], topic: usize) -> impl Iterator<Item = usize> {
    (0..members.len()).filter(move |&member| members[member].wants[topic])
}
