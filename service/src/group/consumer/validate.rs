//! What a ConsumerGroupHeartbeat must look like, whatever the state of the group.

use snafu::ensure;

use super::{JOIN_EPOCH, STATIC_LEAVE_EPOCH};
use crate::group::error::{InvalidRequestSnafu, Result};
use crate::group::messages::ConsumerHeartbeatRequest;
use crate::group::record::Assignor;

impl ConsumerHeartbeatRequest {
    pub(in crate::group) fn validate(&self) -> Result<()> {
        let (epoch, identity) = (self.member_epoch, &self.identity);
        let is_blank = |text: &String| text.trim().is_empty();
        let may_lack_id = self.version == 0 && epoch == JOIN_EPOCH;
        require(may_lack_id || !is_blank(&identity.member_id), "the member id must not be empty")?;
        require(!identity.instance_id.as_ref().is_some_and(is_blank), "the instance id must not be empty")?;
        require(!self.rack_id.as_ref().is_some_and(is_blank), "the rack id must not be empty")?;
        match epoch {
            JOIN_EPOCH => self.validate_join()?,
            STATIC_LEAVE_EPOCH => require(identity.instance_id.is_some(), "epoch -2 needs an instance id")?,
            _ => require(epoch > STATIC_LEAVE_EPOCH, "the member epoch must be -2 or more")?,
        }
        self.assignor().map(drop)
    }

    fn validate_join(&self) -> Result<()> {
        require(self.rebalance_timeout_ms.is_some(), "a joining member must give its rebalance timeout")?;
        let owns_nothing = self.owned.as_ref().is_some_and(|owned| owned.is_empty());
        require(owns_nothing, "a joining member must give an empty list of partitions")?;
        require(self.has_subscription(), "a joining member must give topic names or a regular expression")
    }

    pub(super) fn assignor(&self) -> Result<Option<Assignor>> {
        self.server_assignor.as_deref().map(Assignor::named).transpose()
    }

    /// Whether it repeats everything, as a client does when it joins and after an error or a timeout.
    pub(super) fn is_full(&self) -> bool {
        self.rebalance_timeout_ms.is_some() && self.has_subscription() && self.owned.is_some()
    }

    fn has_subscription(&self) -> bool {
        self.subscribed_topic_names.is_some() || self.subscribed_topic_regex.is_some()
    }
}

fn require(holds: bool, reason: &'static str) -> Result<()> {
    ensure!(holds, InvalidRequestSnafu { reason });
    Ok(())
}
