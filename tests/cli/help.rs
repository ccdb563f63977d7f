//! `--help`, and completions.

use std::process::Command;

use crate::Desk;

/// What bash offers for the last of these words.
fn completed(desk: &Desk, words: &str) -> Vec<String> {
    desk.file("completions.bash", desk.run("completions bash").out);
    let script = r#"source completions.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _traceme traceme "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    let mut bash = Command::new("bash");
    let output = bash.args(["-c", script, "bash"]).args(words.split(' ')).current_dir(desk.path("")).output().unwrap();
    String::from_utf8(output.stdout).unwrap().split_whitespace().map(String::from).collect()
}

fn commands(desk: &Desk) -> Vec<String> {
    let mut words = completed(desk, "traceme ");
    words.retain(|word| !word.starts_with('-') && word != "help");
    assert!(words.len() > 10, "{words:?}");
    words
}

#[test]
fn bash_completes_commands_and_options() {
    let desk = Desk::new();
    assert_eq!(completed(&desk, "traceme cr"), ["critical-path"]);
    assert_eq!(completed(&desk, "traceme diff --fail"), ["--fail-above"]);
}

#[test]
fn each_command_is_listed_once_under_a_question() {
    let desk = Desk::new();
    let help = desk.run("--help").out;
    for command in commands(&desk) {
        let row = format!("\n  {command} ");
        let headings = help.split("\n\n").filter(|part| part.contains(&row)).map(|part| part.lines().next().unwrap());
        assert!(matches!(Vec::from_iter(headings)[..], [heading] if heading.ends_with('?')), "{command} in {help}");
    }
}

#[test]
fn each_command_has_an_example_that_it_accepts() {
    let desk = Desk::new();
    for command in commands(&desk) {
        let help = desk.run(&format!("{command} --help")).out;
        let (_, example) = help.split_once("Example:\n  traceme ").unwrap();
        assert!(example.starts_with(&command), "{help}");
        // It reads the arguments before `--help` as usual, but does not run.
        let ran = desk.run(&format!("{} --help", example.trim()));
        assert_eq!(ran.code, 0, "{example}: {}", ran.err);
    }
}
