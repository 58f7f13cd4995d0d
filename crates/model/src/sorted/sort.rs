//! Stable sorts, and a binary search. The work is done on indices, by code that is not generic.

use std::cmp::Ordering;

pub fn sort<T: Ord>(items: &mut [T]) {
    sort_by(items, T::cmp);
}

pub fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    sort_by(items, |a, b| key(a).cmp(&key(b)));
}

pub fn sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let order = sorted_indices(items.len(), &|a, b| compare(&items[a], &items[b]));
    rearrange(order, &mut |a, b| items.swap(a, b));
}

/// Sorts, and keeps only the last of equal items.
pub(super) fn sort_distinct<T>(items: &mut Vec<T>, compare: fn(&T, &T) -> Ordering) {
    let all = items.as_mut_slice();
    let (order, distinct) = distinct_first(all.len(), &|a, b| compare(&all[a], &all[b]));
    rearrange(order, &mut |a, b| all.swap(a, b));
    items.truncate(distinct);
}

/// As `slice::binary_search_by`. `compare` orders the item at an index against the one that is sought.
pub(super) fn search(count: usize, compare: &dyn Fn(usize) -> Ordering) -> Result<usize, usize> {
    let mut low = 0;
    let mut high = count;
    while low < high {
        let middle = low + (high - low) / 2;
        match compare(middle) {
            Ordering::Less => low = middle + 1,
            Ordering::Greater => high = middle,
            Ordering::Equal => return Ok(middle),
        }
    }
    Err(low)
}

fn sorted_indices(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut indices: Vec<usize> = (0..count).collect();
    indices.sort_by(|&a, &b| compare(a, b));
    indices
}

/// The indices of the distinct items in order, followed by those of the others, and the number of the first.
fn distinct_first(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> (Vec<usize>, usize) {
    let sorted = sorted_indices(count, compare);
    let mut order = Vec::with_capacity(count);
    let mut repeated = Vec::new();
    for (place, &index) in sorted.iter().enumerate() {
        match sorted.get(place + 1) {
            Some(&next) if compare(index, next).is_eq() => repeated.push(index),
            _ => order.push(index),
        }
    }
    let distinct = order.len();
    order.append(&mut repeated);
    (order, distinct)
}

/// Brings the item at `order[place]` to `place`, one cycle of the permutation at a time.
fn rearrange(mut order: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..order.len() {
        let mut place = start;
        while order[place] != start {
            let source = order[place];
            swap(place, source);
            order[place] = place;
            place = source;
        }
        order[place] = place;
    }
}
