//! Who woke a task whose wakes are not recorded. `tracing` never sees a waker, so that is so for instrumented futures.
//!
//! A task that another woke resumes straight after that one's poll. So may one that a timer woke, by chance. All the
//! waits of one sort together tell which it is: only timers and I/O resume a task while the whole runtime is idle, and
//! a true waker comes before those waits again and again.

use foldhash::{HashMap, HashSet};

use super::endings::Endings;
use super::limits::{
    EARLY_DIVISOR, HAND_OVER_PS, LEAST_AFFINITY, LEAST_REPEATS, MANY_WAITS, MOST_CANDIDATES, TIMER_IDLE_DIVISOR,
    UNUSUAL_RATIO, is_prompt,
};
use super::waits::busy_since;
use crate::explain::edges::edge::{Evidence, Waker};
use crate::explain::edges::facts::Facts;
use crate::explain::edges::polls::{Outcome, Poll};
use crate::explain::edges::recorded::was_asked_for;
use crate::trace::model::Str;

/// Waits at one place in the code. An op's last wait may be for a timer though the one before it is for a lock.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Sort {
    op: Str,
    /// What the task goes on to do.
    next_op: Option<Str>,
    is_last: bool,
}

#[derive(Clone, Copy, Default)]
struct Habit {
    waits: usize,
    /// The sum of the logarithms of their lengths.
    log_sum: f64,
    /// How many ended on an idle runtime.
    timed: usize,
}

pub struct Wakers {
    endings: Endings,
    habits: HashMap<Sort, Habit>,
    /// How many endings have each shape, and how many waits of each sort ended straight after one.
    shapes: HashMap<u64, usize>,
    pairs: HashMap<(Sort, u64), usize>,
    /// The position of an ending, with each op that went on straight after it.
    followers: HashSet<(usize, Str)>,
    /// By poll: the position of the ending that is likeliest to have woken it.
    likeliest: HashMap<usize, usize>,
}

impl Wakers {
    pub fn new(facts: &Facts) -> Self {
        let mut wakers = Self {
            endings: Endings::new(facts),
            habits: HashMap::default(),
            shapes: HashMap::default(),
            pairs: HashMap::default(),
            followers: HashSet::default(),
            likeliest: HashMap::default(),
        };
        for ending in &wakers.endings.0 {
            *wakers.shapes.entry(ending.shape).or_default() += 1;
        }
        let mut waits = Vec::new();
        for poll in facts.polls.all.iter().filter(|poll| poll.is_resumed && !poll.is_exact) {
            let run: Vec<usize> = wakers.endings.run_before(facts, poll).collect();
            let op = facts.trace.op_of(facts.event(poll.event));
            wakers.followers.extend(run.iter().map(|ending| (*ending, op)));
            if !poll.is_spurious && !poll.has_resumed_result {
                wakers.count(facts, poll, &run);
                waits.push((poll, run));
            }
        }
        let mut taken = HashSet::default();
        for (poll, run) in waits {
            if let Some(ending) = wakers.choose(facts, poll, &run, &taken) {
                taken.insert(ending);
                wakers.likeliest.insert(poll.event, ending);
            }
        }
        wakers
    }

    /// `run` has the positions of the endings that led up to the poll.
    fn count(&mut self, facts: &Facts, poll: &Poll, run: &[usize]) {
        let sort = Sort::of(facts, poll);
        let mut shapes: Vec<u64> = run.iter().map(|position| self.endings.0[*position].shape).collect();
        // A brief wait is a yield, or ends with whatever began it.
        let length = facts.event(poll.top).start - facts.wait_start(poll);
        if length >= HAND_OVER_PS {
            let habit = self.habits.entry(sort).or_default();
            habit.waits += 1;
            habit.log_sum += (length as f64).ln();
            habit.timed += usize::from(shapes.is_empty() && poll.earlier_result.get().is_none());
        }
        shapes.sort_unstable();
        shapes.dedup();
        for shape in shapes {
            *self.pairs.entry((sort, shape)).or_default() += 1;
        }
    }

    fn habit(&self, sort: Sort) -> Habit {
        self.habits.get(&sort).copied().unwrap_or_default()
    }

    /// Of endings that are alike, it takes the earliest that has woken nobody else, as a runtime's queue is in order.
    fn choose(&self, facts: &Facts, poll: &Poll, run: &[usize], taken: &HashSet<usize>) -> Option<usize> {
        let sort = Sort::of(facts, poll);
        let habit = self.habit(sort);
        let start = facts.event(poll.top).start;
        let wait_start = facts.wait_start(poll);
        // The share of these waits that such an ending came before, times the share of such endings that did.
        let affinity = |position: usize| {
            let shape = self.endings.0[position].shape;
            let together = self.pairs.get(&(sort, shape)).copied().unwrap_or_default() as f64;
            together / habit.waits.max(1) as f64 * together / self.shapes[&shape] as f64
        };
        let is_unusual = (start - wait_start) as f64 > UNUSUAL_RATIO * (habit.log_sum / habit.waits as f64).exp();
        let is_early = |time: i64| time - wait_start < (start - wait_start) / EARLY_DIVISOR;
        let is_likely = |position: &usize| {
            let is_habitual =
                !habit.has_timers() && (habit.waits < MANY_WAITS || affinity(*position) >= LEAST_AFFINITY);
            // Two unusually long waits seldom end together by chance.
            let is_as_long = is_unusual && is_early(self.endings.0[*position].since);
            (is_habitual || is_as_long) && !self.is_routine(*position, sort.op, wait_start)
        };
        // Whoever ends a wait was most often there when it began, or was spawned then.
        let was_there = |position: usize| is_early(facts.event(facts.work_of(self.endings.0[position].event)).start);
        let rank = |position: usize| (was_there(position), affinity(position), !taken.contains(&position));
        let candidates = run.iter().copied().filter(is_likely);
        candidates.reduce(|later, earlier| if rank(earlier) >= rank(later) { earlier } else { later })
    }

    /// Whether the same thing happened again and again during the wait, as with a ticker, with no waiter going on after it.
    fn is_routine(&self, ending: usize, waiter: Str, wait_start: i64) -> bool {
        let earlier = std::iter::successors(Some(ending), |later| self.endings.0[*later].previous_alike).skip(1);
        let in_wait = earlier.take(LEAST_REPEATS).take_while(|other| self.endings.0[*other].time > wait_start);
        in_wait.filter(|other| !self.followers.contains(&(*other, waiter))).count() == LEAST_REPEATS
    }

    /// `sibling` is a poll that had a result before this one, in the same outermost poll.
    pub fn of(&self, facts: &Facts, poll: &Poll, sibling: Option<usize>) -> Option<Waker> {
        let habit = self.habit(Sort::of(facts, poll));
        let waker = |event: usize, holder| Waker {
            time: facts.event(event).end().min(facts.event(poll.top).start),
            event,
            holder,
            spawned: None,
            evidence: Evidence::Inferred,
        };
        if let Some(work) = self.work_asked_for(facts, poll, habit.has_timers()) {
            return Some(waker(work, None));
        }
        // After a long poll, a timer that was held up looks the same, and a wait or two do not tell which it was.
        if habit.waits < LEAST_REPEATS && busy_since(facts, poll.top, facts.wait_start(poll)).is_some() {
            return None;
        }
        let chosen = match poll.is_spurious {
            true => {
                self.choose(facts, poll, &Vec::from_iter(self.endings.run_before(facts, poll)), &HashSet::default())
            }
            false => self.likeliest.get(&poll.event).copied(),
        };
        let other = chosen.map(|ending| self.endings.0[ending].focus);
        let focus = sibling.filter(|_| !habit.has_timers()).or(other)?;
        // The parts of a join often end together, so one wakes another only if it always does. A poll that seemed
        // spurious counts towards no habit, and is asked about only once it is known to have spawned something.
        let outermost_task = |event: usize| facts.polls.get(event).map(|poll| facts.outermost_task(poll));
        let is_chance =
            !poll.is_spurious && habit.waits < LEAST_REPEATS && outermost_task(focus) == outermost_task(poll.event);
        (!is_chance).then(|| waker(focus, Some(facts.work_of(focus))))
    }

    /// Linked work that ended just before the poll. A task that waits for timers too must have spawned it itself.
    fn work_asked_for(&self, facts: &Facts, poll: &Poll, has_timers: bool) -> Option<usize> {
        let start = facts.event(poll.top).start;
        let is_near =
            |position: &usize| is_prompt(start - self.endings.0[*position].time, start - facts.wait_start(poll));
        let near = self.endings.during_wait(facts, poll).take(MOST_CANDIDATES).take_while(is_near);
        let mut recent =
            near.chain(self.endings.run_before(facts, poll)).map(|position| self.endings.0[position].event);
        let last_turn = facts.polls[poll.top].previous.get().map_or(i64::MAX, |turn| facts.event(turn).end());
        recent.find(|finished| {
            // Work that has ended since the last turn is the reason for this one, whichever task in it awaits that work.
            let is_new = facts.event(*finished).end() >= last_turn;
            let is_waiter = |task: usize| {
                task == poll.task || (is_new && facts.polls.outwards(poll).any(|outer| outer.task == task))
            };
            let work = facts.work_of(*finished);
            let spawner = facts.forest.producer(work).and_then(|marker| facts.poll_round(marker));
            let is_own_spawn = spawner.is_some_and(|spawner| is_waiter(spawner.task));
            // A job that is run in the waiter's span shows as one more poll of it.
            let is_in_its_span = is_waiter(work) && !facts.are_on_one_line(*finished, poll.event);
            is_in_its_span || ((is_own_spawn || !has_timers) && was_asked_for(facts, *finished, poll))
        })
    }
}

impl Habit {
    fn has_timers(self) -> bool {
        self.timed * TIMER_IDLE_DIVISOR > self.waits
    }
}

impl Sort {
    fn of(facts: &Facts, poll: &Poll) -> Self {
        let op = |event: usize| facts.trace.op_of(facts.event(event));
        let is_new = |child: &usize| facts.polls.get(*child).is_none_or(|inner| inner.previous.get().is_none());
        let next_op = facts.threads.children(poll.event).take(MOST_CANDIDATES).filter(is_new).last().map(op);
        Self { op: op(poll.event), next_op, is_last: poll.outcome == Outcome::Done }
    }
}
