//! Static membership: an instance id belongs to one member id at a time.

use snafu::{OptionExt, ensure};

use super::error::{FencedInstanceIdSnafu, Result, UnknownMemberIdSnafu};
use super::messages::Identity;

/// A group's static members: pairs of an instance id and a member id.
pub(super) trait Instances<'a>: Iterator<Item = (&'a String, &'a String)> {}

impl<'a, T: Iterator<Item = (&'a String, &'a String)>> Instances<'a> for T {}

impl Identity {
    /// The id of the member that has this instance id.
    pub(super) fn holder<'a>(&self, mut instances: impl Instances<'a>) -> Option<&'a String> {
        let wanted = self.instance_id.as_ref()?;
        instances.find(|(instance_id, _)| *instance_id == wanted).map(|(_, member_id)| member_id)
    }

    /// Checks that the instance id, if there is one, belongs to the member id.
    pub(super) fn check_instance<'a>(&self, instances: impl Instances<'a>) -> Result<()> {
        let Some(instance_id) = &self.instance_id else { return Ok(()) };
        let holder = self.holder(instances).context(UnknownMemberIdSnafu)?;
        ensure!(*holder == self.member_id, FencedInstanceIdSnafu { instance_id });
        Ok(())
    }

    /// The member id that a LeaveGroup means. An administrator gives only the instance id.
    pub(super) fn leaver<'a>(&self, instances: impl Instances<'a>) -> Result<String> {
        if self.member_id.is_empty() {
            return self.holder(instances).cloned().context(UnknownMemberIdSnafu);
        }
        self.check_instance(instances)?;
        Ok(self.member_id.clone())
    }
}
