//! The two faces that the binary carries, and text measured in them.

use std::sync::LazyLock;
use ttf_parser::{Face, GlyphId};

/// One of the two font faces. They are built in, so that a figure is laid out the same on every machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Regular,
    Bold,
}

/// A face at a size in pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Font {
    pub size: f64,
    pub weight: Weight,
}

impl Weight {
    pub fn file(self) -> &'static [u8] {
        match self {
            Self::Regular => dejavu::sans_condensed::regular(),
            Self::Bold => dejavu::sans_condensed::bold(),
        }
    }

    pub fn face(self) -> &'static Face<'static> {
        static FACES: LazyLock<[Face; 2]> = LazyLock::new(|| {
            [Weight::Regular, Weight::Bold].map(|weight| Face::parse(weight.file(), 0).expect("the font is built in"))
        });
        &FACES[self as usize]
    }
}

impl Font {
    pub const TITLE: Self = Self { size: 14.5, weight: Weight::Bold };
    pub const BODY: Self = Self { size: 12.5, weight: Weight::Regular };
    pub const SMALL: Self = Self { size: 11.5, weight: Weight::Regular };
    pub const TINY: Self = Self { size: 10.5, weight: Weight::Regular };

    /// Pixels to one unit of the face.
    pub fn scale(self) -> f64 {
        self.size / f64::from(self.weight.face().units_per_em())
    }

    pub fn line_height(self) -> f64 {
        (self.size * 1.3).round()
    }

    /// One line, with a replacement mark for what the face lacks and for what would reorder or hide its neighbours.
    pub fn printable(self, text: &str) -> String {
        let shown = |letter: char| {
            let steers = letter.is_control() || matches!(letter, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}');
            let is_drawn = !steers && self.weight.face().glyph_index(letter).is_some();
            if is_drawn { letter } else { char::REPLACEMENT_CHARACTER }
        };
        let words = text.split([' ', '\t', '\r', '\n']).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join(" ").chars().map(shown).collect()
    }

    /// Each glyph, with where it starts and ends in the face's units.
    pub fn glyphs(self, text: &str) -> impl Iterator<Item = (GlyphId, [i64; 2])> {
        let face = self.weight.face();
        let pairs = face.tables().kern.and_then(|table| table.subtables.into_iter().next());
        let (mut previous, mut end) = (None, 0);
        text.chars().filter_map(move |letter| {
            let glyph = face.glyph_index(letter).or(face.glyph_index(char::REPLACEMENT_CHARACTER))?;
            let kerning = previous.replace(glyph).and_then(|left| pairs.as_ref()?.glyphs_kerning(left, glyph));
            let start = end + i64::from(kerning.unwrap_or(0));
            end = start + i64::from(face.glyph_hor_advance(glyph).unwrap_or(0));
            Some((glyph, [start, end]))
        })
    }

    pub fn width(self, text: &str) -> f64 {
        self.glyphs(text).last().map_or(0.0, |(_, [_, end])| end as f64 * self.scale())
    }

    /// How many of the first letters fit in `room`.
    fn fitting(self, text: &str, room: f64) -> usize {
        self.glyphs(text).take_while(|(_, [_, end])| *end as f64 * self.scale() <= room).count()
    }

    /// Cuts out the middle of a text that is too wide, since names that are alike tend to differ at an end.
    pub fn fit(self, text: &str, room: f64) -> String {
        let text = self.printable(text);
        if self.width(&text) <= room {
            return text;
        }
        let half = (room - self.width("…") - 2.0) / 2.0;
        let backwards: String = text.chars().rev().collect();
        let skipped = text.chars().count() - self.fitting(&backwards, half);
        text.chars().take(self.fitting(&text, half)).chain(['…']).chain(text.chars().skip(skipped)).collect()
    }

    /// Breaks a text into at most `most` lines, between words where it can.
    pub fn wrap(self, text: &str, room: f64, most: usize) -> Vec<String> {
        let text = self.printable(text);
        let (mut lines, mut rest) = (Vec::new(), text.as_str());
        while lines.len() + 1 < most
            && let Some((limit, letter)) = rest.char_indices().nth(self.fitting(rest, room))
        {
            let space = rest[..limit + letter.len_utf8()].rfind(' ').filter(|space| *space > limit / 2);
            let (line, after) = rest.split_at(space.unwrap_or(limit));
            lines.push(line.to_owned());
            rest = after.trim_start();
        }
        lines.extend((!rest.is_empty()).then(|| self.fit(rest, room)));
        lines
    }
}
