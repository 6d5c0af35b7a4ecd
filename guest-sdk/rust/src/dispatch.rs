//! From the host's calls, a batch at a time, to the operator's functions, a row at a time.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::bindings::exports::weir::operator::handler::Guest;
use crate::bindings::weir::operator::log;
pub use crate::bindings::weir::operator::types::Failure;
use crate::bindings::weir::operator::types::{Descriptor, InputDescriptor, OutputDescriptor, StateKind, Table};
use crate::state::Declared;
use crate::{Context, Error, Result, Row, TimeDomain, Timer, Window};

/// Declares the crate's operator. The clauses come in this order, and those after `outputs` may be left out.
///
/// ```
/// # use weir_sdk::*;
/// # #[derive(Row)] struct Txn { amount: i64 }
/// # #[derive(Row)] struct Rule { limit: i64 }
/// # #[derive(Row)] struct Alert { amount: i64 }
/// # const TOTAL: ValueState<i64> = ValueState::new("total");
/// # const RULES: MapState<String, Rule> = MapState::broadcast("rules");
/// fn on_txn(ctx: &Context, txn: Txn) -> Result<()> { Ok(()) }
/// fn on_rule(ctx: &Context, rule: Rule) -> Result<()> { ctx.visit_keys(&TOTAL) }
/// fn judge_key(ctx: &Context, rule: Rule) -> Result<()> { Ok(()) }
/// fn on_timer(ctx: &Context, timer: Timer) -> Result<()> { Ok(()) }
/// fn on_restore(ctx: &Context) -> Result<()> { Ok(()) }
/// fn on_finish(ctx: &Context) -> Result<()> { Ok(()) }
///
/// operator! {
///     inputs: { txns: on_txn },
///     broadcast: { rules: on_rule => judge_key },
///     outputs: { alerts: Alert },
///     states: [TOTAL, RULES],
///     on_timer: on_timer,
///     on_restore: on_restore,
///     on_finish: on_finish,
/// }
/// # fn main() {}
/// ```
///
/// | Clause | Holds |
/// |---|---|
/// | `inputs` | each input's name and function |
/// | `broadcast` | inputs that every task gets whole; after `=>`, the function for [`Context::visit_keys`] |
/// | `outputs` | each output's name and row type |
/// | `states` | every state that the functions use |
/// | `on_timer` | `fn(&Context, Timer)`, for each timer that is due |
/// | `on_window` | `fn(&Context, Window)`, for each complete window; it makes the operator windowed |
/// | `on_restore` | `fn(&Context)`, once in each task after a restore |
/// | `on_finish` | `fn(&Context)`, once in each task when the input has drained |
#[macro_export]
macro_rules! operator {
    (
        inputs: { $($input:ident: $process:expr),* $(,)? },
        $(broadcast: { $($broadcast:ident: $receive:expr $(=> $visit:expr)?),* $(,)? },)?
        outputs: { $($output:ident: $row:ty),* $(,)? }
        $(, states: [$($state:expr),* $(,)?])?
        $(, on_timer: $on_timer:expr)?
        $(, on_window: $on_window:expr)?
        $(, on_restore: $on_restore:expr)?
        $(, on_finish: $on_finish:expr)?
        $(,)?
    ) => {
        const _: () = {
            use $crate::plumbing as sdk;

            #[allow(non_camel_case_types, dead_code)]
            enum Outputs { $($output),* }
            $(impl $crate::Output for $row { const POSITION: usize = Outputs::$output as usize; })*

            struct Operator;

            impl sdk::Operator for Operator {
                fn define(definition: &mut sdk::Definition) {
                    $(definition.input(stringify!($input), false, $process, |ctx, call| call.run(ctx, $process));)*
                    $($(
                        definition.input(stringify!($broadcast), true, $receive, |ctx, call| call.run(ctx, $receive));
                        $(definition.visitor(|ctx, call| call.run(ctx, sdk::same_row($receive, $visit)));)?
                    )*)?
                    $(definition.output::<$row>(stringify!($output));)*
                    $($(definition.states.push(Box::new($state));)*)?
                    $(definition.on_timer = Some($on_timer);)?
                    $(definition.on_window = Some($on_window);)?
                    $(definition.on_restore = Some($on_restore);)?
                    $(definition.on_finish = Some($on_finish);)?
                }
            }

            // The exports' names are not valid on other targets, where the crate is only checked and tested.
            #[cfg_attr(not(target_arch = "wasm32"), allow(dead_code))]
            type Exports = sdk::Exports<Operator>;
            #[cfg(target_arch = "wasm32")]
            $crate::bindings::export!(Exports);
            #[cfg(not(target_arch = "wasm32"))]
            let _ = <Operator as sdk::Operator>::define;
        };
    };
}

type Outcome = std::result::Result<(), Failure>;
type BatchHandler = for<'a> fn(&'a Context, Call<'a>) -> Outcome;

pub trait Operator {
    fn define(definition: &mut Definition);
}

#[derive(Default)]
pub struct Definition {
    inputs: Vec<(InputDescriptor, BatchHandler, Option<BatchHandler>)>,
    outputs: Vec<OutputDescriptor>,
    pub states: Vec<Box<dyn Declared>>,
    pub on_timer: Option<fn(&Context, Timer) -> Result<()>>,
    pub on_window: Option<fn(&Context, Window) -> Result<()>>,
    pub on_restore: Option<fn(&Context) -> Result<()>>,
    pub on_finish: Option<fn(&Context) -> Result<()>>,
}

impl Definition {
    /// Adds an input. `_function` is there for its row type.
    pub fn input<'a, R: Row<'a>>(
        &mut self,
        name: &str,
        broadcast: bool,
        _function: impl Fn(&'a Context, R) -> Result<()>,
        handler: BatchHandler,
    ) {
        self.inputs.push((InputDescriptor { name: name.to_owned(), fields: R::fields(), broadcast }, handler, None));
    }

    /// Gives the last input its visitor.
    pub fn visitor(&mut self, handler: BatchHandler) {
        self.inputs.last_mut().expect("a visitor follows its input").2 = Some(handler);
    }

    pub fn output<'a, R: Row<'a>>(&mut self, name: &str) {
        self.outputs.push(OutputDescriptor { name: name.to_owned(), fields: R::fields() });
    }
}

/// Has the compiler check that a visitor takes the rows of its input.
pub fn same_row<'a, R, F: Fn(&'a Context, R) -> Result<()>>(_: impl Fn(&'a Context, R) -> Result<()>, visitor: F) -> F {
    visitor
}

/// Records for an input's function.
#[derive(Clone, Copy)]
pub enum Call<'a> {
    /// Records, and their slots.
    Records(&'a Table, &'a [u8]),
    /// One record, and the number of keys to visit with it.
    Visit(&'a Table, u32),
}

impl<'a> Call<'a> {
    #[inline]
    pub fn run<R: Row<'a>>(self, ctx: &'a Context, function: impl Fn(&'a Context, R) -> Result<()>) -> Outcome {
        let (table, rows, slots) = match self {
            Self::Records(table, slots) => (table, table.rows, Some(slots)),
            Self::Visit(table, keys) => (table, keys, None),
        };
        for_each_row(ctx, rows, slots, |row| {
            function(ctx, R::read(&table.columns, if slots.is_some() { row } else { 0 })?)
        })
    }
}

/// The operator as it has been defined, made once for each instance.
pub(crate) struct Registry {
    pub descriptor: Descriptor,
    pub handles_timers: bool,
    pub config: RefCell<BTreeMap<&'static str, Option<String>>>,
    /// Each state's name, and whether it is keyed.
    state_names: Vec<(&'static str, bool)>,
    definition: Definition,
}

impl Registry {
    fn of<O: Operator>() -> &'static Self {
        thread_local!(static REGISTRY: OnceCell<&'static Registry> = const { OnceCell::new() });
        REGISTRY.with(|registry| *registry.get_or_init(|| Box::leak(Box::new(Self::new::<O>()))))
    }

    fn new<O: Operator>() -> Self {
        std::panic::set_hook(Box::new(|panic| {
            let place = panic.location().map(|at| format!(" at {}:{}", at.file(), at.line())).unwrap_or_default();
            let message = format!("panicked{place}: {}", panic.payload_as_str().unwrap_or("no message"));
            log::last_words(&Failure { row: Some(CURRENT_ROW.load(Relaxed)), message });
        }));
        let mut definition = Definition::default();
        O::define(&mut definition);
        let descriptor = Descriptor {
            inputs: definition.inputs.iter().map(|input| input.0.clone()).collect(),
            outputs: definition.outputs.clone(),
            states: definition.states.iter().map(|state| state.describe()).collect(),
            windowed: definition.on_window.is_some(),
        };
        let is_keyed =
            |kind| !matches!(kind, &StateKind::SplitList(_) | StateKind::UnionList(_) | StateKind::Broadcast(_));
        let states = definition.states.iter().zip(&descriptor.states);
        let state_names = states.map(|(state, described)| (state.name(), is_keyed(&described.kind))).collect();
        Self {
            descriptor,
            handles_timers: definition.on_timer.is_some(),
            config: RefCell::default(),
            state_names,
            definition,
        }
    }

    /// A state's position, and whether it is keyed.
    #[inline]
    pub fn state(&self, name: &'static str) -> Result<(u32, bool)> {
        // Each use of a constant nearly always has the very same string, which saves comparing the text.
        match self.state_names.iter().position(|&(known, _)| std::ptr::eq(known, name)) {
            Some(position) => Ok((position as u32, self.state_names[position].1)),
            None => self.state_by_text(name),
        }
    }

    fn state_by_text(&self, name: &str) -> Result<(u32, bool)> {
        let found = (0..).zip(&self.state_names).find(|(_, state)| state.0 == name);
        found
            .map(|(position, state)| (position, state.1))
            .ok_or_else(|| Error::new(format_args!("state `{name}` is not listed under `states` in `operator!`")))
    }
}

/// For the panic hook.
static CURRENT_ROW: AtomicU32 = AtomicU32::new(0);

#[inline]
fn for_each_row(ctx: &Context, rows: u32, slots: Option<&[u8]>, handle: impl Fn(usize) -> Result<()>) -> Outcome {
    for row in 0..rows {
        CURRENT_ROW.store(row, Relaxed);
        ctx.enter(row as usize, slots);
        handle(row as usize).map_err(|error| Failure { row: Some(row), message: error.to_string() })?;
    }
    ctx.finish();
    Ok(())
}

/// Calls one of the operator's optional functions for each row.
fn run_hook<O: Operator, F: Copy>(
    hook: impl Fn(&Definition) -> Option<F>,
    rows: u32,
    slots: Option<&[u8]>,
    call: impl Fn(F, &Context) -> Result<()>,
) -> Outcome {
    let registry = Registry::of::<O>();
    let Some(function) = hook(&registry.definition) else { return Ok(()) };
    let ctx = Context::new(registry);
    for_each_row(&ctx, rows, slots, |_| call(function, &ctx))
}

pub struct Exports<O>(PhantomData<O>);

impl<O: Operator> Guest for Exports<O> {
    fn describe() -> Descriptor {
        Registry::of::<O>().descriptor.clone()
    }

    fn process(input: u32, records: Table, slots: Vec<u8>) -> Outcome {
        let registry = Registry::of::<O>();
        registry.definition.inputs[input as usize].1(&Context::new(registry), Call::Records(&records, &slots))
    }

    fn on_timers(domain: TimeDomain, rows: u32) -> Outcome {
        run_hook::<O, _>(
            |all| all.on_timer,
            rows,
            None,
            |on_timer, ctx| on_timer(ctx, Timer { time: ctx.time()?, domain }),
        )
    }

    fn on_windows(rows: u32) -> Outcome {
        run_hook::<O, _>(|all| all.on_window, rows, None, |on_window, ctx| on_window(ctx, ctx.window()?))
    }

    fn merge(state: u32, target: Vec<u8>, source: Vec<u8>) -> std::result::Result<Vec<u8>, Failure> {
        let merged = Registry::of::<O>().definition.states[state as usize].merge(&target, &source);
        merged.map_err(|error| Failure { row: None, message: error.to_string() })
    }

    fn check(state: u32, value: Vec<u8>) -> Outcome {
        let checked = Registry::of::<O>().definition.states[state as usize].check(&value);
        checked.map_err(|error| Failure { row: None, message: error.to_string() })
    }

    fn on_keys(input: u32, cause: Table, rows: u32) -> Outcome {
        let registry = Registry::of::<O>();
        let missing =
            || Failure { row: None, message: "keys are to be visited, but the input has no `=> visitor`".into() };
        registry.definition.inputs[input as usize].2.ok_or_else(missing)?(
            &Context::new(registry),
            Call::Visit(&cause, rows),
        )
    }

    fn on_restore() -> Outcome {
        run_hook::<O, _>(|all| all.on_restore, 1, Some(&[]), |on_restore, ctx| on_restore(ctx))
    }

    fn on_finish() -> Outcome {
        run_hook::<O, _>(|all| all.on_finish, 1, Some(&[]), |on_finish, ctx| on_finish(ctx))
    }
}
