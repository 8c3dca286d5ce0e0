//! Rectangles and capital letters in a palette's colours, saved as a PNG.

/// Pixels to each dot of a glyph, which is 5 dots by 7.
const DOT: usize = 2;
pub const LETTER_WIDTH: usize = 6 * DOT;
pub const LETTER_HEIGHT: usize = 7 * DOT;

/// Each glyph's rows, top first.
const GLYPHS: [(char, [u8; 7]); 34] = [
    ('0', [14, 17, 19, 21, 25, 17, 14]),
    ('1', [4, 12, 4, 4, 4, 4, 14]),
    ('2', [14, 17, 1, 2, 4, 8, 31]),
    ('3', [30, 1, 1, 14, 1, 1, 30]),
    ('4', [2, 6, 10, 18, 31, 2, 2]),
    ('5', [31, 16, 30, 1, 1, 17, 14]),
    ('6', [6, 8, 16, 30, 17, 17, 14]),
    ('7', [31, 1, 2, 4, 8, 8, 8]),
    ('8', [14, 17, 17, 14, 17, 17, 14]),
    ('9', [14, 17, 17, 15, 1, 2, 12]),
    ('A', [14, 17, 17, 31, 17, 17, 17]),
    ('C', [14, 17, 16, 16, 16, 17, 14]),
    ('D', [30, 17, 17, 17, 17, 17, 30]),
    ('E', [31, 16, 16, 30, 16, 16, 31]),
    ('F', [31, 16, 16, 30, 16, 16, 16]),
    ('G', [14, 17, 16, 23, 17, 17, 15]),
    ('H', [17, 17, 17, 31, 17, 17, 17]),
    ('I', [14, 4, 4, 4, 4, 4, 14]),
    ('L', [16, 16, 16, 16, 16, 16, 31]),
    ('M', [17, 27, 21, 21, 17, 17, 17]),
    ('N', [17, 25, 25, 21, 19, 19, 17]),
    ('O', [14, 17, 17, 17, 17, 17, 14]),
    ('R', [30, 17, 17, 30, 20, 18, 17]),
    ('S', [15, 16, 16, 14, 1, 1, 30]),
    ('T', [31, 4, 4, 4, 4, 4, 4]),
    ('U', [17, 17, 17, 17, 17, 17, 14]),
    ('V', [17, 17, 17, 17, 17, 10, 4]),
    ('W', [17, 17, 17, 21, 21, 27, 17]),
    ('X', [17, 17, 10, 4, 10, 17, 17]),
    ('x', [0, 0, 17, 10, 4, 10, 17]),
    ('>', [16, 8, 4, 2, 4, 8, 16]),
    ('/', [1, 1, 2, 4, 8, 16, 16]),
    (':', [0, 4, 4, 0, 4, 4, 0]),
    (',', [0, 0, 0, 0, 4, 4, 8]),
];

/// A colour is an index into the palette; the canvas starts in the first.
pub struct Canvas {
    width: usize,
    height: usize,
    pixels: Vec<u8>,
}

impl Canvas {
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, height, pixels: vec![0; width * height] }
    }

    /// What lies past the canvas's edge is cut off.
    pub fn fill(&mut self, [x, y]: [usize; 2], [width, height]: [usize; 2], colour: u8) {
        for row in self.pixels.chunks_mut(self.width).skip(y).take(height) {
            row.iter_mut().skip(x).take(width).for_each(|pixel| *pixel = colour);
        }
    }

    pub fn text(&mut self, [x, y]: [usize; 2], text: &str, colour: u8) {
        for (place, character) in text.chars().enumerate() {
            let rows = GLYPHS.iter().find(|glyph| glyph.0 == character).map_or([0; 7], |glyph| glyph.1);
            for (down, row) in rows.into_iter().enumerate() {
                for across in (0..5).filter(|across| row & (16 >> across) != 0) {
                    self.fill([x + place * LETTER_WIDTH + across * DOT, y + down * DOT], [DOT, DOT], colour);
                }
            }
        }
    }

    pub fn to_png(&self, palette: &[[u8; 3]]) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(palette.as_flattened());
        let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(&self.pixels));
        written.expect("a canvas is a valid image, and memory takes any write");
        bytes
    }
}
