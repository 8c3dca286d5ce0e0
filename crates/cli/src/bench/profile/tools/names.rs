//! The names that NVIDIA's tools print, made like our own.

/// `ops::scale<float>`, from `void ops::scale<float>(float *, int)`.
pub fn kernel(declared: &str) -> &str {
    let name = declared.trim();
    let name = name.strip_prefix("void ").unwrap_or(name);
    let mut depth = 0;
    let opens_last = |(_, letter): &(usize, char)| {
        depth += i32::from(*letter == ')') - i32::from(*letter == '(');
        depth == 0
    };
    match name.char_indices().rev().find(opens_last) {
        Some((at @ 1.., '(')) => &name[..at],
        _ => name,
    }
}

/// `cudaLaunchKernel`, from `cudaLaunchKernel_v7000`.
pub fn call(versioned: &str) -> &str {
    match versioned.rsplit_once("_v") {
        Some((name, version)) if version.len() >= 4 && version.bytes().all(|it| it.is_ascii_digit()) => name,
        _ => versioned,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_surrounds_a_name_is_dropped() {
        assert_eq!(kernel("void ops::fft<(int)8, float>(T2 *, void (*)(int))"), "ops::fft<(int)8, float>");
        for plain in ["nvjet_tst_64x8", "fft<(int)8>", "(anonymous)", "broken)", ""] {
            assert_eq!(kernel(plain), plain);
        }
        assert_eq!(["cudaMalloc_v3020", "cuMemAlloc_v2"].map(call), ["cudaMalloc", "cuMemAlloc_v2"]);
    }
}
