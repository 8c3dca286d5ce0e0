//! Two axes laid out on a page, with as much room as their labels need.

use super::{Axis, Page, axis::Scale};
use crate::plots::canvas::{Anchor, Colour, Font, Label, Pen, Point, Primitive, Rect, Role};

const TICK: f64 = 4.0;
/// From the frame to a tick's label.
const GAP: f64 = 7.0;
pub const WIDEST_Y_LABEL: f64 = 320.0;
const WIDEST_X_LABEL: f64 = 160.0;
pub const EDGE: Pen = Pen::solid(Colour::SLATE, 0.8);

/// The plotting area between two axes. It maps values to pixels.
pub struct Frame {
    pub area: Rect,
    pub x: Axis,
    pub y: Axis,
}

impl Frame {
    pub fn point(&self, x: f64, y: f64) -> Point {
        let area = self.area;
        [area.left + self.x.share(x) * area.width(), area.bottom - self.y.share(y) * area.height()]
    }

    pub fn level(&self, y: f64) -> [Point; 2] {
        self.x.range.map(|x| self.point(x, y))
    }

    pub fn upright(&self, x: f64) -> [Point; 2] {
        self.y.range.map(|y| self.point(x, y))
    }
}

impl Page {
    /// A frame with a grid, as wide as the page.
    pub fn plot(&mut self, x: Axis, y: Axis) -> Frame {
        let frame = self.axes(x, y, [self.canvas.width, 280.0], 0.0);
        let levels = frame.y.ticks.iter().map(|(y, _)| frame.level(*y).to_vec());
        let uprights = frame.x.ticks.iter().filter(|_| frame.x.scale != Scale::Places);
        let lines = levels.chain(uprights.map(|(x, _)| frame.upright(*x).to_vec())).collect();
        self.canvas.add(Role::Grid, Primitive::Strokes(lines, Pen::solid(Colour::MIST, 0.7)));
        self.canvas.outline(Role::Frame, frame.area, EDGE);
        frame
    }

    /// Draws the ticks and titles of a frame that is at most `width` wide, and leaves `aside` free on its right.
    pub(super) fn axes(&mut self, mut x: Axis, mut y: Axis, [width, height]: [f64; 2], aside: f64) -> Frame {
        let font = Font::SMALL;
        let [widest_x, widest_y] = [(&mut x, WIDEST_X_LABEL), (&mut y, WIDEST_Y_LABEL)].map(|(axis, most)| {
            axis.ticks.iter_mut().for_each(|(_, label)| *label = font.fit(label, most));
            axis.ticks.iter().map(|(_, label)| font.width(label)).fold(0.0, f64::max)
        });
        let overhang = if x.scale == Scale::Places { 0.0 } else { (widest_x / 2.0 - 16.0).max(0.0) };
        let left = Self::MARGIN + Font::BODY.line_height() + 6.0 + widest_y + GAP;
        let room = self.canvas.width - Self::MARGIN - aside.max(overhang + 4.0) - left;
        let left = (left + (room - width).max(0.0) / 2.0).round();
        let area = Rect { left, top: self.cursor, right: left + width.min(room).floor(), bottom: self.cursor + height };
        let frame = Frame { area, x, y };

        let mut ticks = Vec::new();
        for (value, label) in frame.y.legible(height, |_| font.size + 2.0) {
            let [_, y] = frame.point(0.0, *value);
            ticks.push(vec![[left - TICK, y], [left, y]]);
            self.canvas.text(Role::YTick, Label::new(label, font, Anchor::End, [left - GAP, y]));
        }
        // A place's name cannot be told from its neighbours', so names are turned before any is dropped.
        let is_turned = frame.x.scale == Scale::Places && widest_x + 5.0 > area.width() / frame.x.ticks.len() as f64;
        let room = |label: &str| if is_turned { font.size + 3.0 } else { font.width(label) + 4.9 };
        for (value, label) in frame.x.legible(area.width(), room) {
            let [x, _] = frame.point(*value, 0.0);
            ticks.push(vec![[x, area.bottom], [x, area.bottom + TICK]]);
            let label = match is_turned {
                true => Label::new(label, font, Anchor::End, [x, area.bottom + GAP]).upright(),
                false => Label::new(label, font, Anchor::Middle, [x, area.bottom + GAP + font.size / 2.0]),
            };
            self.canvas.text(Role::XTick, label);
        }
        let minor_x =
            frame.x.minor.iter().map(|x| frame.upright(*x)[0]).map(|[x, y]| vec![[x, y], [x, y + TICK / 2.0]]);
        let minor_y = frame.y.minor.iter().map(|y| frame.level(*y)[0]).map(|[x, y]| vec![[x, y], [x - TICK / 2.0, y]]);
        ticks.extend(minor_x.chain(minor_y));
        self.canvas.add(Role::Frame, Primitive::Strokes(ticks, EDGE));

        let [middle_x, middle_y] = area.centre();
        let below = area.bottom + GAP + if is_turned { widest_x } else { font.size } + 14.0;
        let title = Font::BODY.fit(&frame.x.title, 2.0 * (middle_x.min(self.canvas.width - middle_x) - Self::MARGIN));
        self.canvas.text(Role::AxisTitle, Label::new(&title, Font::BODY, Anchor::Middle, [middle_x, below]));
        self.side_title(&frame.y.title, [left - GAP - widest_y - 14.0, middle_y], height);
        self.cursor = below + 14.0;
        frame
    }

    pub(super) fn side_title(&mut self, title: &str, at: Point, height: f64) {
        let title = Font::BODY.fit(title, height + 16.0);
        self.canvas.text(Role::AxisTitle, Label::new(&title, Font::BODY, Anchor::Middle, at).upright());
    }
}
