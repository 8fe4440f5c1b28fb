use proptest::prelude::*;

use super::*;
use crate::group::assignor::Subscriber;
use crate::group::record::Assignor;
use crate::group::topics::{contains, partitions};

fn assign(assignor: Assignor, sizes: &[i32], wants: &[Vec<bool>], current: &[Assignment]) -> Vec<Assignment> {
    let topics: Vec<_> =
        (1..).zip(sizes).map(|(id, &partitions)| Topic { id: Uuid::from_u128(id), partitions }).collect();
    let none = Assignment::new();
    let currents = current.iter().chain(std::iter::repeat(&none));
    let members: Vec<_> =
        wants.iter().zip(currents).map(|(wants, current)| Subscriber { wants, current }).collect();
    assignor.assign(&topics, &members)
}

fn load(assignment: &Assignment) -> usize {
    partitions(assignment).count()
}

#[test]
fn range_cuts_like_topics_alike() {
    let targets = assign(Assignor::Range, &[5, 5], &vec![vec![true; 2]; 3], &[]);
    for (target, range) in targets.iter().zip([0..2, 2..4, 4..5]) {
        assert!([FOO, BAR].iter().all(|topic| target[topic].iter().copied().eq(range.clone())));
    }
}

#[test]
fn uniform_moves_only_what_it_must_in_a_large_group() {
    let (sizes, wants) = ([100; 100], vec![vec![true; 100]; 1_000]);
    let alone = assign(Assignor::Uniform, &sizes, &wants[..1], &[]);
    let before = assign(Assignor::Uniform, &sizes, &wants[..999], &alone);
    let after = assign(Assignor::Uniform, &sizes, &wants, &before);
    assert!(after.iter().all(|target| load(target) == 10));
    assert!(before.iter().zip(&after).all(|(old, new)| partitions(new).all(|p| contains(old, p))));
}

#[test]
fn uniform_levels_a_large_group_of_unlike_subscriptions() {
    let wants: Vec<Vec<_>> =
        (0..1_000).map(|m| (0..100).map(|t| m == 0 || (t + m) % 100 < 5).collect()).collect();
    let alone = assign(Assignor::Uniform, &[100; 100], &wants[..1], &[]);
    let targets = assign(Assignor::Uniform, &[100; 100], &wants, &alone);
    assert!(targets.iter().all(|target| (8..=12).contains(&load(target))));
}

fn any_wants() -> impl Strategy<Value = Vec<Vec<bool>>> {
    prop::collection::vec(prop::collection::vec(any::<bool>(), 4), 1..7)
}

proptest! {
    #[test]
    fn every_wanted_partition_has_one_subscriber(
        sizes in [0..9, 0..9, 0..9, 0..9],
        old in any_wants(),
        wants in any_wants(),
    ) {
        let current = assign(Assignor::Range, &sizes, &old, &[]);
        for assignor in [Assignor::Uniform, Assignor::Range] {
            let targets = assign(assignor, &sizes, &wants, &current);
            prop_assert_eq!(&assign(assignor, &sizes, &wants, &targets), &targets);
            for (topic, &size) in sizes.iter().enumerate() {
                let subscribers = || (0..wants.len()).filter(|&member| wants[member][topic]);
                let lightest = subscribers().map(|member| load(&targets[member])).min();
                for partition in (0..size).map(|index| (Uuid::from_u128(topic as u128 + 1), index)) {
                    let owns = |member: &usize| contains(&targets[*member], partition);
                    let owners: Vec<_> = (0..wants.len()).filter(owns).collect();
                    prop_assert_eq!(owners.len(), usize::from(lightest.is_some()));
                    for owner in owners {
                        prop_assert!(wants[owner][topic]);
                        let is_level = lightest.unwrap() + 1 >= load(&targets[owner]);
                        prop_assert!(is_level || assignor == Assignor::Range);
                    }
                }
            }
        }
    }
}
