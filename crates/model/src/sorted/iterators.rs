//! The iterators of a [`SortedMap`](super::SortedMap).

use std::{slice, vec};

/// Declares an iterator that gives a view of each entry.
macro_rules! views {
    ($name:ident<$($life:lifetime)?> of $inner:ty: $entry:pat => $view:expr => $item:ty) => {
        pub struct $name<$($life,)? K, V>(pub(super) $inner);

        impl<$($life,)? K, V> Iterator for $name<$($life,)? K, V> {
            type Item = $item;

            fn next(&mut self) -> Option<$item> {
                let $entry = self.0.next()?;
                Some($view)
            }

            fn size_hint(&self) -> (usize, Option<usize>) {
                self.0.size_hint()
            }
        }

        impl<$($life,)? K, V> ExactSizeIterator for $name<$($life,)? K, V> {}
    };
}

views!(Iter<'a> of slice::Iter<'a, (K, V)>: (key, value) => (key, value) => (&'a K, &'a V));
views!(IterMut<'a> of slice::IterMut<'a, (K, V)>: (key, value) => (&*key, value) => (&'a K, &'a mut V));
views!(Keys<'a> of slice::Iter<'a, (K, V)>: (key, _) => key => &'a K);
views!(Values<'a> of slice::Iter<'a, (K, V)>: (_, value) => value => &'a V);
views!(ValuesMut<'a> of slice::IterMut<'a, (K, V)>: (_, value) => value => &'a mut V);
views!(IntoKeys<> of vec::IntoIter<(K, V)>: (key, _) => key => K);
views!(IntoValues<> of vec::IntoIter<(K, V)>: (_, value) => value => V);

impl<K, V> Clone for Iter<'_, K, V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K, V> Clone for Keys<'_, K, V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K, V> Clone for Values<'_, K, V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
