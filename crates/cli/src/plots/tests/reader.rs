//! Reads a figure by its labels and marks alone.

use crate::plots::{
    Catalogue, Figure, Format,
    canvas::{Label, Point, Primitive, Rect, Role},
};
use kernelgate_core::base::files;
use std::path::Path;

impl Figure {
    pub fn forms(&self, role: Role) -> impl Iterator<Item = &Primitive> {
        self.canvas.marks.iter().filter(move |(it, _)| *it == role).map(|(_, form)| form)
    }

    pub fn labels(&self, role: Role) -> Vec<&Label> {
        self.forms(role).filter_map(|form| if let Primitive::Text(label) = form { Some(label) } else { None }).collect()
    }

    pub fn texts(&self, role: Role) -> Vec<&str> {
        self.labels(role).into_iter().map(|label| label.text.as_str()).collect()
    }

    /// The values at a point, by the labels of the ticks. The scale is the one on which they are evenly spread.
    pub fn read(&self, point: Point) -> Point {
        [(Role::XTick, 0), (Role::YTick, 1)].map(|(role, side)| {
            let tick = |label: &&Label| (label.at[side], label.text.parse::<f64>().unwrap_or(f64::NAN));
            let ticks: Vec<_> = self.labels(role).iter().map(tick).collect();
            let [(start, low), (second, check), .., (end, high)] = ticks[..] else { return f64::NAN };
            let linear = |at: f64| low + (high - low) * (at - start) / (end - start);
            let log = |at: f64| low * (high / low).powf((at - start) / (end - start));
            let value =
                if (linear(second) / check - 1.0).abs() < 1e-6 { linear(point[side]) } else { log(point[side]) };
            format!("{value:.3e}").parse().unwrap()
        })
    }

    /// The values at the corners of each mark, to four digits.
    pub fn traces(&self, role: Role) -> Vec<Vec<Point>> {
        self.forms(role).map(|form| points(form).into_iter().map(|point| self.read(point)).collect()).collect()
    }

    /// The labels of the column and the row nearest to a point.
    pub fn place(&self, point: Point) -> String {
        let nearest = |role, side: usize| {
            let distance = |label: &Label| (label.at[side] - point[side]).abs();
            self.labels(role).into_iter().min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap().text.clone()
        };
        format!("{}/{}", nearest(Role::XTick, 0), nearest(Role::YTick, 1))
    }

    pub fn places(&self, role: Role) -> Vec<String> {
        self.forms(role).map(|form| self.place(bounds(form).centre())).collect()
    }

    /// As in `64/8: 1.50`.
    pub fn values(&self) -> Vec<String> {
        self.labels(Role::Value).iter().map(|label| format!("{}: {}", self.place(label.at), label.text)).collect()
    }

    /// With `KERNELGATE_GALLERY` set to a folder, it also leaves the figure there to be looked at.
    #[track_caller]
    pub fn assert_legible(&self, scene: &str) {
        let (id, canvas) = (&self.entry.id, &self.canvas);
        for folder in std::env::var_os("KERNELGATE_GALLERY").iter().map(Path::new) {
            for format in [Format::Svg, Format::Pdf] {
                let path = folder.join(scene).join(format!("{id}.{}", format.extension()));
                files::write_atomic(&path, &self.file(format, 96).unwrap()).unwrap();
            }
        }
        for (_, form) in &canvas.marks {
            let is_on_page = |[x, y]: &Point| (0.0..=canvas.width).contains(x) && (0.0..=canvas.height).contains(y);
            assert!(points(form).iter().all(is_on_page), "{scene}/{id}: {form:?} is off the page");
        }
        let texts = canvas.marks.iter().map(|(_, form)| form).filter(|form| matches!(form, Primitive::Text(_)));
        let texts: Vec<_> = texts.map(|form| (form, bounds(form))).collect();
        for (at, (form, a)) in texts.iter().enumerate() {
            let overlaps = |b: &Rect| a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
            let other = texts[..at].iter().find(|(_, b)| overlaps(b));
            assert!(other.is_none(), "{scene}/{id}: {form:?} overlaps {other:?}");
        }
        assert!(
            !self.texts(Role::XTick).is_empty() && !self.texts(Role::YTick).is_empty(),
            "{scene}/{id} has no ticks"
        );
        for title in self.texts(Role::AxisTitle) {
            assert!(title.ends_with(')'), "{scene}/{id}: `{title}` has no unit");
        }
    }
}

#[track_caller]
pub fn assert_all_legible(scene: &str, catalogue: &Catalogue) {
    assert!(catalogue.entries().next().is_some(), "{scene} has no figures");
    catalogue.entries().for_each(|entry| catalogue.draw(&entry.id).unwrap().assert_legible(scene));
}

pub fn points(form: &Primitive) -> Vec<Point> {
    match form {
        Primitive::Strokes(lines, _) => lines.concat(),
        Primitive::Polygon { corners, .. } => corners.clone(),
        Primitive::Disc { centre, .. } => vec![*centre],
        Primitive::Text(label @ Label { at: [x, y], font, .. }) => {
            let ends = [(-label.lead(), -font.size / 2.0), (font.width(&label.text) - label.lead(), font.size / 2.0)];
            ends.map(|(along, across)| if label.upright { [x + across, y - along] } else { [x + along, y + across] })
                .into()
        }
    }
}

pub fn bounds(form: &Primitive) -> Rect {
    let points = points(form);
    let [[left, right], [top, bottom]] =
        [0, 1].map(|side| crate::plots::chart::extent(points.iter().map(|it| it[side])));
    Rect { left, top, right, bottom }
}
