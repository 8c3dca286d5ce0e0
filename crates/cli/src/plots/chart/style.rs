//! How series are told apart: by colour, and without it by marker and dashes.

use crate::plots::canvas::{Canvas, Colour, Pen, Point, Primitive, Role};
use std::f64::consts::TAU;

/// Okabe and Ito's colours for colour-blind readers, less the yellow, which is faint on paper.
const COLOURS: [u32; 7] = [0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x333333];
const DASHES: [&[f64]; 7] =
    [&[], &[7.0, 3.0], &[2.0, 2.5], &[8.0, 2.5, 2.0, 2.5], &[4.0, 3.5], &[12.0, 3.0], &[5.0, 2.0, 1.5, 2.0, 1.5, 2.0]];

/// The colour, marker and dashes of a series. The first 56 differ in colour or marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Style {
    number: usize,
    body: MarkerFill,
}

/// How a marker is filled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum MarkerFill {
    Filled,
    Hollow,
    Ring,
}

impl Style {
    pub const fn nth(number: usize) -> Self {
        Self { number, body: MarkerFill::Filled }
    }

    /// Gives each series its usual style if that is free, so that it looks the same in every figure.
    pub fn assign(usual: &[Option<usize>]) -> Vec<Self> {
        let mut spare = (0..).filter(|number| !usual.contains(&Some(*number)));
        let choose = |(at, number): (usize, &Option<usize>)| number.filter(|_| !usual[..at].contains(number));
        usual
            .iter()
            .enumerate()
            .map(choose)
            .filter_map(|number| number.or_else(|| spare.next()))
            .map(Self::nth)
            .collect()
    }

    pub const fn hollow(self) -> Self {
        Self { body: MarkerFill::Hollow, ..self }
    }

    /// A ring that shows around another series' marker, for a series that often has the same values.
    pub const fn ring(self) -> Self {
        Self { body: MarkerFill::Ring, ..self }
    }

    pub fn colour(self) -> Colour {
        Colour(COLOURS[self.number % COLOURS.len()])
    }

    pub fn pen(self) -> Pen {
        Pen::solid(self.colour(), 1.6).dashed(DASHES[(self.number + self.number / COLOURS.len()) % DASHES.len()])
    }

    pub fn mark(self, canvas: &mut Canvas, role: Role, [x, y]: Point, radius: f64) {
        let (fill, edge) = match self.body {
            MarkerFill::Filled => (self.colour(), Pen::solid(Colour::WHITE, 0.6)),
            MarkerFill::Hollow | MarkerFill::Ring => (Colour::WHITE, Pen::solid(self.colour(), 1.3)),
        };
        if self.body == MarkerFill::Ring {
            return canvas.add(role, Primitive::Disc { centre: [x, y], radius: 1.4 * radius, fill, edge });
        }
        // The corners, the turn to the first, and the reach of every other one. Each has about a disc's area.
        let (count, turn, reach) = match self.number % 8 {
            0 => return canvas.add(role, Primitive::Disc { centre: [x, y], radius, fill, edge }),
            1 => (4, 0.125, [1.25, 1.25]),
            2 => (6, 0.0, [1.45, 0.725]),
            3 => (4, 0.0, [1.3, 1.3]),
            4 => (6, 0.5, [1.45, 0.725]),
            5 => (8, 0.125, [1.55, 0.6]),
            6 => (10, 0.0, [1.55, 0.7]),
            _ => (6, 0.25, [1.45, 0.725]),
        };
        let corner = |index: usize| {
            let (across, up) = (TAU * (turn + index as f64 / count as f64)).sin_cos();
            [x + radius * reach[index % 2] * across, y - radius * reach[index % 2] * up]
        };
        canvas.add(
            role,
            Primitive::Polygon { corners: (0..count).map(corner).collect(), fill, opacity: 1.0, edge: Some(edge) },
        );
    }
}
