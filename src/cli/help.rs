//! `--help`: the commands under the question that each answers, and an example of each.

use std::fmt::Write;

use clap::Command;

/// The commands that answer one question.
struct Topic {
    question: &'static str,
    /// The arguments of each one's example, which begin with its name.
    examples: &'static [&'static str],
}

const TOPICS: &[Topic] = &[
    Topic {
        question: "Where does the time go?",
        examples: &["summary logs", "ops logs --tree --top 20", "functions logs --op matmul"],
    },
    Topic {
        question: "Why was a step slow?",
        examples: &["steps logs --top 10", "critical-path logs --step 3", "report logs -o report.html"],
    },
    Topic {
        question: "What is it doing now, or was it doing when it died?",
        examples: &["top logs", "capture localhost:9012 -o logs --duration 5s"],
    },
    Topic { question: "Did a change make it slower?", examples: &["diff before after --fail-above 5"] },
    Topic {
        question: "How do I get the trace into another tool?",
        examples: &["export logs -o run.pftrace", "group logs -o run.xplane.pb", "op-stats logs -o op_stats.pb"],
    },
    Topic { question: "How do I set up my shell?", examples: &["completions bash"] },
];

const ENDING: &str = "\
`traceme COMMAND --help` has an example and the options.

Exit status: 0 done, 1 error, 2 wrong usage, 3 slower than --fail-above allows, 4 the runs cannot settle that.";

fn command_of(example: &str) -> &str {
    example.split(' ').next().unwrap_or_default()
}

/// clap has no headings for subcommands, so their list is made here.
pub fn with_topics(mut program: Command) -> Command {
    let heading = *program.get_styles().get_header();
    let literal = *program.get_styles().get_literal();
    let width = program.get_subcommands().map(|command| command.get_name().len()).max().unwrap_or(0);
    let mut list = String::new();
    for topic in TOPICS {
        let _ = writeln!(list, "{heading}{}{heading:#}", topic.question);
        for example in topic.examples {
            let name = command_of(example);
            let about = program.find_subcommand(name).and_then(Command::get_about).cloned().unwrap_or_default();
            let _ = writeln!(list, "  {literal}{name:width$}{literal:#}  {about}");
            let ending = format!("{heading}Example:{heading:#}\n  traceme {example}");
            program = program.mut_subcommand(name, |command| command.after_help(ending));
        }
        list.push('\n');
    }
    let options = format!("{heading}Options:{heading:#}\n{{options}}");
    program.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{options}\n\n{ENDING}\n"))
}
