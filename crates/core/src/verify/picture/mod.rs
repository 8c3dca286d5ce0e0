//! A map of where an output's errors lie.

mod canvas;

use canvas::{Canvas, LETTER_HEIGHT, LETTER_WIDTH};

/// The most cells along a side. Larger outputs are pooled, each cell showing its worst value.
const MAX_CELLS: usize = 256;
/// The pixels that a side aims for, and the most that one cell gets.
const SIDE: usize = 768;
const MAX_CELL_PIXELS: usize = 32;
const MARGIN: usize = 16;
const LINE: usize = LETTER_HEIGHT + 8;

/// Right values are pale and cool, wrong ones warm and ever darker, so the order survives any colour blindness.
const PALETTE: [[u8; 3]; 8] = [
    [255, 255, 255],
    [60, 60, 60],
    [234, 238, 243],
    [184, 212, 234],
    [238, 150, 0],
    [200, 60, 20],
    [110, 20, 110],
    [0, 0, 0],
];
const TEXT_COLOUR: u8 = 1;
const RIGHT: u8 = 2;
const WRONG: u8 = 4;
const LEGEND: [(u8, &str); 6] =
    [(RIGHT, "RIGHT"), (3, "NEAR 1"), (WRONG, ">1"), (5, ">10"), (6, ">1000"), (7, "NO MATCH")];

fn colour(share: f32) -> u8 {
    let steps = [0.5, 1.0, 10.0, 1000.0, f32::MAX].into_iter().take_while(|step| share > *step || share.is_nan());
    RIGHT + steps.count() as u8
}

/// A PNG of a [`wrong_mask`](super::wrong_mask). The last axis runs across and the others down; an output with one
/// axis is wrapped into lines.
pub fn picture(dims: &[usize], mask: &[f32]) -> Vec<u8> {
    let grid = Grid::pool(dims, mask);
    let size = |cells: usize| (SIDE / cells).min(MAX_CELL_PIXELS);
    let cell = [size(grid.across), size(grid.down)];
    let [width, height] = [cell[0] * grid.across, cell[1] * grid.down];
    let row_label = |row: usize| (if grid.is_wrapped { row * grid.columns } else { row }).to_string();
    let [left, top] = [MARGIN + LETTER_WIDTH * row_label(grid.rows - 1).len() + 8, MARGIN + 2 * LINE + 8];
    let mut canvas = Canvas::new(left + SIDE + 4 * MARGIN, top + height + 2 * MARGIN + 2 * LINE + 8);

    let shape = dims.iter().map(usize::to_string).collect::<Vec<_>>().join(" x ");
    let axes = if grid.is_wrapped { format!("{} TO A LINE", grid.columns) } else { "LAST AXIS ACROSS".to_owned() };
    canvas.text([MARGIN, MARGIN], &format!("{} WRONG IN {shape}, {axes}", grid.wrong), TEXT_COLOUR);

    canvas.fill([left - 1, top - 1], [width + 2, height + 2], TEXT_COLOUR);
    canvas.fill([left, top], [width, height], 0);
    // Cells that are large enough to count are drawn apart.
    let gap = usize::from(cell[0].min(cell[1]) >= 8);
    for (index, &colour) in grid.cells.iter().enumerate() {
        let [x, y] = [left + index % grid.across * cell[0], top + index / grid.across * cell[1]];
        canvas.fill([x, y], [cell[0] - gap, cell[1] - gap], colour);
        if colour >= WRONG {
            // Marks outside the frame lead the eye to a lone wrong cell.
            canvas.fill([left + width + 4, y], [8, cell[1]], WRONG);
            canvas.fill([x, top + height + 4], [cell[0], 8], WRONG);
        }
    }

    let spacing = |cell: usize, room: usize| room.div_ceil(cell).next_power_of_two();
    let widest = LETTER_WIDTH * (grid.columns.to_string().len() + 2);
    for across in (0..grid.across).step_by(spacing(cell[0], widest)) {
        canvas.text([left + across * cell[0], top - LINE], &(across * grid.pool[0]).to_string(), TEXT_COLOUR);
        canvas.fill([left + across * cell[0] - 1, top - 6], [1, 6], TEXT_COLOUR);
    }
    for down in (0..grid.down).step_by(spacing(cell[1], 2 * LINE)) {
        let label = row_label(down * grid.pool[1]);
        canvas.text([left - 8 - LETTER_WIDTH * label.len(), top + down * cell[1]], &label, TEXT_COLOUR);
        canvas.fill([left - 6, top + down * cell[1] - 1], [6, 1], TEXT_COLOUR);
    }
    draw_legend(&mut canvas, top + height + 2 * MARGIN, grid.pool);
    canvas.to_png(&PALETTE)
}

fn draw_legend(canvas: &mut Canvas, top: usize, [across, down]: [usize; 2]) {
    let pooled = if across * down > 1 { format!(", WORST OF EACH {down} x {across}") } else { String::new() };
    canvas.text([MARGIN, top], &format!("ERROR / ALLOWED{pooled}:"), TEXT_COLOUR);
    let mut x = MARGIN;
    for (colour, label) in LEGEND {
        canvas.fill([x, top + LINE], [LETTER_HEIGHT; 2], colour);
        canvas.text([x + LINE, top + LINE], label, TEXT_COLOUR);
        x += LINE + LETTER_WIDTH * (label.len() + 2);
    }
}

/// An output as rows and columns, pooled into cells.
struct Grid {
    rows: usize,
    columns: usize,
    is_wrapped: bool,
    /// The columns and rows in a cell.
    pool: [usize; 2],
    across: usize,
    down: usize,
    /// The colour of each cell; the background where there is no element.
    cells: Vec<u8>,
    /// How many elements are wrong.
    wrong: usize,
}

impl Grid {
    fn pool(dims: &[usize], mask: &[f32]) -> Self {
        let elements = dims.iter().product::<usize>().max(1);
        let long_axes: Vec<usize> = dims.iter().copied().filter(|dim| *dim > 1).collect();
        let (columns, is_wrapped) = match long_axes[..] {
            [.., _, last] => (last, false),
            // A power of two lines up faults that repeat with warps and blocks.
            _ => (elements.isqrt().next_power_of_two().max(32).min(elements), true),
        };
        let rows = elements.div_ceil(columns);
        let pool = [columns, rows].map(|side| side.div_ceil(MAX_CELLS).next_power_of_two());
        let (across, down) = (columns.div_ceil(pool[0]), rows.div_ceil(pool[1]));
        let (mut cells, mut wrong) = (vec![0; across * down], 0);
        // A complex element has two values.
        for (index, parts) in mask.chunks((mask.len() / elements).max(1)).take(elements).enumerate() {
            let worst = parts.iter().copied().map(colour).fold(RIGHT, u8::max);
            let cell = &mut cells[index / columns / pool[1] * across + index % columns / pool[0]];
            *cell = worst.max(*cell);
            wrong += usize::from(worst >= WRONG);
        }
        Self { rows, columns, is_wrapped, pool, across, down, cells, wrong }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_value_survives_pooling_in_its_place() {
        let mut mask = vec![0.0; 1000 * 600];
        mask[999 * 600 + 4] = 1.5;
        let grid = Grid::pool(&[1000, 600], &mask);
        let wrong: Vec<usize> = (0..grid.cells.len()).filter(|&cell| grid.cells[cell] >= WRONG).collect();
        assert_eq!((grid.pool, grid.wrong, wrong), ([4, 4], 1, vec![249 * 150 + 1]));
    }

    #[test]
    fn the_colours_of_wrong_values_start_past_one() {
        assert_eq!([0.0, 1.0, 1.01, 11.0, 1e9, f32::INFINITY, f32::NAN].map(colour), [2, 3, 4, 5, 6, 7, 7]);
    }

    #[test]
    fn every_shape_gives_an_image_that_decodes() {
        for (dims, values) in [(&[][..], 1), (&[0, 5], 0), (&[3, 0, 5], 0), (&[70_000], 70_000), (&[2, 3, 4], 48)] {
            let bytes = picture(dims, &vec![2.0; values]);
            let mut reader = png::Decoder::new(std::io::Cursor::new(bytes)).read_info().unwrap();
            let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
            reader.next_frame(&mut pixels).unwrap();
            let swatch = LETTER_HEIGHT * LETTER_HEIGHT;
            assert_eq!(pixels.iter().filter(|pixel| **pixel == WRONG).count() > swatch, values > 0, "{dims:?}");
        }
    }
}
