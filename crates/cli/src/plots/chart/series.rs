//! Lines of measured values, with their bands.

use super::{Frame, Key, Page, Style, Swatch, axis::Scale};
use crate::plots::canvas::{Pen, Primitive, Role};

/// The least distance between two markers of a line.
const MARKER_PITCH: f64 = 9.0;

/// One measured value, with its spread.
#[derive(Clone, Copy, Debug)]
pub struct DataPoint {
    pub x: f64,
    pub y: f64,
    /// The standard deviation of `y`, as a share of it.
    pub sigma: f64,
}

/// The points that share a style and an entry of the legend.
pub struct Series {
    pub name: String,
    pub style: Style,
    /// Each is joined by a line. Nothing is drawn across the gap between two.
    pub runs: Vec<Vec<DataPoint>>,
}

impl DataPoint {
    /// Two standard deviations each way, as factors, so that a ratio's band stays positive.
    pub fn band(self) -> [f64; 2] {
        let factor = (2.0 * self.sigma.min(3.0)).exp();
        [self.y / factor, self.y * factor]
    }
}

impl Series {
    /// The values that an axis must hold.
    pub fn reach(&self) -> impl Iterator<Item = f64> {
        self.runs.iter().flatten().flat_map(|dot| dot.band())
    }

    pub fn key(&self) -> Key {
        let is_joined = self.runs.iter().any(|run| run.len() > 1);
        (if is_joined { Swatch::Series(self.style) } else { Swatch::Marker(self.style) }, self.name.clone())
    }
}

impl Page {
    /// A dot that stands alone has its band as a bar. On named places such dots stand side by side.
    pub fn series(&mut self, frame: &Frame, all: &[Series]) {
        let is_apart =
            frame.x.scale == Scale::Places && all.iter().flat_map(|each| &each.runs).all(|run| run.len() == 1);
        let place = frame.area.width() / frame.x.ticks.len().max(1) as f64;
        let pitch = if is_apart { (0.6 * place / all.len() as f64).min(12.0) } else { 0.0 };
        let shift = |index: usize| (index as f64 - (all.len() - 1) as f64 / 2.0) * pitch / place;
        let runs =
            || all.iter().enumerate().flat_map(|(at, each)| each.runs.iter().map(move |run| (at, each.style, run)));
        for (index, style, run) in runs() {
            let edge = |side: usize| run.iter().map(move |dot| frame.point(dot.x + shift(index), dot.band()[side]));
            let corners: Vec<_> = edge(0).chain(edge(1).rev()).collect();
            if let [[x, low], [_, high]] = corners[..] {
                let cap = |y| vec![[x - 3.0, y], [x + 3.0, y]];
                // Caps that touch the marker would blur its shape.
                let caps = [low, high].into_iter().filter(|_| low - high > 13.0).map(cap);
                let bar =
                    Primitive::Strokes([corners].into_iter().chain(caps).collect(), Pen::solid(style.colour(), 1.0));
                self.canvas.add(Role::Band, bar);
            } else {
                self.canvas.shade(Role::Band, corners, style.colour(), 0.18);
            }
        }
        // The first series is the one that matters most, so it is drawn last.
        for (index, style, run) in runs().rev() {
            let points: Vec<_> = run.iter().map(|dot| frame.point(dot.x + shift(index), dot.y)).collect();
            if points.len() > 1 {
                self.canvas.line(Role::Line, points.clone(), style.pen());
            }
            let is_dense = points.len() as f64 * MARKER_PITCH > frame.area.width();
            let mut marked = f64::MIN;
            for point in points {
                if !is_dense || point[0] - marked >= 4.0 * MARKER_PITCH {
                    style.mark(&mut self.canvas, Role::Marker, point, 3.8);
                    marked = point[0];
                }
            }
        }
    }
}
