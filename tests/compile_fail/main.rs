//! Misuse that must not compile, and what the compiler says of it.

#[test]
fn misuse_is_refused_with_its_cause() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/cases/*.rs");
}
