use std::collections::{BTreeMap, BTreeSet};

use super::*;

#[test]
fn the_order_is_that_of_the_standard_library_s_stable_sort() {
    let mut random = fastrand::Rng::with_seed(1);
    for length in 0..200 {
        let mut ours: Vec<_> = (0..length).map(|place| (random.u8(..20), place)).collect();
        let mut expected = ours.clone();
        expected.sort_by_key(|(key, _)| *key);
        sort_by_key(&mut ours, |(key, _)| *key);
        assert_eq!(ours, expected);
    }
}

#[test]
fn random_edits_leave_a_map_and_a_set_equal_to_the_standard_library_s() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut map = SortedMap::new();
    let mut expected_map = BTreeMap::new();
    let mut set = SortedSet::new();
    let mut expected_set = BTreeSet::new();
    for value in 0..5000 {
        let key = random.u8(..60);
        match random.u8(..6) {
            0 | 1 => {
                assert_eq!(map.remove(&key), expected_map.remove(&key));
                assert_eq!(set.remove(&key), expected_set.remove(&key));
            }
            2 => {
                assert_eq!(map.insert(key, value), expected_map.insert(key, value));
                assert_eq!(set.insert(key), expected_set.insert(key));
            }
            3 => assert_eq!(
                map.entry(key).or_insert(value),
                expected_map.entry(key).or_insert(value)
            ),
            4 => {
                let more: Vec<_> = (0..8).map(|value| (random.u8(..60), value)).collect();
                map.extend(more.clone());
                expected_map.extend(more.clone());
                set.extend(more.iter().map(|(key, _)| *key));
                expected_set.extend(more.iter().map(|(key, _)| *key));
            }
            _ => {
                map.retain(|other, _| other % 7 != key % 7);
                expected_map.retain(|other, _| other % 7 != key % 7);
                set.retain(|other| other % 7 != key % 7);
                expected_set.retain(|other| other % 7 != key % 7);
            }
        }
        assert!(map.iter().eq(&expected_map) && set.iter().eq(&expected_set));
        assert_eq!(map.get(&key), expected_map.get(&key));
    }
}
