//! `top` on small screens. These are unit tests of the library, as they need its insides.

use std::time::{Duration, SystemTime};

use super::top::Top;
use crate::literal;
use crate::stats::summary::top::ProcessTop;

/// 1,000 ns long. Step 4 is stuck in a wait, beside an open task and activity.
const STUCK: &str = "train[0,100]{_r=1,step_num=0} train[450,100]{_r=1,step_num=1} train[600,20]{_r=1,step_num=2} \
                     train[700,40]{_r=1,step_num=3} train[800,200]{_r=1,step_num=4,_unfinished=1} done[810,10] \
                     lock[850,150]{_wait=1,_unfinished=1} \
                     / upload[300,700]{_a=1,_activity=net,_unfinished=1} \
                     / serve[100,900]{_a=1,P(100,1),_unfinished=1} / over[900,10]{_a=1}";

fn crowded() -> Top {
    let mut text = format!("{STUCK} / '\x1b[2J{}'[0,1000]{{_unfinished=1}}", "漢字 ".repeat(60));
    for thread in 0..40 {
        text += &format!(" / outer{thread}[10,990]{{_unfinished=1}} inner{thread}[20,980]{{_unfinished=1}}");
    }
    let profile = literal::grouped(&text);
    let processes = ["one", "an\x07other with a long name"].map(|name| ProcessTop::of(name, &profile));
    Top { incidents: Vec::new(), processes: processes.into(), errors: vec!["cannot read \x1b]0;title\x07".into()] }
}

#[test]
fn the_view_fits_any_screen_and_names_do_not_steer_it() {
    let top = crowded();
    for (width, height) in [(0, 0), (1, 1), (10, 5), (40, 12), (80, 23), (200, 60)] {
        let lines = top.lines(width, Some(height), SystemTime::UNIX_EPOCH);
        assert!(lines.len() <= height);
        for line in lines {
            assert!(console::measure_text_width(&line) <= width && !line.contains(char::is_control), "{line:?}");
        }
    }
}

#[test]
fn a_long_list_leaves_room_for_the_others() {
    let screen = crowded().lines(80, Some(23), SystemTime::UNIX_EPOCH).join("\n");
    for part in ["error: ", "per second", " self", "open scopes", "oldest open", " more"] {
        assert!(screen.contains(part), "{part:?} is not in\n{screen}");
    }
}

#[test]
fn a_narrow_screen_keeps_the_innermost_scope_and_an_old_trace_says_so() {
    let profile = literal::grouped(&format!("{STUCK} #'Task Environment'{{profile_start_time=0}}"));
    let top = Top { incidents: Vec::new(), processes: vec![ProcessTop::of("t", &profile)], errors: Vec::new() };
    let screen = top.lines(36, None, SystemTime::UNIX_EPOCH + Duration::from_secs(30)).join("\n");
    assert!(screen.contains("\nupload "), "{screen}");
    assert_eq!(screen.matches("p99").count(), 1, "{screen}");
    assert!(screen.contains("line 1  … > lock (waiting 150 ns)") && screen.contains("UTC, 30.0"), "{screen}");
}
