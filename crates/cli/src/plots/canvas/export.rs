//! A canvas as the bytes of a file.

use super::{
    Canvas,
    font::Weight,
    svg::{Svg, TextStyle},
};
use kernelgate_core::base::{Error, ErrorKind, Result};
use resvg::{
    tiny_skia::{Pixmap, Transform},
    usvg::{self, fontdb},
};
use std::{
    fmt::Display,
    sync::{Arc, LazyLock},
};

const PIXELS_AN_INCH: f32 = 96.0;

/// A file format for figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Format {
    Svg,
    Png,
    Pdf,
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Svg => "svg",
            Self::Png => "png",
            Self::Pdf => "pdf",
        }
    }
}

impl Canvas {
    pub fn svg(&self, title: &str, description: &str) -> String {
        Svg { canvas: self, title, description, text_style: TextStyle::Outlines }.to_string()
    }

    /// Opaque, and marked with its resolution, so that it is placed at the size of the PDF.
    pub fn png(&self, dpi: u16) -> Result<Vec<u8>> {
        let zoom = f32::from(dpi) / PIXELS_AN_INCH;
        let [width, height] = [self.width, self.height].map(|side| (side as f32 * zoom) as u32);
        let mut pixels = Pixmap::new(width, height).ok_or_else(|| failed("it has no size"))?;
        resvg::render(&self.tree(TextStyle::Outlines)?, Transform::from_scale(zoom, zoom), &mut pixels.as_mut());
        let opaque: Vec<_> = pixels.data().as_chunks().0.iter().map(|&[r, g, b, _]| [r, g, b]).collect();

        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, width, height);
        let a_metre = (f64::from(dpi) / 0.0254).round() as u32;
        encoder.set_pixel_dims(Some(png::PixelDimensions { xppu: a_metre, yppu: a_metre, unit: png::Unit::Meter }));
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_deflate_compression(png::DeflateCompression::Level(2));
        encoder.set_filter(png::Filter::Up);
        let mut writer = encoder.write_header().map_err(failed)?;
        writer.write_image_data(opaque.as_flattened()).and_then(|()| writer.finish()).map_err(failed)?;
        Ok(file)
    }

    /// One page, whose text can be searched and whose fonts are embedded.
    pub fn pdf(&self) -> Result<Vec<u8>> {
        let page = svg2pdf::PageOptions { dpi: PIXELS_AN_INCH };
        svg2pdf::to_pdf(&self.tree(TextStyle::Text)?, Default::default(), page).map_err(failed)
    }

    fn tree(&self, text_style: TextStyle) -> Result<usvg::Tree> {
        static FONTS: LazyLock<Arc<fontdb::Database>> = LazyLock::new(|| {
            let mut fonts = fontdb::Database::new();
            for weight in [Weight::Regular, Weight::Bold] {
                fonts.load_font_source(fontdb::Source::Binary(Arc::new(weight.file())));
            }
            let family = fonts.faces().flat_map(|face| &face.families).map(|(name, _)| name.clone()).next();
            fonts.set_sans_serif_family(family.expect("the font is built in"));
            Arc::new(fonts)
        });
        let text = Svg { canvas: self, title: "", description: "", text_style }.to_string();
        usvg::Tree::from_str(&text, &usvg::Options { fontdb: FONTS.clone(), ..Default::default() }).map_err(failed)
    }
}

fn failed(why: impl Display) -> Error {
    Error::new(ErrorKind::Io, format!("cannot render the figure: {why}")).next("`--format svg` needs no rendering")
}
