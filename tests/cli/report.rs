//! What `report` puts in the page. `tests/interop/test_report*.py` open it in a browser.

use serde_json::{Value, json};
use traceme::Profile;
use traceme::export::Report;

use crate::sites::with_sites;
use crate::{Desk, literal};

const MS: usize = 1_000_000;

fn data(html: &str) -> Value {
    let (_, rest) = html.split_once(r#"id="data">"#).unwrap();
    let mut page: Value = serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap();
    let texts = page["texts"].take();
    spell_out(&mut page, &texts);
    page
}

/// Puts each shared text in the places that refer to it.
fn spell_out(value: &mut Value, texts: &Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| spell_out(item, texts)),
        Value::Object(fields) => {
            for (key, field) in fields {
                match field.as_u64() {
                    Some(id) if ["name", "host", "source", "arguments", "module"].contains(&key.as_str()) => {
                        *field = texts[id as usize].clone();
                    }
                    _ => spell_out(field, texts),
                }
            }
        }
        _ => {}
    }
}

/// The steps at these positions.
fn listed(page: &Value, positions: &Value) -> Value {
    positions.as_array().unwrap().iter().map(|at| page["steps"][at.as_u64().unwrap() as usize].clone()).collect()
}

fn tab_steps(page: &Value) -> Value {
    listed(page, &column(&page["tabs"], "step"))
}

/// On its slowest host.
fn timeline<'a>(page: &'a Value, step: &Value) -> &'a Value {
    &page["timelines"][step["hosts"][0]["timeline"].as_u64().expect("a timeline") as usize]
}

fn slow_bars(page: &Value) -> Vec<Value> {
    let bars = listed(page, &page["charts"][0]["bars"]);
    bars.as_array().unwrap().iter().filter(|step| step["slow"].is_string()).map(|step| step["name"].clone()).collect()
}

fn page(text: &str) -> Value {
    data(&Report::of(&literal::ungrouped(text)).to_html())
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[track_caller]
fn assert_says(sentences: &Value, part: &str) {
    assert!(sentences.as_array().unwrap().iter().any(|one| one.as_str().unwrap().contains(part)), "{sentences}");
}

/// In each step, `work` takes the time given, and the root 10 ns more.
fn steps(lengths: impl IntoIterator<Item = usize>) -> String {
    steps_every(1000, lengths)
}

fn steps_every(period: usize, lengths: impl IntoIterator<Item = usize>) -> String {
    let step = |(number, length): (usize, usize)| {
        let start = period * number;
        format!("train[{start},{}]{{_r=1,step_num={number}}} work[{start},{length}]{{rows=4}} ", length + 10)
    };
    lengths.into_iter().enumerate().map(step).collect()
}

#[test]
fn a_slow_step_is_told_marked_and_drawn_beside_the_median() {
    let long_steps = page(&steps_every(100 * MS, [9, 9, 39, 9, 9].map(|length| length * MS)));
    assert_says(&long_steps["findings"], r#"More time in "work" slowed step "train 2" from 9.00 ms to 39.0 ms."#);
    let page = page(&steps([91, 90, 390, 92, 89]));
    assert_eq!(slow_bars(&page), ["train 2"]);
    assert_eq!(column(&page["tabs"], "role"), json!(["Slowest", "Median"]));
    assert_eq!(column(&tab_steps(&page), "name"), json!(["train 2", "train 0"]));
    let slowest = &page["timelines"][0];
    assert_eq!(column(&slowest["path"], "duration"), json!([390, 10]));
    assert_eq!(column(&slowest["path"], "track"), json!([0, 0]));
    let work = json!({ "name": "work", "start": 0, "duration": 390, "arguments": "rows = 4" });
    assert_eq!(slowest["tracks"][0]["rows"][1], json!([work]));
    assert_eq!([&page["ops"][0]["own"], &page["ops"][0]["path"]], [752, 752]);
    assert_eq!(column(&page["flame"], "name"), json!(["train steps", "train", "work"]));
    assert_eq!(column(&page["flame"], "total"), json!([802, 802, 752]));
    assert_eq!(page["left_out"], json!([]));
}

#[test]
fn the_median_of_an_even_number_of_steps_is_the_step_that_is_drawn() {
    let page = page(&steps([90, 190, 290, 990]));
    assert_eq!(page["charts"][0]["median"], 200);
    assert_eq!(column(&page["tabs"], "role"), json!(["Slowest", "Median"]));
    assert_eq!(timeline(&page, &tab_steps(&page)[1])["extent"], 200);
}

#[test]
fn ops_and_events_have_their_source_lines_and_threads_their_system_ids() {
    let far = "deep/".repeat(100);
    let text = format!(
        "load@src/a.rs:7@1[0,10] load@src/b.rs:9@1[10,50] load@src/a.rs:7@1[60,10] bare[70,5]
         / stuck@{far}c.rs:2@1[0,1]{{_unfinished=1}}"
    );
    let page = data(&Report::of(&Profile::from_xspace(&with_sites(&text, "1=4711")).unwrap()).to_html());
    let clipped = format!("…{}c.rs:2", &far[far.len() - 194..]);
    assert_eq!(column(&page["ops"], "source"), json!(["src/b.rs:9", null, clipped]));
    assert_eq!(page["unfinished"][0]["source"], clipped);
    let timeline = &page["timelines"][0];
    let sources = column(&timeline["tracks"][0]["rows"][0], "source");
    assert_eq!(sources, json!(["src/a.rs:7", "src/b.rs:9", "src/a.rs:7", null]));
    assert_eq!(column(&timeline["tracks"], "system_id"), json!(["4711", null]));
}

#[test]
fn hosts_are_summed_and_a_step_is_drawn_on_each() {
    let desk = Desk::new();
    desk.trace("a.pb", &steps([50, 60, 300])).trace("b.pb", &steps([70, 80, 90]));
    desk.trace("c.pb", &steps_every(100 * MS, [5, 6, 30].map(|length| length * MS)));
    assert_says(&desk.run("report b.pb c.pb -o r.html --json").json()["findings"], r#"on host "c.pb""#);
    desk.run("report a.pb b.pb -o r.html");
    let page = data(&std::fs::read_to_string(desk.path("r.html")).unwrap());
    let on_hosts = &tab_steps(&page)[0]["hosts"];
    assert_eq!(column(on_hosts, "host"), json!(["a.pb", "b.pb"]));
    assert_eq!(column(on_hosts, "duration"), json!([310, 100]));
    assert_eq!(page["timelines"][on_hosts[1]["timeline"].as_u64().unwrap() as usize]["extent"], 100);
    assert_eq!(column(&page["hosts"], "name"), json!(["b.pb", "a.pb"]));
    assert_eq!(column(&page["hosts"], "median"), json!([90, 70]));
    assert_eq!(column(&page["hosts"], "slowest_in"), json!([2, 1]));
    assert_eq!(column(&page["flame"], "total"), json!([710, 710, 650]));
    desk.run("report a.pb -o a.pb").fails_with(&["would replace the trace"]);
    desk.run("report a.pb -o absent/r.html").fails_with(&["cannot write absent/r.html"]);
}

#[test]
fn without_steps_the_whole_trace_is_drawn() {
    let page = page("load[100,100] parse[100,75] / load[150,10]");
    assert_says(&page["findings"], r#""parse" has 68% of all self time"#);
    assert_says(&page["notes"], "trace_step!");
    assert_eq!(column(&page["timelines"], "extent"), json!([100]));
    assert_eq!(column(&page["timelines"][0]["tracks"], "name"), json!(["line 1", "line 2"]));
}

#[test]
fn losses_and_unfinished_scopes_are_told() {
    let page = page("#/host:CPU{dropped_events=7} stuck[0,500]{_unfinished=1,file=a.csv}");
    assert_says(&page["findings"], "7 events dropped");
    assert_says(&page["findings"], "1 scope still open");
    assert_eq!([&page["unfinished"][0]["name"], &page["unfinished"][0]["arguments"]], ["stuck", "file = a.csv"]);
}

#[test]
fn of_many_steps_the_chart_keeps_the_slow_one() {
    let page = page(&steps((0..1000).map(|number| if number == 500 { 900 } else { 90 })));
    assert_eq!(page["charts"][0]["bars"].as_array().unwrap().len(), 334);
    assert_eq!(slow_bars(&page), ["train 500"]);
    assert_says(&page["left_out"], "the slowest of every 3");
}

#[test]
fn in_a_small_trace_a_step_without_a_bar_is_listed_and_drawn_too() {
    let page = page(&steps([90; 1000]));
    let steps = page["steps"].as_array().unwrap();
    assert_eq!(steps.len(), 1000);
    assert!(steps.iter().all(|step| timeline(&page, step)["extent"] == 100));
}

#[test]
fn a_chosen_step_does_not_share_its_bytes_with_hosts_that_lack_it() {
    let padding = "x".repeat(250);
    let ops: String = (0..15_000).map(|op| format!("op[{},5]{{key=x{op}{padding}}} ", 10 * op)).collect();
    let desk = Desk::new();
    desk.trace("a.pb", &steps([50, 60])).trace("b.pb", &steps([70, 80]));
    desk.trace("c.pb", &format!("load[0,200000]{{_r=1,step_num=7}} {ops}"));
    desk.run("report a.pb b.pb c.pb --step 7 -o r.html");
    let page = data(&std::fs::read_to_string(desk.path("r.html")).unwrap());
    let tabs = tab_steps(&page);
    assert_eq!(tabs[0]["name"], "load 7");
    for step in tabs.as_array().unwrap() {
        assert_eq!(timeline(&page, step)["left_out"], json!([]));
    }
}

#[test]
fn many_long_names_and_deep_nesting_are_cut_and_counted() {
    let name = "<".repeat(300);
    let wide: String = (0..5000).map(|op| format!("{op}{name}[{},5]{{key={name}}} ", 10 * op)).collect();
    let deep: String = (0..100).map(|depth| format!("deep[{depth},{}] ", 40_000 - 2 * depth)).collect();
    let html = Report::of(&literal::grouped(&format!("train[0,50000]{{_r=1}} {wide} / {deep}"))).to_html();
    assert!(html.len() < 10_000_000, "{} bytes", html.len());
    let page = data(&html);
    assert_says(&page["left_out"], &format!("{} ops", grouped(5002 - page["ops"].as_array().unwrap().len())));
    for part in ["from the flame graph", "52 scopes nested over 48 deep", "critical-path segments"] {
        assert_says(&page["left_out"], part);
    }
}

#[test]
fn timelines_fill_the_budget_with_the_slowest_steps() {
    let mut text = String::new();
    for number in 0..300 {
        let start = 10_000 * number;
        text += &format!("train[{start},{}]{{_r=1,step_num={number}}} ", 5000 + number);
        for op in 0..100 {
            text += &format!("op[{},5]{{key=x{number}-{op}{}}} ", start + 10 * op, "x".repeat(250));
        }
    }
    let html = Report::of(&literal::ungrouped(&text)).to_html();
    assert!((5_500_000..10_000_000).contains(&html.len()), "{} bytes", html.len());
    let page = data(&html);
    let bars = listed(&page, &page["charts"][0]["bars"]);
    let is_drawn = |number: usize| !bars[number]["hosts"][0]["timeline"].is_null();
    assert!((200..300).all(is_drawn));
    assert!(!(0..100).any(is_drawn));
    assert_says(&page["left_out"], "`traceme report --step` draws any of them");
    for timeline in page["timelines"].as_array().unwrap() {
        assert_eq!(timeline["tracks"][0]["rows"][1].as_array().unwrap().len(), 100);
    }
}

#[test]
fn a_chosen_step_comes_first_though_one_host_lacks_it() {
    let desk = Desk::new();
    desk.trace("a.pb", &steps([50, 60])).trace("b.pb", &steps([70, 80, 90]));
    desk.run("report a.pb b.pb --step 2 --until 1ms -o r.html --json").json();
    let page = data(&std::fs::read_to_string(desk.path("r.html")).unwrap());
    assert_eq!(column(&page["tabs"], "role"), json!(["Chosen", "Slowest", "Median"]));
    assert_eq!(timeline(&page, &tab_steps(&page)[0])["extent"], 100);
    assert_eq!(page["input"], json!(["a.pb", "b.pb", "--until=1ms"]));
    for traces in ["a.pb", "a.pb b.pb"] {
        desk.run(&format!("report {traces} --step 9 -o none.html")).fails_with(&[r#"no step "9""#, "train 0"]);
    }
    assert!(!desk.path("none.html").exists());
}

#[test]
fn a_thread_keeps_its_longest_event_however_many_longer_ones_others_have() {
    let padding = "x".repeat(250);
    let busy: String = (0..15_000).map(|op| format!("op[{},50]{{key=x{op}{padding}}} ", 100 * op)).collect();
    let page = page(&format!("{busy} / brief[7,1]"));
    assert_says(&page["left_out"], "events, the shortest");
    assert_eq!(page["timelines"][0]["tracks"][1]["rows"][0][0]["name"], "brief");
}

#[test]
fn an_op_has_its_distribution_threads_and_longest_call() {
    let page = page(&format!("{} / work[5000,3]", steps([16, 19, 20])));
    let work = &page["ops"][0];
    assert_eq!(work["bins"], json!([[3, 1], [12, 2], [13, 1]]));
    assert_eq!(work["threads"][0], json!({ "name": "line 1", "count": 3, "total": 55 }));
    assert_eq!(work["threads"][1], json!({ "name": "line 2", "count": 1, "total": 3 }));
    assert_eq!(work["longest"], 20);
    assert_eq!(listed(&page, &json!([work["longest_in"]]))[0]["name"], "train 2");
}

#[test]
fn enormous_names_that_differ_at_the_end_stay_apart() {
    let stem = "k".repeat(9000);
    let page = page(&format!("{stem}a[0,5] {stem}b[10,5]"));
    assert_ne!(page["ops"][0]["name"], page["ops"][1]["name"]);
    assert!(page["ops"][0]["name"].as_str().unwrap().len() < 8100);
}

#[test]
fn ops_of_one_name_in_two_xla_modules_each_have_their_own_calls() {
    let page = page("fusion[0,20] #/device:GPU:0 fusion[0,7]{hlo_module=a} fusion[10,3]{hlo_module=b}");
    assert_eq!(column(&page["ops"], "device"), json!([null, "GPU", "GPU"]));
    assert_eq!(column(&page["ops"], "module"), json!([null, "a", "b"]));
    assert_eq!(column(&page["ops"], "bins"), json!([[[13, 1]], [[7, 1]], [[3, 1]]]));
    assert_eq!(column(&page["timelines"][0]["tracks"][1]["rows"][0], "module"), json!(["a", "b"]));
    assert_says(&page["findings"], r#""fusion (GPU)" has 70% of the self time on devices"#);
}

fn grouped(thousands: usize) -> String {
    format!("{},{:03}", thousands / 1000, thousands % 1000)
}

#[test]
fn the_flame_graph_has_a_tpu_kernels_scopes_below_it() {
    let mut space = literal::xspace("#/device:TPU:0 softmax[20,50] / loop[0,100] attention[10,80]");
    let core = space.planes.iter_mut().find(|plane| plane.name.contains("TPU")).unwrap();
    for (line, name) in core.lines.iter_mut().zip(["XLA TraceMe", "XLA Ops"]) {
        line.name = name.into();
    }
    let page = data(&Report::of(&Profile::from_xspace(&space).unwrap()).to_html());
    assert_eq!(column(&page["flame"], "name"), json!(["all threads", "loop", "attention", "softmax"]));
    assert_eq!(column(&page["flame"], "total"), json!([100, 100, 80, 50]));
}
