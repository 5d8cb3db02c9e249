//! Typed indices, so that a position in one list cannot be used in another.

/// Declares an index type, by which slices and vectors can be indexed.
macro_rules! id {
    ($(#[$comment:meta])* $name:ident) => {
        $(#[$comment])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name(u32);

        impl $name {
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }

            /// The items of a list, each with its id.
            pub fn each<T>(items: &[T]) -> impl Iterator<Item = (Self, &T)> + Clone {
                items.iter().enumerate().map(|(index, item)| (Self::new(index), item))
            }
        }

        impl<T> std::ops::Index<$name> for [T] {
            type Output = T;

            fn index(&self, id: $name) -> &T {
                &self[id.index()]
            }
        }

        impl<T> std::ops::Index<$name> for Vec<T> {
            type Output = T;

            fn index(&self, id: $name) -> &T {
                &self[id.index()]
            }
        }

        impl<T> std::ops::IndexMut<$name> for Vec<T> {
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.index()]
            }
        }
    };
}

id! {
    /// A module among all that the inputs offer, in command-line order.
    ModuleId
}

id! {
    /// A function or variable among those of one module.
    GlobalId
}

id! {
    /// A function or variable in the program's reference graph.
    NodeId
}
