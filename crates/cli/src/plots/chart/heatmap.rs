//! A grid of coloured cells.

use super::{
    Axis, Frame, Page, Ramp, Swatch,
    frame::{EDGE, WIDEST_Y_LABEL},
    number,
    ramp::ColourScale,
};
use crate::plots::canvas::{Anchor, Colour, Font, Label, Pen, Primitive, Rect, Role};
use std::collections::BTreeMap;

const BOUNDARY: Pen = Pen::solid(Colour(0), 2.2);

/// The content of one cell of a heatmap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Value(f64),
    /// There is nothing to measure here.
    Undefined,
}

/// A grid of values that are shown as colours.
pub struct Heatmap {
    pub x: Axis,
    /// Its first place is at the bottom.
    pub y: Axis,
    /// By column and row. One that is absent was not measured.
    pub cells: BTreeMap<[usize; 2], Cell>,
    pub ramp: Ramp,
    /// The title of the colour bar, with its unit.
    pub title: String,
    /// Whether the rows are unrelated, as in a table. Each then keeps its label, and no boundary runs between them.
    pub is_table: bool,
}

impl Heatmap {
    /// The width of a page that leaves each cell room for its value.
    pub fn page_width(&self) -> f64 {
        let widest = self.y.ticks.iter().map(|(_, name)| Font::SMALL.width(name)).fold(0.0, f64::max);
        let needed = 54.0 + widest.min(WIDEST_Y_LABEL) + 39.0 * self.x.ticks.len() as f64 + ColourScale::ROOM;
        needed.max(Page::WIDTH).ceil()
    }
}

impl Page {
    pub fn heatmap(&mut self, heatmap: Heatmap) {
        let Heatmap { x, y, cells, ramp, title, is_table } = heatmap;
        let [columns, rows] = [&x, &y].map(|axis| axis.ticks.len());
        let values = || cells.iter().filter_map(|(at, cell)| Some((*at, cell.value()?)));
        let shading = ColourScale::new(ramp, &title, values().map(|(_, value)| value));
        let height = if is_table { 19.0 * rows as f64 } else { (30.0 * rows as f64).min(360.0) };
        let frame = self.axes(x, y, [110.0 * columns as f64, height.max(140.0)], ColourScale::ROOM);

        for (at, value) in values() {
            self.canvas.fill(Role::Cell, area(&frame, at), shading.colour(value), 1.0);
        }
        let undefined: Vec<_> = cells.iter().filter(|(_, cell)| **cell == Cell::Undefined).collect();
        undefined.iter().for_each(|(at, _)| self.canvas.hatch(Role::Hatch, area(&frame, **at)));
        let cell = area(&frame, [0, 0]);
        if cell.width().min(cell.height()) >= 14.0 {
            let uprights = (1..columns).map(|column| frame.upright(column as f64 - 0.5).to_vec());
            let levels = (1..rows).map(|row| frame.level(row as f64 - 0.5).to_vec());
            self.canvas.add(
                Role::Grid,
                Primitive::Strokes(uprights.chain(levels).collect(), Pen::solid(Colour(0xf0f0f0), 0.7)),
            );
        }
        self.canvas.outline(Role::Frame, frame.area, EDGE);

        let mut keys = Vec::new();
        let edges = if ramp == Ramp::Ratios && !is_table { boundary(&frame, &cells) } else { Vec::new() };
        if !edges.is_empty() {
            self.canvas.add(Role::Boundary, Primitive::Strokes(edges, BOUNDARY));
            keys.push((Swatch::Line(BOUNDARY), "1× boundary".to_owned()));
        }
        let widest = values().map(|(_, value)| Font::TINY.width(&number::short(value))).fold(0.0, f64::max);
        let size = (Font::TINY.size * (cell.width() - 4.0) / widest).min(cell.height() - 4.0).min(Font::SMALL.size);
        if size >= 7.5 {
            let font = Font { size: (size * 2.0).floor() / 2.0, ..Font::TINY };
            for (at, value) in values() {
                let label = Label::new(&number::short(value), font, Anchor::Middle, area(&frame, at).centre());
                self.canvas.text(Role::Value, label.coloured(shading.colour(value).text_colour()));
            }
        }
        shading.bar(self, frame.area);
        keys.extend((!undefined.is_empty()).then(|| (Swatch::Hatched, "undefined shape".to_owned())));
        keys.extend((cells.len() < columns * rows).then(|| (Swatch::Empty, "not measured".to_owned())));
        self.legend(&keys);
    }
}

impl Cell {
    fn value(self) -> Option<f64> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }
}

fn area(frame: &Frame, at: [usize; 2]) -> Rect {
    let [column, row] = at.map(|place| place as f64);
    let ([left, top], [right, bottom]) = (frame.point(column - 0.5, row + 0.5), frame.point(column + 0.5, row - 0.5));
    Rect { left, top, right, bottom }
}

/// The edges between a cell under 1 and a neighbour that is not. Nothing is guessed beside an empty cell.
fn boundary(frame: &Frame, cells: &BTreeMap<[usize; 2], Cell>) -> Vec<Vec<[f64; 2]>> {
    let gains = |at: [usize; 2]| Some(cells.get(&at)?.value()? >= 1.0);
    let mut edges = Vec::new();
    for &[column, row] in cells.keys() {
        let Rect { left, top, right, bottom } = area(frame, [column, row]);
        for (neighbour, start) in [([column + 1, row], [right, bottom]), ([column, row + 1], [left, top])] {
            if gains([column, row]).zip(gains(neighbour)).is_some_and(|(this, that)| this != that) {
                edges.push(vec![start, [right, top]]);
            }
        }
    }
    edges
}
