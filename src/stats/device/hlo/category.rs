//! An instruction's category, as XLA names it.

use super::fields::Fields;

const INSTRUCTION_OPCODE: u64 = 2;
const INSTRUCTION_FUSION_KIND: u64 = 11;
const INSTRUCTION_WINDOW: u64 = 15;
const WINDOW_DIMENSIONS: u64 = 1;
const DIMENSION_WINDOW_DILATION: u64 = 5;
const DIMENSION_BASE_DILATION: u64 = 6;

#[rustfmt::skip]
const ELEMENTWISE: &[&str] = &[
    "abs", "acos", "acosh", "add", "and", "asin", "asinh", "atan2", "atanh", "bitcast-convert", "cbrt", "ceil", "clamp",
    "compare", "complex", "constant", "convert", "cosh", "cosine", "count-leading-zeros", "divide", "erf",
    "exponential", "exponential-minus-one", "floor", "imag", "is-finite", "log", "log-plus-one", "logistic", "maximum",
    "minimum", "multiply", "negate", "not", "or", "popcnt", "power", "real", "reduce-precision", "remainder",
    "round-nearest-afz", "round-nearest-even", "rsqrt", "select", "shift-left", "shift-right-arithmetic",
    "shift-right-logical", "sign", "sine", "sinh", "sqrt", "stochastic-convert", "subtract", "tan", "tanh", "xor",
];

/// The instruction's category. An opcode that is not known here is its own category.
pub fn of(instruction: Fields) -> String {
    match instruction.text(INSTRUCTION_OPCODE) {
        "fusion" => of_fusion(instruction.text(INSTRUCTION_FUSION_KIND)).into(),
        "convolution" => of_convolution(instruction.message(INSTRUCTION_WINDOW)),
        "copy" | "transpose" | "reshape" | "dynamic-reshape" => "data formatting".into(),
        opcode if ELEMENTWISE.contains(&opcode) => "non-fusion elementwise".into(),
        opcode => opcode.into(),
    }
}

fn of_fusion(kind: &str) -> &'static str {
    match kind {
        "kLoop" => "loop fusion",
        "kInput" => "input fusion",
        "kOutput" => "output fusion",
        "kCustom" => "custom fusion",
        _ => "fusion",
    }
}

fn of_convolution(window: Fields) -> String {
    let is_dilated = |dilation| window.messages(WINDOW_DIMENSIONS).any(|dimension| dimension.number(dilation) != 1);
    let mut category = String::from("convolution");
    if is_dilated(DIMENSION_BASE_DILATION) {
        category += " base-dilated";
    }
    if is_dilated(DIMENSION_WINDOW_DILATION) {
        category += " window-dilated";
    }
    category
}
