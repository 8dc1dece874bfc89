//! Subscript strings: writing through one must change exactly the elements that reading through it gives.

#![no_main]

use std::collections::HashSet;

use tensh::{Code, Index, Tensor};

libfuzzer_sys::fuzz_target!(init: tensh_fuzz::confine(), |text: &str| {
    let parts = match Index::parse(text) {
        Ok(parts) => parts,
        Err(error) => return assert!(matches!(error.code(), Code::Argument | Code::Limit), "{error:?}"),
    };
    for shape in [&[][..], &[5], &[2, 0, 3], &[2, 3, 1, 4]] {
        let places: Vec<i64> = (0..shape.iter().product()).collect();
        let tensor = Tensor::from_slice(&places, shape).unwrap();
        let read = tensor.get(&parts).and_then(|picked| picked.to_vec::<i64>());
        let written = tensor.set(&parts, -1);
        let changed = tensor.to_vec::<i64>().unwrap().into_iter().zip(places).filter(|(now, was)| now != was);
        let changed: HashSet<i64> = changed.map(|(_, place)| place).collect();
        match (read, written) {
            (Ok(read), Ok(())) => assert_eq!(changed, HashSet::from_iter(read)),
            (Ok(_), Err(error)) => panic!("it can be read, but not written: {error:?}"),
            (Err(error), _) => assert!(changed.is_empty() || error.code() == Code::OutOfMemory, "{error:?}"),
        }
    }
});
