//! Plans each operator: its component, its settings, and the columns and keys of its inputs.

use toml::Spanned;
use weir_operator::{Component, Descriptor, Level, Limits, Settings, WindowShape, Windowing};
use weir_records::{Field, Zone};
use weir_state::{TimeDomain, Ttl};

use super::inputs::Planner;
use super::wiring::Wired;
use super::{Components, Edge, Stage, Stream};
use crate::file::{LatePolicy, LimitsTable, OperatorTable, ShortOr, Span, Text, WindowTable};
use crate::names::alternatives;
use crate::{JobFile, Overrides, Result};

pub(super) struct Loaded<'a> {
    pub id: &'a Spanned<String>,
    pub table: &'a OperatorTable,
    pub component: Component,
    limits: Limits,
}

pub(super) async fn load<'a>(
    file: &'a JobFile,
    flags: &Overrides,
    components: &dyn Components,
) -> Result<Vec<Loaded<'a>>> {
    let mut operators = Vec::new();
    for (id, table) in &file.job.operators {
        let path = file.resolve(table.component.as_ref());
        let invalid = |problem: String| file.error(table.component.span(), format!("{}: {problem}", path.display()));
        let limits = limits(&table.limits, flags.hosting.as_ref().map(|hosting| hosting.limits))
            .map_err(|problem| file.error(id.span(), format!("operator `{id}`: {problem}")))?;
        let component = components.component(&path, limits).await.map_err(invalid)?;
        operators.push(Loaded { id, table, component, limits });
    }
    Ok(operators)
}

/// What the table leaves out is as usual, or as high as a server's quotas allow if that is lower.
fn limits(table: &LimitsTable, quotas: Option<Limits>) -> std::result::Result<Limits, String> {
    fn within<T: Ord>(
        asked: Option<T>,
        usual: T,
        quota: Option<T>,
        [key, name]: [&str; 2],
    ) -> std::result::Result<T, String> {
        match (asked, quota) {
            (Some(asked), Some(quota)) if asked > quota => Err(format!("`limits.{key}` is over the `{name}` quota")),
            (Some(asked), _) => Ok(asked),
            (None, quota) => Ok(quota.into_iter().fold(usual, Ord::min)),
        }
    }
    let (usual, [memory, growth]) = (Limits::default(), [table.memory, table.growth].map(|size| Some(size?.0.0)));
    let growth = within(growth, usual.growth_bytes, quotas.map(|most| most.growth_bytes), ["growth", "batch-output"])?;
    Ok(Limits {
        memory_bytes: within(
            memory,
            usual.memory_bytes,
            quotas.map(|most| most.memory_bytes),
            ["memory", "guest-memory"],
        )?,
        time: within(table.time.map(|span| span.0.0), usual.time, quotas.map(|most| most.time), ["time", "call-time"])?,
        growth_bytes: growth.min(u32::MAX as usize / 2),
    })
}

pub(super) fn plan(
    file: &JobFile,
    flags: &Overrides,
    Wired { loaded, sources }: &Wired<'_>,
    inputs: &mut Planner,
    earlier: &[Stage],
    batch_rows: usize,
) -> Result<Stage> {
    let (id, table, descriptor) = (loaded.id.as_ref(), loaded.table, loaded.component.descriptor());
    let invalid = |problem: String| file.error(loaded.id.span(), format!("operator `{id}`: {problem}"));

    let mut edges = Vec::new();
    for (described, &from) in descriptor.inputs.iter().zip(sources) {
        let own_key = table.inputs.get(described.name.as_str()).and_then(|edge| edge.key.as_ref());
        let key_fields = match (own_key.or(table.key.as_ref()), from) {
            _ if described.broadcast && own_key.is_some() => {
                return Err(invalid(format!("`{}` is broadcast, so it has no key", described.name)));
            }
            _ if described.broadcast => Vec::new(),
            (_, Stream::Input(_)) if !flags.key.is_empty() => flags.key.clone(),
            (key, _) => key.map(|key| key.as_ref().to_vec()).unwrap_or_default(),
        };
        edges.push(edge(described, from, key_fields, inputs, earlier).map_err(invalid)?);
    }
    check_keys(descriptor, &edges).map_err(invalid)?;

    let (mut timed_inputs, mut watermark_lag, mut is_timed) = (Vec::new(), 0, true);
    for edge in &edges {
        let timed = match edge.from {
            Stream::Input(input) => inputs.inputs[input].time.iter().map(|_| input).collect(),
            Stream::Output { stage, .. } | Stream::Late(stage) => {
                let own_lag =
                    earlier[stage].blueprint.settings().windowing.as_ref().map_or(0, Windowing::watermark_lag);
                watermark_lag = watermark_lag.max(earlier[stage].watermark_lag + own_lag);
                earlier[stage].timed_inputs.clone()
            }
        };
        is_timed &= edge.is_broadcast || !timed.is_empty();
        timed_inputs.extend(timed);
    }
    timed_inputs.sort_unstable();
    timed_inputs.dedup();

    let states = || descriptor.states.iter().map(|state| state.name.as_str());
    if let Some(unknown) = table.ttl.keys().find(|name| !states().any(|state| state == *name)) {
        let states = alternatives(unknown, states());
        return Err(invalid(format!("there is a TTL for `{unknown}`, but no state of that name; it has {states}")));
    }
    let zones: Vec<_> =
        timed_inputs.iter().filter_map(|&input| inputs.inputs[input].time.as_ref()).map(|time| &time.zone).collect();
    let settings = Settings {
        limits: loaded.limits,
        memory_quota: flags.hosting.as_ref().map(|hosting| hosting.guest_memory.clone()),
        batch_rows,
        config: table.config.iter().map(|(name, value)| (name.clone(), value.0.clone())).collect(),
        ttls: table.ttl.keys().map(|state| (state.clone(), ttl(table, descriptor, state))).collect(),
        timer_resolution: table.timer_resolution.map_or(1, |span| span.0.millis()),
        windowing: table.window.as_ref().map(|window| windowing(window, &zones)).transpose().map_err(invalid)?,
        log_level: if flags.verbose { Level::Debug } else { Level::Info },
        reuses_instance: !flags.fresh_instances,
    };
    let blueprint = loaded.component.configure(settings).map_err(invalid)?;

    let has_event_windows = blueprint.settings().windowing.as_ref().is_some_and(Windowing::needs_event_time);
    let has_event_ttl =
        blueprint.states().iter().any(|state| state.ttl.is_some_and(|ttl| ttl.clock == TimeDomain::Event));
    if !is_timed && (has_event_windows || has_event_ttl) {
        return Err(invalid(
            "its windows or TTLs are on event time, so each input needs a `time` field, or --time".to_owned(),
        ));
    }
    let is_endless = timed_inputs.iter().any(|&input| inputs.inputs[input].options.follow);
    let late = match table.window.as_ref().and_then(|window| window.late) {
        // On a server, a late record is a dead letter, and stops nothing.
        None if has_event_windows && is_endless && flags.hosting.is_none() => {
            return Err(invalid(
                "its input does not end, so set `window.late` to \"output\", \"drop\" or \"fail\"".to_owned(),
            ));
        }
        late => late.unwrap_or(LatePolicy::Fail),
    };
    Ok(Stage { id: id.clone(), blueprint, edges, timed_inputs, watermark_lag, late })
}

fn edge(
    described: &weir_operator::Input,
    from: Stream,
    key_fields: Vec<String>,
    inputs: &mut Planner,
    earlier: &[Stage],
) -> std::result::Result<Edge, String> {
    let (columns, key_columns) = match from {
        Stream::Input(input) => {
            let projection = &mut inputs.inputs[input].projection;
            let columns = described.fields.iter().map(|field| Ok(projection.field(field))).collect();
            (columns, key_fields.iter().map(|path| projection.key(path)).collect())
        }
        Stream::Output { stage, output } => {
            let offered = &earlier[stage].blueprint.descriptor().outputs[output];
            let stream = format!("{}.{}", earlier[stage].id, offered.name);
            let find = |name: &str, wanted: Option<&Field>| {
                let is_optional = wanted.is_some_and(|field| field.optional);
                match (offered.fields.iter().enumerate().find(|(_, field)| field.name == name), wanted) {
                    (None, Some(wanted)) if is_optional => Ok(Err(wanted.scalar)),
                    (None, _) => {
                        let names = alternatives(name, offered.fields.iter().map(|field| field.name.as_str()));
                        Err(format!("it needs the field `{name}`, which `{stream}` lacks; that has {names}"))
                    }
                    (Some((_, found)), Some(wanted)) if found.scalar != wanted.scalar => Err(format!(
                        "it reads `{name}` as {}, but in `{stream}` that is {}",
                        wanted.scalar, found.scalar
                    )),
                    (Some((_, found)), _) if found.optional && !is_optional => {
                        Err(format!("it needs `{name}` in every row, but in `{stream}` that is optional"))
                    }
                    (Some((column, _)), _) => Ok(Ok(column)),
                }
            };
            let columns = described
                .fields
                .iter()
                .map(|field| find(&field.name, Some(field)))
                .collect::<std::result::Result<_, _>>()?;
            let keys = key_fields.iter().map(|name| find(name, None)).collect::<std::result::Result<Vec<_>, _>>()?;
            (columns, keys.into_iter().flatten().collect())
        }
        Stream::Late(_) => unreachable!("late records can only be written out"),
    };
    Ok(Edge { from, columns, key_fields, key_columns, is_broadcast: described.broadcast })
}

fn check_keys(descriptor: &Descriptor, edges: &[Edge]) -> std::result::Result<(), String> {
    let widths: Vec<_> = edges.iter().filter(|edge| !edge.is_broadcast).map(|edge| edge.key_fields.len()).collect();
    if widths.iter().any(|&width| width != widths[0]) {
        return Err("its inputs share one key, so each needs the same number of key fields".to_owned());
    }
    let keyed_state = descriptor.states.iter().find(|state| state.kind.is_keyed());
    match keyed_state
        .map(|state| format!("keyed state `{}`", state.name))
        .or(descriptor.windowed.then(|| "windows".to_owned()))
    {
        Some(need) if widths.contains(&0) => {
            Err(format!("it has {need}, so it needs a key: set `key = \"FIELD\"`, or --key FIELD"))
        }
        _ => Ok(()),
    }
}

/// The job file's TTL for a state. What that leaves out stays as the component has it.
fn ttl(table: &OperatorTable, descriptor: &Descriptor, state: &str) -> Option<Ttl> {
    let declared = descriptor.states.iter().find(|spec| spec.name == state).and_then(|spec| spec.ttl);
    let lasting = |span: Span| Ttl { millis: span.millis(), ..declared.unwrap_or(Ttl::of_millis(0)) };
    match &table.ttl[state] {
        ShortOr::Short(Text(span)) => span.0.map(lasting),
        ShortOr::Long(given) => {
            let ttl = lasting(given.after.0);
            Some(Ttl {
                clock: given.clock.unwrap_or(ttl.clock),
                refresh_on_read: given.refresh_on_read.unwrap_or(ttl.refresh_on_read),
                return_expired: given.return_expired.unwrap_or(ttl.return_expired),
                ..ttl
            })
        }
    }
}

fn windowing(table: &WindowTable, input_zones: &[&Zone]) -> std::result::Result<Windowing, String> {
    let millis = |span: Option<Text<Span>>| span.map(|span| span.0.millis());
    let periodic = |size, slide| WindowShape::Periodic { size, slide, offset: millis(table.offset).unwrap_or(0) };
    let shape = match (
        millis(table.tumbling),
        millis(table.sliding).zip(millis(table.every)),
        millis(table.session),
        table.count,
    ) {
        _ if table.sliding.is_some() != table.every.is_some() => {
            return Err("a `sliding` window, and no other, needs `every`".to_owned());
        }
        (Some(size), None, None, None) => periodic(size, size),
        (None, Some((size, slide)), None, None) => periodic(size, slide),
        (None, None, Some(gap), None) if table.offset.is_none() => WindowShape::Session(gap),
        (None, None, None, Some(count)) if table.offset.is_none() => WindowShape::Count(count.get().into()),
        _ => return Err(
            "a window is one of `tumbling`, `sliding`, `session` or `count`, and only the first two take an `offset`"
                .to_owned(),
        ),
    };
    let zone = match (&table.zone, input_zones) {
        (Some(Text(zone)), _) => zone.clone(),
        (None, []) => Zone::default(),
        (None, [first, rest @ ..]) if rest.iter().all(|zone| zone == first) => (*first).clone(),
        (None, _) => return Err("its inputs are in different zones, so set `window.zone`".to_owned()),
    };
    Ok(Windowing {
        shape,
        domain: table.clock.unwrap_or(TimeDomain::Event),
        lateness: millis(table.lateness).unwrap_or(0),
        zone,
    })
}
