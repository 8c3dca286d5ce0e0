//! Saving a failing case's arrays, and a picture of where its errors lie.

use super::output_checker::OutputChecker;
use crate::{
    base::{Error, Result, files},
    op::recorded::RecordedCase,
    plan::{Array, BufferId, ElementType, Expected, arrays},
    verify::{self, RoundingAllowance},
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::PathBuf, str::FromStr};

/// The file format that `--save` writes a failing case's arrays in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ArrayFormat {
    Npy,
    Npz,
    Safetensors,
}

impl FromStr for ArrayFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim_start_matches('.').to_lowercase().as_str() {
            "npy" => Ok(Self::Npy),
            "npz" => Ok(Self::Npz),
            "safetensors" => Ok(Self::Safetensors),
            _ => Err(Error::usage(format!("`{text}` is not npy, npz or safetensors"))),
        }
    }
}

/// Writes each input under its name, and each result as `name.got` and `name.want`. Returns the folder.
pub(crate) fn save(
    case: &RecordedCase,
    outputs: Option<&(BTreeMap<BufferId, Array>, OutputChecker)>,
    format: ArrayFormat,
) -> Result<PathBuf> {
    let name = case.id.test_name(&format!("seed={}", case.seed)).replace("::", ".");
    let folder = case.package.output_folder().join("failures").join(format!("{name:.200}"));
    let (mut held, mut wanted) = (Vec::new(), Vec::new());
    for (id, spec) in case.plan.buffers() {
        // A huge input was never on the host, and its seed stands for it.
        held.extend(
            (spec.storage_bytes() <= 1 << 30).then(|| case.input(id)).flatten().map(|input| (spec.name.clone(), input)),
        );
        let Some((got, checker)) = outputs.and_then(|(results, checker)| Some((results.get(&id)?, checker))) else {
            continue;
        };
        held.push((format!("{}.got", spec.name), got));
        let Some(want) = checker.expectation.get(&id) else { continue };
        let wide = if spec.element.parts() == 2 { ElementType::Cf64 } else { ElementType::F64 };
        wanted.push((
            format!("{}.want", spec.name),
            match want {
                Expected::Exact(array) => array.clone(),
                Expected::Values(values) => Array::from_values(wide, &got.dims, values),
            },
        ));
        let shares = verify::wrong_mask(
            got,
            want,
            case.tolerance(id),
            checker.rounding.get(&id).unwrap_or(&RoundingAllowance::default()),
        );
        if shares.iter().any(|share| *share > 1.0) {
            let by_element: Vec<_> =
                shares.chunks(spec.element.parts()).map(|parts| parts.iter().copied().fold(0.0, f32::max)).collect();
            files::write_atomic(
                &folder.join(format!("{}.errors.png", spec.name)),
                &verify::picture(&got.dims, &by_element),
            )?;
        }
    }
    let all = held
        .iter()
        .map(|(name, array)| (name.as_str(), *array))
        .chain(wanted.iter().map(|(name, array)| (name.as_str(), array)));
    let all: Vec<_> = all.collect();
    match format {
        ArrayFormat::Npy => {
            all.iter().try_for_each(|one| arrays::write(&folder.join(format!("{}.npy", one.0)), &[*one]))?
        }
        ArrayFormat::Npz => arrays::write(&folder.join("case.npz"), &all)?,
        ArrayFormat::Safetensors => arrays::write(&folder.join("case.safetensors"), &all)?,
    }
    Ok(folder)
}
