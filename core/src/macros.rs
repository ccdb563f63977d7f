//! The recording macros. All share one grammar, which `__event!` parses.

/// Records a scope from here to the end of the block.
///
/// ```text
/// trace_me!([option: value,]... name [, argument]...)
/// ```
///
/// | Part | Forms |
/// |---|---|
/// | name | a string literal, or any `&str`, `String` or `format_args!` |
/// | argument | `key = value` (see [`Arg`](crate::Arg)), `key = %display`, `key = ?debug`, `"any key" = value`, or `key` alone for a variable |
/// | `level:` | 1 (the default) for what always matters, 2 for costly operations, 3 and up for detail |
/// | `produces:` | a [`Link`](crate::Link) to other events |
/// | `consumes:` | a link from another event, or a slice, `Option` or iterator of links; it may be repeated |
/// | `step:` | a step number, which makes this the root of a step |
///
/// Nothing but the level is evaluated unless a running capture wants the scope.
///
/// ```
/// use traceme::{HostTracer, Options, Value, trace_me};
///
/// let tracer = HostTracer::start(Options::default())?;
/// {
///     let shape = [2, 3];
///     trace_me!("load", rows = 64, file = "a.csv", shape = ?shape);
///     trace_me!(level: 3, format!("row {}", 1)); // above the default level of 2, so not even formatted
/// }
/// let profile = tracer.stop();
/// let [load] = profile.events().collect::<Vec<_>>()[..] else { panic!() };
/// assert_eq!(load.arg("rows"), Some(Value::Int(64)));
/// assert_eq!(load.arg("shape"), Some(Value::Str("[2, 3]")));
/// # Ok::<(), traceme::Error>(())
/// ```
///
/// A string literal is the cheapest name. Scopes with the same name are one op in the statistics, wherever they are
/// written. Every event also has its module, file, line and level, and its thread's id and name. That is the name which
/// the thread had last, also from `pthread_setname_np`.
///
/// A scope whose guard outlives the scope around it is shown as a [`Span`](crate::Span).
#[macro_export]
macro_rules! trace_me {
    ($($event:tt)+) => {
        let _scope = $crate::trace_guard!($($event)+);
    };
}

/// As [`trace_me!`], but gives the [`TraceMe`](crate::TraceMe) guard, to end the scope early or add arguments.
///
/// ```
/// let mut scope = traceme::trace_guard!("parse", file = "a.csv");
/// let rows = "1\n2\n3".lines().count();
/// scope.arg("rows", rows);
/// scope.end();
/// ```
#[macro_export]
macro_rules! trace_guard {
    ($($event:tt)+) => {
        $crate::TraceMe::__new($crate::__event!(@options plain (open Scope) 1, [] $($event)+))
    };
}

/// Records the root of a step, to the end of the block. Everything inside it or linked from it is in the step.
///
/// The step is named for the scope and the number; without a number, steps are counted from 0. Options and arguments
/// are as for [`trace_me!`].
///
/// ```
/// use traceme::{HostTracer, Options, trace_step};
///
/// let tracer = HostTracer::start(Options::default())?;
/// for step in 3..5 {
///     trace_step!("train", step, batch = 32);
/// }
/// let profile = tracer.stop();
/// assert!(profile.steps().map(|step| step.name()).eq(["train 3", "train 4"]));
/// # Ok::<(), traceme::Error>(())
/// ```
#[macro_export]
macro_rules! trace_step {
    ($($event:tt)+) => {
        let _scope = $crate::TraceMe::__new($crate::__event!(@options step (open Scope) 1, [(Role(Root), 1_i64)] $($event)+));
    };
}

/// As [`trace_me!`], for a scope in which the thread waits for other work. It counts as waiting, not as self time.
///
/// ```
/// let worker = std::thread::spawn(|| 6 * 7);
/// traceme::trace_wait!("join worker");
/// assert_eq!(worker.join().unwrap(), 42);
/// ```
#[macro_export]
macro_rules! trace_wait {
    ($($event:tt)+) => {
        let _scope = $crate::TraceMe::__new($crate::__event!(@options plain (open Wait) 1, [] $($event)+));
    };
}

/// Starts a [`Span`](crate::Span), which may end on another thread. It takes what [`trace_me!`] takes.
///
/// ```
/// let span = traceme::trace_span!("download", bytes = 4096);
/// std::thread::spawn(move || span.end()).join().unwrap();
/// ```
#[macro_export]
macro_rules! trace_span {
    ($($event:tt)+) => {
        $crate::Span::__new($crate::__event!(@options plain (span Span) 1, [] $($event)+))
    };
}

/// Starts a [`Task`](crate::Task), to [`wrap`](crate::Task::wrap) a future or stream in.
///
/// It takes what [`trace_me!`] takes, but for `produces:`. With `step:`, the task is a step.
///
/// ```
/// use traceme::trace_task;
///
/// # async fn handle() {}
/// async fn serve(id: u64) {
///     trace_task!(step: id, "request", path = "/users").wrap(handle()).await
/// }
/// ```
#[macro_export]
macro_rules! trace_task {
    ($($event:tt)+) => {{
        let link = $crate::Link::new();
        $crate::__event!(@options plain (task Span) 1, [
            (Role(Task), link.id()) (Role(RunsJob), ::core::option::Option::<u64>::None)
        ] $($event)+).__with_link(link)
    }};
}

/// Records an event that has already ended, from the [`Instant`](std::time::Instant)s that a hook or a device gives.
///
/// ```text
/// trace_range!([option: value,]... start..end, name [, argument]...)
/// ```
///
/// The options, name and arguments are as for [`trace_me!`]. Ranges may come in any order. Each nests by its times
/// with the calling thread's scopes and other ranges, or with `track: name` lies on a line of that name. One that ends
/// before it starts, or lies outside the capture, is left out and counted in the profile's warnings.
///
/// ```
/// use std::time::Instant;
/// use traceme::{HostTracer, Options, trace_range, trace_step};
///
/// let tracer = HostTracer::start(Options::default())?;
/// let (start, end) = {
///     trace_step!("epoch", 3);
///     let start = Instant::now();
///     std::thread::sleep(std::time::Duration::from_millis(1));
///     (start, Instant::now())
/// };
/// trace_range!(start..end, "join", rows = 64);
/// trace_range!(track: "gpu 0", start..end, "copy");
/// let profile = tracer.stop();
/// let named = |name| profile.events().find(|event| event.name() == name).unwrap();
/// assert_eq!(named("join").step().unwrap().name(), "epoch 3");
/// assert_eq!(named("copy").thread(), "gpu 0");
/// # Ok::<(), traceme::Error>(())
/// ```
///
/// A capture has only the ranges that were recorded while it ran, so flush a hook before the stop. A ring overwrites
/// ranges in the order in which they were recorded.
///
/// | A range that | Becomes |
/// |---|---|
/// | Overlaps a scope or an earlier range, and neither holds it nor lies in it | A span. It stays in the step that it began in, unless it outlasts that step and is on a track or is a step itself. |
/// | Crosses the edge of a scope by a microsecond or less | That much shorter or longer, so that it nests. Scopes are timed by another clock. |
/// | Is partly outside the capture | Cut to the capture. It is unfinished if its end was cut, and a step that was cut at its start is partial. |
#[macro_export]
macro_rules! trace_range {
    ($($event:tt)+) => {{
        $crate::__event!(@options range (range Instant) 1, [] $($event)+);
    }};
}

/// Records a point in time. It takes what [`trace_me!`] takes.
///
/// ```
/// traceme::trace_instant!("cache miss", key = "user:7");
/// ```
#[macro_export]
macro_rules! trace_instant {
    ($($event:tt)+) => {{
        $crate::__event!(@options plain (point Instant) 1, [] $($event)+);
    }};
}

/// Records the value that a named number has from now on.
///
/// ```
/// traceme::trace_counter!("queue length", 12);
/// traceme::trace_counter!(level: 2, "loss", 0.25);
/// ```
#[macro_export]
macro_rules! trace_counter {
    ($($event:tt)+) => {{
        $crate::__event!(@options counter (point Counter) 1, [] $($event)+);
    }};
}

/// Starts an activity, and gives its [`Activity`](crate::activity::Activity) guard.
///
/// ```text
/// watch!([level: n,] [category: text,] title [, attribute]...)
/// ```
///
/// The title and attributes are as the name and arguments of [`trace_me!`](crate::trace_me), and are evaluated only
/// if the [level](crate::activity::set_level) is on. The level defaults to 1, and the category to `Miscellaneous`.
/// During a capture, the activity is in the trace too, as a span of the step that it started in.
///
/// ```
/// let _activity = traceme::watch!(category: "Collective", "all-reduce", peers = 8);
/// ```
#[macro_export]
macro_rules! watch {
    ($($activity:tt)+) => {
        $crate::__event!(@options plain (watch Activity) 1, [] $($activity)+)
    };
}

/// Parses options, then the name, then what the form puts after the name, then arguments, into `(key, value)` pairs.
/// A key is `Arg(text)` or `Role(role)`. The sink says what is done with the pairs, and the kind of record.
///
/// `#[trace]` writes `@function` before a name that is its function's.
#[doc(hidden)]
#[macro_export]
macro_rules! __event {
    (@options $form:tt $sink:tt $old:expr, $pairs:tt level: $level:expr, $($rest:tt)+) => {
        $crate::__event!(@options $form $sink $level, $pairs $($rest)+)
    };
    (@options $form:tt (watch $kind:tt) $level:expr, [$($pair:tt)*] category: $text:expr, $($rest:tt)+) => {
        $crate::__event!(@options $form (watch $kind) $level, [(Role(Category), $text) $($pair)*] $($rest)+)
    };
    (@options range $sink:tt $level:expr, [$($pair:tt)*] track: $name:expr, $($rest:tt)+) => {
        $crate::__event!(@options range $sink $level, [$($pair)* (Role(Track), $name)] $($rest)+)
    };
    (@options $form:tt (task $kind:tt) $level:expr, $pairs:tt produces: $($rest:tt)+) => {
        ::core::compile_error!("a task cannot take `produces:`, as its polls are what it produces; put it on a scope inside")
    };
    (@options $form:tt $sink:tt $level:expr, [$($pair:tt)*] produces: $link:expr, $($rest:tt)+) => {
        $crate::__event!(@options $form $sink $level, [$($pair)* (Role(Produces), $crate::Link::id($link))] $($rest)+)
    };
    // `consumes:` moves past the other options, and takes in each repeat of itself on the way.
    (@options $form:tt $sink:tt $level:expr, $pairs:tt consumes: $first:expr, consumes: $second:expr, $($rest:tt)+) => {
        $crate::__event!(@options $form $sink $level, $pairs consumes: $crate::__private::consume_both($first, $second), $($rest)+)
    };
    (@options $form:tt $sink:tt $level:expr, $pairs:tt consumes: $links:expr, $option:ident : $value:expr, $($rest:tt)+) => {
        $crate::__event!(@options $form $sink $level, $pairs $option: $value, consumes: $links, $($rest)+)
    };
    (@options $form:tt $sink:tt $level:expr, [$($pair:tt)*] consumes: $links:expr, $($rest:tt)+) => {
        $crate::__event!(@options $form $sink $level, [
            $($pair)* (Role(Consumes), $crate::__private::Consumed::into_value($links))
        ] $($rest)+)
    };
    (@options $form:tt $sink:tt $level:expr, [$($pair:tt)*] step: $number:expr, $($rest:tt)+) => {
        $crate::__event!(@options $form $sink $level, [$($pair)* (Role(Root), 1_i64) (Arg("step_num"), $number)] $($rest)+)
    };
    (@options $form:tt $sink:tt $level:expr, $pairs:tt $option:ident : $($rest:tt)*) => {
        ::core::compile_error!(::core::concat!(
            "`", ::core::stringify!($option), ":` is not an option here, or no name follows it; ",
            "the options are `level:`, `produces:`, `consumes:` and `step:`, and for a range `track:`"
        ))
    };
    (@options range $sink:tt $level:expr, $pairs:tt $name:literal $($rest:tt)*) => {
        ::core::compile_error!("a range takes its times before its name, as in `trace_range!(start..end, \"name\")`")
    };
    (@options range (range $kind:tt) $level:expr, $pairs:tt $times:expr, $($rest:tt)+) => {
        $crate::__event!(@options plain (range $kind $times) $level, $pairs $($rest)+)
    };
    (@options range $($rest:tt)*) => {
        ::core::compile_error!("a range takes a name after its times, as in `trace_range!(start..end, \"name\")`")
    };
    (@options $form:tt $sink:tt $level:expr, $pairs:tt @function $name:literal $(, $($rest:tt)*)?) => {
        $crate::__event!(@$form ($sink $level, $name function) $pairs $($($rest)*)?)
    };
    (@options $form:tt $sink:tt $level:expr, $pairs:tt $name:literal $(, $($rest:tt)*)?) => {
        $crate::__event!(@$form ($sink $level, $name chosen) $pairs $($($rest)*)?)
    };
    (@options $form:tt $sink:tt $level:expr, [$($pair:tt)*] $name:expr $(, $($rest:tt)*)?) => {
        $crate::__event!(@$form ($sink $level, "" chosen) [(Role(Name), $name) $($pair)*] $($($rest)*)?)
    };

    (@step $head:tt $pairs:tt $($key:tt = $($rest:tt)+)?) => {
        $crate::__event!(@plain $head $pairs $($key = $($rest)+)?)
    };
    (@step $head:tt [$($pair:tt)*] $number:expr $(, $($rest:tt)*)?) => {
        $crate::__event!(@plain $head [$($pair)* (Arg("step_num"), $number)] $($($rest)*)?)
    };
    (@counter $head:tt [$($pair:tt)*] $value:expr $(,)?) => {
        $crate::__event!(@plain $head [$($pair)* (Arg("value"), $value)])
    };

    (@plain $head:tt $pairs:tt $key:tt = % $value:expr $(, $($rest:tt)*)?) => {
        $crate::__event!(@plain $head $pairs $key = ::core::format_args!("{}", $value) $(, $($rest)*)?)
    };
    (@plain $head:tt $pairs:tt $key:tt = ? $value:expr $(, $($rest:tt)*)?) => {
        $crate::__event!(@plain $head $pairs $key = ::core::format_args!("{:?}", $value) $(, $($rest)*)?)
    };
    (@plain $head:tt [$($pair:tt)*] $key:ident = $value:expr $(, $($rest:tt)*)?) => {
        $crate::__event!(@plain $head [$($pair)* (Arg(::core::stringify!($key)), $value)] $($($rest)*)?)
    };
    (@plain $head:tt [$($pair:tt)*] $key:literal = $value:expr $(, $($rest:tt)*)?) => {
        $crate::__event!(@plain $head [$($pair)* (Arg($key), $value)] $($($rest)*)?)
    };
    (@plain $head:tt [$($pair:tt)*] $key:ident $(, $($rest:tt)*)?) => {
        $crate::__event!(@plain $head [$($pair)* (Arg(::core::stringify!($key)), $key)] $($($rest)*)?)
    };
    (@plain (($sink:ident $kind:ident $($times:expr)?) $level:expr, $name:literal $naming:ident) [$(($sort:ident $key:tt, $value:expr))*]) => {{
        static __TRACEME_SITE: $crate::__private::Site = $crate::__private::Site::new(
            $crate::__private::Kind::$kind,
            $crate::__event!(@name $naming $name),
            &[$($crate::__event!(@key $sort $key)),*],
            $crate::__private::Place { module: ::core::module_path!(), file: ::core::file!(), line: ::core::line!() },
        );
        $crate::__event!(
            @$sink $($times,)? $level,
            &__TRACEME_SITE,
            $crate::__event!(@values $($value,)*),
            const { $crate::__private::is_step(&[$($crate::__event!(@key $sort $key)),*]) }
        )
    }};

    (@name chosen $name:literal) => { $crate::__private::Name::Chosen($name) };
    (@name function $name:literal) => {
        $crate::__private::Name::Function($name, || ::core::any::type_name_of_val(&|| ()))
    };
    (@key Arg($text:expr)) => { $crate::__private::Key::Arg($text) };
    (@key Role($role:ident)) => { $crate::__private::Key::Role($crate::__private::Role::$role) };

    // In a statement of its own, so that its temporaries, such as a lock's guard, are gone before the arguments' are made.
    (@admit $site:expr, $level:expr) => {{
        let level = $level;
        $crate::__private::admit($site, level)
    }};
    (@point $level:expr, $site:expr, $values:expr, $is_step:expr) => {
        if let ::core::option::Option::Some(site) = $crate::__event!(@admit $site, $level) {
            $crate::__private::begin(site, $values);
        }
    };
    (@range $times:expr, $level:expr, $site:expr, $values:expr, $is_step:expr) => {
        if let ::core::option::Option::Some(site) = $crate::__event!(@admit $site, $level) {
            $crate::__private::record_range(site, $times, $values, $is_step);
        }
    };
    (@open $level:expr, $site:expr, $values:expr, $is_step:expr) => {
        $crate::__private::OpenScope::new(
            match $crate::__event!(@admit $site, $level) {
                ::core::option::Option::Some(site) => $crate::__private::begin(site, $values),
                ::core::option::Option::None => ::core::option::Option::None,
            },
            $is_step,
        )
    };
    (@span $level:expr, $site:expr, $values:expr, $is_step:expr) => {
        match $crate::__event!(@admit $site, $level) {
            ::core::option::Option::Some(site) => $crate::__private::begin_span(site, $values),
            ::core::option::Option::None => $crate::__private::OpenSpan::NONE,
        }
    };
    (@task $level:expr, $site:expr, $values:expr, $is_step:expr) => {{
        let level = $level;
        let spans = match $crate::__private::admit($site, level) {
            ::core::option::Option::Some(site) => $crate::__private::begin_task(site, $values),
            ::core::option::Option::None => $crate::__private::TaskSpans::NONE,
        };
        $crate::Task::__new($site, level, spans)
    }};
    (@watch $level:expr, $site:expr, $values:expr, $is_step:expr) => {{
        let level = $level;
        if $crate::activity::enabled(level) {
            $crate::__private::begin_activity($site, level, $values)
        } else {
            <$crate::activity::Activity as ::core::default::Default>::default()
        }
    }};

    (@values) => { () };
    (@values $first:expr, $($rest:expr,)*) => { (&$first, $crate::__event!(@values $($rest,)*)) };
}
