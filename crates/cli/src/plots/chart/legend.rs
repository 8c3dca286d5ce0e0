//! The legend, which lies under the chart and so covers no data.

use super::{Page, Style, frame::EDGE};
use crate::plots::canvas::{Anchor, Colour, Font, Label, Pen, Point, Rect, Role};

const SWATCH: f64 = 28.0;
const BETWEEN: f64 = 16.0;

/// The sample of a line, marker or fill that a legend shows beside a name.
#[derive(Clone, Copy)]
pub enum Swatch {
    /// A line with a marker.
    Series(Style),
    Marker(Style),
    Line(Pen),

    Hatched,
    Empty,
}

/// One entry of a legend.
pub type Key = (Swatch, String);

impl Page {
    /// On one line if the keys fit, else in columns.
    pub fn legend(&mut self, keys: &[Key]) {
        let font = Font::SMALL;
        let names: Vec<_> =
            keys.iter().map(|(_, name)| font.fit(name, self.room() / 2.0 - SWATCH - 2.0 * BETWEEN)).collect();
        let widths: Vec<_> = names.iter().map(|name| SWATCH + 5.0 + font.width(name) + BETWEEN).collect();
        let columns = |rows: usize| widths.chunks(rows).map(|column| column.iter().copied().fold(0.0, f64::max));
        let Some(rows) = (1..=keys.len()).find(|&rows| columns(rows).sum::<f64>() - BETWEEN <= self.room()) else {
            return;
        };
        let mut left = (self.canvas.width - columns(rows).sum::<f64>() + BETWEEN) / 2.0;
        let pitch = font.line_height() + 2.0;
        for (column, width) in columns(rows).enumerate() {
            for (row, ((swatch, _), name)) in keys.iter().zip(&names).skip(column * rows).take(rows).enumerate() {
                let y = self.cursor + (row as f64 + 0.5) * pitch;
                self.swatch(*swatch, [left + SWATCH / 2.0, y]);
                self.canvas.text(Role::Legend, Label::new(name, font, Anchor::Start, [left + SWATCH + 5.0, y]));
            }
            left += width;
        }
        self.cursor += rows as f64 * pitch + 2.0;
    }

    fn swatch(&mut self, swatch: Swatch, [x, y]: Point) {
        let (canvas, role) = (&mut self.canvas, Role::Legend);
        let (line, area) = ([[x - SWATCH / 2.0, y], [x + SWATCH / 2.0, y]], Rect::around([x + 4.0, y], 20.0, 11.0));
        match swatch {
            Swatch::Series(style) => {
                canvas.line(role, line, style.pen());
                style.mark(canvas, role, [x, y], 3.8);
            }
            Swatch::Marker(style) => style.mark(canvas, role, [x + 8.0, y], 4.2),
            Swatch::Line(pen) => canvas.line(role, line, pen),
            Swatch::Hatched | Swatch::Empty => {
                if matches!(swatch, Swatch::Hatched) {
                    canvas.hatch(role, area);
                }
                canvas.outline(role, area, Pen { colour: Colour::GREY, ..EDGE });
            }
        }
    }
}
