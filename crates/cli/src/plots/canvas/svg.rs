//! A canvas as SVG.

use super::{Canvas, Label, Pen, Point, Primitive, Role, font::Weight};
use crate::output::escape::Escaped;
use std::{
    collections::BTreeSet,
    fmt::{self, Display, Formatter},
};
use ttf_parser::{GlyphId, OutlineBuilder};

/// From halfway up a capital to the baseline, as a share of the font's size.
const DROP: f64 = 0.36;

/// How text is written into an SVG file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextStyle {
    /// Looks the same everywhere, with no font installed.
    Outlines,
    /// For the PDF writer, which embeds the font.
    Text,
}

/// A canvas that displays as an SVG document.
pub struct Svg<'a> {
    pub canvas: &'a Canvas,
    pub title: &'a str,
    pub description: &'a str,
    pub text_style: TextStyle,
}

impl Display for Svg<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Canvas { width, height, marks } = self.canvas;
        let size = format!(r#"width="{width}" height="{height}""#);
        writeln!(f, r#"<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} viewBox="0 0 {width} {height}">"#)?;
        writeln!(f, "<title>{}</title>\n<desc>{}</desc>", Escaped(self.title), Escaped(self.description))?;
        writeln!(f, r##"<rect {size} fill="#ffffff"/>"##)?;
        let mut glyphs = BTreeSet::new();
        for run in marks.chunk_by(|a, b| a.0 == b.0) {
            // Smoothed edges would show as seams between cells.
            let edges = if run[0].0 == Role::Cell { r#" shape-rendering="crispEdges""# } else { "" };
            writeln!(f, r#"<g class="{}"{edges}>"#, format!("{:?}", run[0].0).to_lowercase())?;
            run.iter().try_for_each(|(_, form)| self.form(f, form, &mut glyphs))?;
            writeln!(f, "</g>")?;
        }
        writeln!(f, "<defs>")?;
        for (weight, glyph) in glyphs {
            let mut outline = Outline(String::new());
            weight.face().outline_glyph(glyph, &mut outline);
            writeln!(f, r#"<path id="g{}-{}" d="{}"/>"#, weight as u8, glyph.0, outline.0)?;
        }
        writeln!(f, "</defs>\n</svg>")
    }
}

impl Svg<'_> {
    fn form(&self, f: &mut Formatter<'_>, form: &Primitive, glyphs: &mut BTreeSet<(Weight, GlyphId)>) -> fmt::Result {
        match form {
            Primitive::Strokes(lines, pen) => {
                f.write_str(r#"<path d=""#)?;
                lines.iter().try_for_each(|line| Path(line).fmt(f))?;
                writeln!(f, r#"" fill="none"{}/>"#, Stroke(*pen))
            }
            Primitive::Polygon { corners, fill, opacity, edge } => {
                write!(f, r#"<path d="{}Z""#, Path(corners))?;
                match opacity {
                    0.0 => write!(f, r#" fill="none""#)?,
                    1.0 => write!(f, r#" fill="{fill}""#)?,
                    _ => write!(f, r#" fill="{fill}" fill-opacity="{opacity}""#)?,
                }
                edge.iter().try_for_each(|pen| Stroke(*pen).fmt(f))?;
                writeln!(f, "/>")
            }
            Primitive::Disc { centre: [x, y], radius, fill, edge } => {
                writeln!(f, r#"<circle cx="{x:.2}" cy="{y:.2}" r="{radius:.2}" fill="{fill}"{}/>"#, Stroke(*edge))
            }
            Primitive::Text(label) => self.label(f, label, glyphs),
        }
    }

    fn label(&self, f: &mut Formatter<'_>, label: &Label, glyphs: &mut BTreeSet<(Weight, GlyphId)>) -> fmt::Result {
        let Label { at: [x, y], font, colour, .. } = *label;
        let (text, lead, drop) = (Escaped(&label.text), label.lead(), DROP * font.size);
        let place = match label.upright {
            true => format!("translate({:.2} {:.2}) rotate(-90)", x + drop, y + lead),
            false => format!("translate({:.2} {:.2})", x - lead, y + drop),
        };
        if self.text_style == TextStyle::Text {
            let weight = if font.weight == Weight::Bold { 700 } else { 400 };
            let font = format!(r#"font-family="sans-serif" font-size="{}" font-weight="{weight}""#, font.size);
            return writeln!(f, r#"<text transform="{place}" fill="{colour}" {font}>{text}</text>"#);
        }
        let scale = font.scale();
        write!(f, r#"<g aria-label="{text}" transform="{place} scale({scale:.7} -{scale:.7})" fill="{colour}">"#)?;
        for (_, (glyph, [start, _])) in label.text.chars().zip(font.glyphs(&label.text)).filter(|each| each.0 != ' ') {
            glyphs.insert((font.weight, glyph));
            write!(f, r##"<use href="#g{}-{}" x="{start}"/>"##, font.weight as u8, glyph.0)?;
        }
        writeln!(f, "</g>")
    }
}

/// Points that display as the data of an SVG path.
struct Path<'a>(&'a [Point]);

impl Display for Path<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(index, point)| {
            let [x, y] = point.map(|length| (length * 100.0).round() / 100.0);
            write!(f, "{}{x} {y}", if index == 0 { 'M' } else { 'L' })
        })
    }
}

/// A pen that displays as SVG's stroke attributes.
struct Stroke(Pen);

impl Display for Stroke {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Pen { colour, width, dashes } = self.0;
        write!(f, r#" stroke="{colour}" stroke-width="{width}" stroke-linejoin="round""#)?;
        match dashes {
            [] => f.write_str(r#" stroke-linecap="round""#),
            _ => write!(f, r#" stroke-dasharray="{}""#, Vec::from_iter(dashes.iter().map(f64::to_string)).join(" ")),
        }
    }
}

/// The outline of one glyph, collected as the data of an SVG path.
struct Outline(String);

impl OutlineBuilder for Outline {
    fn move_to(&mut self, x: f32, y: f32) {
        self.0 += &format!("M{x} {y}");
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.0 += &format!("L{x} {y}");
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.0 += &format!("Q{x1} {y1} {x} {y}");
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.0 += &format!("C{x1} {y1} {x2} {y2} {x} {y}");
    }

    fn close(&mut self) {
        self.0.push('Z');
    }
}
