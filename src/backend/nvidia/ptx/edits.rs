//! Replaces pieces of a text, and leaves the rest as it is.

use crate::format::ptx::{Item, span_in};
use std::borrow::Cow;
use std::ops::Range;

/// The slices and items that its methods take are borrowed from the text.
pub struct Edits<'a> {
    text: &'a [u8],
    list: Vec<(Range<usize>, Cow<'a, [u8]>)>,
}

impl<'a> Edits<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self {
            text,
            list: Vec::new(),
        }
    }

    pub fn replace(&mut self, slice: &[u8], replacement: impl Into<Cow<'a, [u8]>>) {
        let span = span_in(self.text, slice);
        self.list.push((span, replacement.into()));
    }

    pub fn insert_after(&mut self, slice: &[u8], addition: impl Into<Cow<'a, [u8]>>) {
        self.replace(&slice[slice.len()..], addition);
    }

    /// Replaces `slice`, keeping its line breaks so that later lines keep their numbers.
    pub fn replace_in_place(&mut self, slice: &[u8], replacement: &[u8]) {
        let mut replacement = replacement.to_vec();
        replacement.extend(slice.iter().filter(|byte| **byte == b'\n'));
        self.replace(slice, replacement);
    }

    /// All of an item, with its linkage.
    pub fn whole(&self, item: &Item) -> &'a [u8] {
        let span = item.span(self.text);
        &self.text[span.start - item.prefix.len()..span.end]
    }

    /// Of edits that overlap, the one that starts first is made.
    pub fn finish(mut self) -> Cow<'a, [u8]> {
        if self.list.is_empty() {
            return self.text.into();
        }
        self.list.sort_by_key(|(span, _)| span.start);
        let mut output = Vec::with_capacity(self.text.len());
        let mut copied = 0;
        for (span, replacement) in self.list {
            if span.start >= copied {
                output.extend(&self.text[copied..span.start]);
                output.extend(&*replacement);
                copied = span.end;
            }
        }
        output.extend(&self.text[copied..]);
        output.into()
    }
}
