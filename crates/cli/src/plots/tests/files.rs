//! The three formats.

use super::{
    reader::bounds,
    rows::{draw, modelled},
};
use crate::plots::{
    Figure, Format,
    canvas::{Primitive, Role},
};
use memchr::memmem;

fn figure() -> Figure {
    draw(&modelled("a", "n=8,1024 batch=1,64", 1.0), "a.heatmap.resident-over-cpu")
}

#[test]
fn an_svg_needs_nothing_from_outside() {
    let (figure, svg) = (figure(), figure().svg());
    assert_eq!(svg, figure.svg());
    let document = resvg::usvg::roxmltree::Document::parse(&svg).unwrap();
    let drawing = ["svg", "title", "desc", "defs", "g", "use", "path", "rect", "circle"];
    for node in document.descendants().filter(|node| node.is_element()) {
        assert!(drawing.contains(&node.tag_name().name()));
        assert!(node.attribute("href").is_none_or(|link| svg.contains(&format!(r#"id="{}""#, &link[1..]))));
    }
    assert!(
        svg.contains(&format!("<title>{}</title>", figure.entry.title)) && svg.contains(r#"aria-label="Size (n)""#)
    );
}

#[test]
fn a_png_has_its_cells_its_letters_and_its_resolution() {
    let figure = figure();
    let file = figure.file(Format::Png, 48).unwrap();
    let mut reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
    assert_eq!((reader.info().width, reader.info().pixel_dims.unwrap().xppu), (320, 1890));
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    let colour = |x: f64, y: f64| {
        let [r, g, b] = pixels.as_chunks().0[(y / 2.0) as usize * 320 + (x / 2.0) as usize];
        u32::from_be_bytes([0, r, g, b])
    };
    for cell in figure.forms(Role::Cell) {
        let Primitive::Polygon { fill, .. } = cell else { panic!("{cell:?}") };
        assert_eq!(colour(bounds(cell).left + 8.0, bounds(cell).top + 8.0), fill.0);
    }
    let title = bounds(figure.forms(Role::Title).next().unwrap());
    assert!((title.left as u32..title.right as u32).any(|x| colour(x.into(), title.centre()[1]) < 0x808080));
    assert_eq!(colour(639.0, 0.0), 0xffffff);
}

#[test]
fn a_pdf_embeds_both_faces() {
    let file = figure().file(Format::Pdf, 0).unwrap();
    let count = |text: &str| memmem::find_iter(&file, text).count();
    assert!(file.starts_with(b"%PDF-") && count("/MediaBox [0 0 480 ") == 1 && count("DejaVuSansCondensed-Bold") > 0);
    assert_eq!((count("/FontFile2"), count("/ToUnicode")), (2, 2));
}
