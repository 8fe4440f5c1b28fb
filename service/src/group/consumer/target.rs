//! From subscriptions to topics, and from topics to each member's target.

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use super::ConsumerGroup;
use crate::group::assignor::Subscriber;
use crate::group::context::Context;
use crate::group::pattern::Pattern;
use crate::group::record::{Assignor, Subscription, Topic};
use crate::group::topics::Topics;

impl ConsumerGroup {
    /// The assignor that most members ask for.
    pub fn assignor(&self) -> Assignor {
        let votes = |choice| self.members.values().filter(|m| m.stored.assignor == Some(choice)).count();
        if votes(Assignor::Range) > votes(Assignor::Uniform) { Assignor::Range } else { Assignor::Uniform }
    }

    /// Brings the subscribed topics up to date, and bumps the epoch if they or a subscription changed.
    pub(super) fn refresh_topics(&mut self, id: &str, resubscribed: bool, topics: &Topics, cx: &mut Context) {
        let mut changed = resubscribed;
        if resubscribed {
            self.forget_unsubscribed();
        }
        if self.topics_version.replace(topics.version) != Some(topics.version) {
            let resolved = resolve(self.subscribed_names(), self.patterns.values(), topics);
            changed |= cx.store(&mut self.stored.topics, resolved);
        } else if resubscribed {
            let subscription = &self.members[id].stored.subscription;
            let resolved = resolve(&subscription.names, self.pattern(subscription), topics);
            self.stored.topics.extend(resolved);
        }
        if changed {
            self.bump_epoch(cx);
        }
    }

    /// The topics that members subscribe to by name, whether they exist or not.
    pub fn subscribed_names(&self) -> BTreeSet<&String> {
        let mut names = BTreeSet::new();
        self.members.values().for_each(|member| names.extend(&member.stored.subscription.names));
        names
    }

    /// Drops the patterns and topics that no member subscribes to any more.
    pub(super) fn forget_unsubscribed(&mut self) {
        let subscriptions = || self.members.values().map(|member| &member.stored.subscription);
        self.patterns.retain(|source, _| subscriptions().any(|s| s.regex.as_ref() == Some(source)));
        self.stored.topics.retain(|name, _| {
            self.patterns.values().any(|pattern| pattern.matches(name))
                || subscriptions().any(|subscription| subscription.names.contains(name))
        });
    }

    /// The ids of the topics that a member subscribes to.
    pub(super) fn subscribed_ids(&self, id: &str) -> BTreeSet<Uuid> {
        let wants = self.wants(&self.members[id].stored.subscription);
        self.stored
            .topics
            .values()
            .zip(wants)
            .filter_map(|(topic, wanted)| wanted.then_some(topic.id))
            .collect()
    }

    /// Runs the assignor if the targets are older than the group's epoch.
    pub(super) fn refresh_targets(&mut self, cx: &mut Context) {
        if !cx.store(&mut self.stored.target_epoch, self.stored.epoch) {
            return;
        }
        self.next_assignment_ms = cx.after(cx.settings.consumer_assignment_interval_ms);
        let assignor = self.assignor();
        let mut distinct = BTreeMap::new();
        for subscription in self.members.values().map(|member| &member.stored.subscription) {
            if !distinct.contains_key(subscription) {
                distinct.insert(subscription.clone(), self.wants(subscription));
            }
        }
        let topics: Vec<Topic> = self.stored.topics.values().copied().collect();
        let mut members: Vec<_> = self.members.values_mut().map(|member| &mut member.stored).collect();
        // Ordered by instance id, a static member keeps its range when it returns under a new member id.
        members.sort_by_cached_key(|member| (member.instance_id.is_none(), member.instance_id.clone()));
        let subscribers: Vec<_> = members
            .iter()
            .map(|m| Subscriber { wants: &distinct[&m.subscription], current: &m.target })
            .collect();
        let targets = assignor.assign(&topics, &subscribers);
        members.into_iter().zip(targets).for_each(|(member, target)| member.target = target);
    }

    /// For each of the group's topics, whether `subscription` covers it.
    fn wants(&self, subscription: &Subscription) -> Vec<bool> {
        let pattern = self.pattern(subscription);
        let covers =
            |name: &String| subscription.names.contains(name) || pattern.is_some_and(|p| p.matches(name));
        self.stored.topics.keys().map(covers).collect()
    }

    fn pattern(&self, subscription: &Subscription) -> Option<&Pattern> {
        self.patterns.get(subscription.regex.as_ref()?)
    }
}

/// The topics that are named or matched.
fn resolve<'a>(
    names: impl IntoIterator<Item = &'a String>,
    patterns: impl IntoIterator<Item = &'a Pattern>,
    topics: &Topics,
) -> BTreeMap<String, Topic> {
    let named = names.into_iter().filter_map(|name| topics.by_name.get_key_value(name));
    let matched =
        patterns.into_iter().flat_map(|p| topics.by_name.iter().filter(|(name, _)| p.matches(name)));
    named.chain(matched).map(|(name, topic)| (name.clone(), *topic)).collect()
}
